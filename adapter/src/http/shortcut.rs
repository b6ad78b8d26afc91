//! Answers an ordinary `tools/call` in the connection's own task.
//!
//! rmcp starts a service and four tasks for each stateless request, and finds its method by
//! trying each in turn, which together cost as much as the rest of the call. Whatever is not
//! plainly in order is left to rmcp, so no request is refused here.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use flotilla_bridge::{Object, size_of_result, write_json};
use flotilla_runtime::Context;
use futures_util::future::ok;
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, header};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequestMethod, CallToolResult, JsonRpcVersion2_0, ProgressNotification,
    ProtocolVersion, RequestId, RequestMetaObject, ServerJsonRpcMessage as Message, ServerResult,
};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::call::Call;
use crate::handler::{Handler, adopt_trace};
use crate::notifier::{self, Notify};

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";

/// Those whose requests need no checks beyond the ones here.
const REVISIONS: [ProtocolVersion; 3] =
    [ProtocolVersion::V_2025_11_25, ProtocolVersion::V_2025_06_18, ProtocolVersion::V_2025_03_26];

#[derive(Deserialize)]
struct Request {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: Params,
    #[serde(flatten)]
    others: Object,
}

#[derive(Deserialize)]
struct Params {
    name: String,
    #[serde(default)]
    arguments: Object,
    #[serde(default, rename = "_meta")]
    meta: RequestMetaObject,
    #[serde(flatten)]
    others: Object,
}

/// The call in a request, if it is an ordinary one to one of `hosts`.
pub(super) fn recognize(head: &Parts, body: &[u8], hosts: &[String]) -> Option<(RequestId, Call)> {
    let headers = &head.headers;
    let host = sole(headers, "host")?;
    let without_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = without_port.map_or(host, |(name, _)| name);
    let accepted = sole(headers, "accept")?.split(',').map(str::trim);
    let is_ordinary = head.method == Method::POST
        && hosts.iter().any(|allowed| allowed == name || allowed == host)
        && !headers.contains_key(header::ORIGIN)
        && !headers.contains_key("mcp-session-id")
        && sole(headers, "content-type")?.split(';').next() == Some(JSON)
        && [JSON, EVENT_STREAM].iter().all(|kind| accepted.clone().any(|it| it == *kind));
    let revision = sole(headers, "mcp-protocol-version").filter(|_| is_ordinary)?;
    let revision = REVISIONS.into_iter().find(|known| known.as_str() == revision)?;

    let Request { id, params, others, .. } = serde_json::from_slice(body).ok()?;
    let Params { name, arguments, meta, others: other_params } = params;
    (others.is_empty() && other_params.is_empty() && meta.protocol_version().is_none())
        .then_some((id, Call { name, arguments, meta, revision: Some(revision) }))
}

fn sole<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// JSON, or an event stream if progress comes first. Dropping either cancels the call.
pub(super) async fn answer(
    handler: Handler,
    mut context: Context,
    id: RequestId,
    call: Call,
) -> Response {
    adopt_trace(&mut context, &call.meta);
    if notifier::token(&call.meta, &call.arguments).is_none() {
        return as_json(last_message(&handler, context, id, call, &|_| ok(()).boxed()).await);
    }
    // Boxed, so that calls without progress do not carry its state.
    Box::pin(answer_with_progress(handler, context, id, call)).await
}

async fn answer_with_progress(
    handler: Handler,
    context: Context,
    id: RequestId,
    call: Call,
) -> Response {
    let (notifications, mut unsent) = mpsc::channel(1);
    let mut answering = Box::pin(async move {
        let notify = |report| {
            let notification = ProgressNotification::new(report).into();
            let sending =
                notifications.send(json!(Message::notification(notification)).to_string());
            sending.map_err(|closed| closed.to_string()).boxed()
        };
        last_message(&handler, context, id, call, &notify).await
    });
    let mut first = None;
    let answered = tokio::select! {
        biased;
        answer = &mut answering => Some(answer),
        Some(notification) = unsent.recv() => {
            first = Some(notification);
            None
        }
    };
    let last = match answered {
        Some(answer) if unsent.is_empty() => return as_json(answer),
        Some(answer) => stream::iter([answer]).left_stream(),
        None => {
            // In a task of its own, the work goes on while the client is not reading.
            let task = AbortOnDropHandle::new(tokio::spawn(answering));
            stream::once(task).flat_map(stream::iter).right_stream()
        }
    };
    let progress = stream::iter(first).chain(stream::poll_fn(move |cx| unsent.poll_recv(cx)));
    let event = |json| Ok::<_, Infallible>(Event::default().data(json));
    let events = Sse::new(progress.chain(last).map(event)).keep_alive(KeepAlive::default());
    ([("x-accel-buffering", "no")], events).into_response()
}

async fn last_message(
    handler: &Handler,
    context: Context,
    id: RequestId,
    call: Call,
    notify: Notify<'_>,
) -> String {
    let error = match handler.answer(context, call, notify).await {
        Ok(result) => {
            let size = size_of_result(&result);
            match write_json(size, Message::response(in_older_shape(result), id.clone())).await {
                Ok(json) => return json,
                Err(status) => ErrorData::internal_error(status.message().to_owned(), None),
            }
        }
        Err(error) => error,
    };
    json!(Message::error(error, Some(id))).to_string()
}

fn as_json(message: String) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static(JSON))], message).into_response()
}

fn in_older_shape(result: CallToolResult) -> ServerResult {
    let mut result = ServerResult::from(result);
    result.strip_result_type_for_legacy_peer();
    result.strip_non_object_output_for_legacy_peer();
    result
}
