//! Posts a `tools/call` from the caller's own task, in the session that rmcp keeps.
//!
//! Through rmcp, a call crosses three tasks, two of which serve all of an upstream's calls,
//! and its answer is parsed as each kind of result in turn. That doubles the call's cost.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use arc_swap::ArcSwapOption;
use flotilla_bridge::Object;
use flotilla_outbound::{BodyError, read_body};
use http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use reqwest::{Response, Url};
use rmcp::model::{JsonRpcMessage, ProgressToken, ProtocolVersion, RequestId, ServerResult};
use serde::Serialize;

use super::reply::{Events, is_event_stream, is_same_id, parse};
use super::{Headers, names_session};
use crate::upstream::mcp::call::Pending;
use crate::upstream::mcp::signals::ProgressRoute;
use crate::upstream::mcp::{Mcp, faults};
use crate::upstream::{Call, Fault, unauthorized};

const JSON: &str = "application/json";
const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

/// Far from rmcp's ids, which count from zero.
const FIRST_ID: i64 = 1_000_000_000;

pub(in crate::upstream::mcp) struct Shortcut {
    http: reqwest::Client,
    url: Url,
    /// Those of a request in the current session. The shortcut is closed without them.
    headers: ArcSwapOption<HeaderMap>,
    next_id: AtomicI64,
}

#[derive(Serialize)]
struct Message<'a> {
    jsonrpc: &'static str,
    id: &'a RequestId,
    method: &'static str,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    name: &'a str,
    arguments: &'a Object,
    #[serde(rename = "_meta")]
    meta: Object,
}

impl Shortcut {
    pub(super) fn new(http: reqwest::Client, url: Url) -> Self {
        Self { http, url, headers: ArcSwapOption::empty(), next_id: FIRST_ID.into() }
    }

    /// For a request of rmcp's that the server has answered. From 2026-07-28 on, each call has
    /// headers of its own, which are left to rmcp.
    pub(super) fn follow(&self, session: Option<&str>, headers: Headers) {
        let mut headers = HeaderMap::from_iter(headers);
        let revision = headers.get("mcp-protocol-version");
        if revision.is_some_and(|it| it < ProtocolVersion::V_2026_07_28.as_str()) {
            headers.extend(session.and_then(|id| Some((SESSION, HeaderValue::from_str(id).ok()?))));
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
            headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
            self.headers.store(Some(Arc::new(headers)));
        }
    }

    /// `None` if nothing has run, and the call is for rmcp to make.
    pub async fn call(&self, mcp: &Mcp, call: &Call<'_>) -> Result<Option<ServerResult>, Fault> {
        let Some(headers) = self.headers.load_full() else { return Ok(None) };
        let id = RequestId::Number(self.next_id.fetch_add(1, Relaxed));
        mcp.signals.route(ProgressToken(id.clone()), ProgressRoute(Arc::downgrade(call.progress)));
        let pending = Pending::new(mcp.client.peer(), id.clone());
        let answering = async {
            let post = self.http.post(self.url.clone()).headers(HeaderMap::clone(&headers));
            let response = post.body(body(&id, call)).send().await.map_err(faults::of_http)?;
            self.read(mcp, &id, &headers, response).await
        };
        let answer = answering.await;
        pending.answered();
        if matches!(answer, Ok(None)) {
            self.headers.store(None);
        }
        answer
    }

    async fn read(
        &self,
        mcp: &Mcp,
        id: &RequestId,
        headers: &HeaderMap,
        response: Response,
    ) -> Result<Option<ServerResult>, Fault> {
        let (status, has_session) = (response.status(), headers.contains_key(SESSION));
        match status {
            StatusCode::NOT_FOUND if has_session => return Ok(None),
            StatusCode::UNAUTHORIZED => return Err(unauthorized()),
            // Without a challenge, it may be a refusal of something that the tool went on to do.
            StatusCode::FORBIDDEN if response.headers().contains_key(WWW_AUTHENTICATE) => {
                return Err(faults::forbidden());
            }
            _ if status.is_success() && is_event_stream(&response) => {
                let reopen = || self.http.get(self.url.clone()).headers(headers.clone());
                return Events::new(mcp, response).answer_to(id, reopen).await.map(Some);
            }
            _ => {}
        }
        let body = read_body(response, mcp.limits.result_bytes()).await.map_err(|it| match it {
            BodyError::TooLarge(_) => Fault::Refused(mcp.limits.result_too_large()),
            BodyError::Broken(cause) => Fault::Lost(cause),
        })?;
        let is_forgotten = |text: &str| has_session && names_session(text);
        let complaint = (!status.is_success()).then(|| String::from_utf8_lossy(&body).into_owned());
        match (parse(body).await?, complaint) {
            (Some(JsonRpcMessage::Response(answer)), _) if is_same_id(id, &answer.id) => {
                Ok(Some(answer.result))
            }
            (Some(JsonRpcMessage::Error(refusal)), _) => {
                let is_about_the_call = refusal.id.is_some_and(|it| is_same_id(id, &it));
                match !is_about_the_call && is_forgotten(&refusal.error.message) {
                    true => Ok(None),
                    false => Err(faults::of_refusal(refusal.error)),
                }
            }
            (_, Some(text)) if status == StatusCode::BAD_REQUEST && is_forgotten(&text) => Ok(None),
            (_, Some(text)) => Err(faults::of_complaint(status, &text)),
            (_, None) => Err(Fault::Lost("its reply holds no answer".into())),
        }
    }
}

fn body(id: &RequestId, call: &Call<'_>) -> Vec<u8> {
    let trace = call.context.trace().map(|(key, value)| (key.to_owned(), value.into()));
    let meta = trace.chain([("progressToken".to_owned(), id.clone().into_json_value())]).collect();
    let params = Params { name: call.tool, arguments: call.arguments, meta };
    let message = Message { jsonrpc: "2.0", id, method: "tools/call", params };
    serde_json::to_vec(&message).expect("it has only text for keys")
}
