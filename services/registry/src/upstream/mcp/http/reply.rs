//! Reads the answer to a call that took the [shortcut](super::shortcut).

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use flotilla_runtime::offload;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response};
use rmcp::model::{
    CallToolResult, JsonRpcMessage, JsonRpcResponse, RequestId, ServerJsonRpcMessage, ServerResult,
};
use sse_stream::{Sse, SseStream};

use super::{FIRST_PAUSE, RESUMPTIONS};
use crate::upstream::Fault;
use crate::upstream::mcp::{Mcp, faults};

/// For the end of a stream after its answer, without which the connection cannot be used again.
const DRAINING_PATIENCE: Duration = Duration::from_millis(50);

pub(super) fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let essence = kind.and_then(|kind| kind.split(';').next());
    essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("text/event-stream"))
}

/// Some servers echo a number as a string.
pub(super) fn is_same_id(sent: &RequestId, echoed: &RequestId) -> bool {
    sent == echoed || sent.to_string() == echoed.to_string()
}

/// `None` for what is no JSON-RPC message.
pub(super) async fn parse(json: Vec<u8>) -> Result<Option<ServerJsonRpcMessage>, Fault> {
    let parsing = offload(json.len(), move || {
        Ok(match serde_json::from_slice::<JsonRpcResponse<CallToolResult>>(&json) {
            Ok(answer) => Some(JsonRpcMessage::response(answer.result.into(), answer.id)),
            Err(_) => serde_json::from_slice(&json).ok(),
        })
    });
    parsing.await.map_err(Fault::Refused)
}

pub(super) struct Events<'a> {
    mcp: &'a Mcp,
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Since the last whole event.
    bytes: Arc<AtomicUsize>,
}

impl<'a> Events<'a> {
    pub fn new(mcp: &'a Mcp, response: Response) -> Self {
        let (bytes, limit) = (Arc::<AtomicUsize>::default(), mcp.limits.result_bytes());
        let counter = Arc::clone(&bytes);
        let chunks = response.bytes_stream().map(move |chunk| match chunk {
            Ok(chunk) if counter.fetch_add(chunk.len(), Relaxed) + chunk.len() <= limit => {
                Ok(chunk)
            }
            _ => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
        });
        Self { mcp, stream: SseStream::from_bytes_stream(chunks).boxed(), bytes }
    }

    /// A stream that ends early is resumed with `reopen`, if its events have ids.
    pub async fn answer_to(
        mut self,
        id: &RequestId,
        reopen: impl Fn() -> RequestBuilder,
    ) -> Result<ServerResult, Fault> {
        let (mut last_event, mut retry) = (None::<String>, None);
        loop {
            let Some(event) = self.next().await? else {
                let last_event = last_event.as_ref().ok_or_else(closed)?;
                let resuming = resume(|| reopen().header("last-event-id", last_event), retry);
                self = Self::new(self.mcp, Box::pin(resuming).await?);
                continue;
            };
            last_event = event.id.or(last_event);
            retry = event.retry.map(Duration::from_millis).or(retry);
            let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
            let Some(data) = event.data.filter(|_| is_message) else { continue };
            let answer = match parse(data.into_bytes()).await? {
                Some(JsonRpcMessage::Response(answer)) if is_same_id(id, &answer.id) => {
                    Ok(answer.result)
                }
                Some(JsonRpcMessage::Error(refusal))
                    if refusal.id.as_ref().is_none_or(|it| is_same_id(id, it)) =>
                {
                    Err(faults::of_refusal(refusal.error))
                }
                Some(other) => {
                    Box::pin(self.mcp.overhear(other)).await;
                    continue;
                }
                None => continue,
            };
            self.drain().await;
            return answer;
        }
    }

    /// `None` once the stream has ended or broken.
    async fn next(&mut self) -> Result<Option<Sse>, Fault> {
        let event = self.stream.next().await.and_then(Result::ok);
        match self.bytes.swap(0, Relaxed) > self.mcp.limits.result_bytes() {
            true => Err(Fault::Refused(self.mcp.limits.result_too_large())),
            false => Ok(event),
        }
    }

    /// The end has mostly arrived, and needs only a turn of the connection's task.
    async fn drain(mut self) {
        let mut has_ended = || matches!(self.stream.next().now_or_never(), Some(None));
        if has_ended() {
            return;
        }
        tokio::task::yield_now().await;
        if !has_ended() {
            let rest = self.stream.take_while(|event| std::future::ready(event.is_ok())).count();
            tokio::spawn(tokio::time::timeout(DRAINING_PATIENCE, rest));
        }
    }
}

/// `retry` is the pause that the server has asked for.
async fn resume(
    request: impl Fn() -> RequestBuilder,
    retry: Option<Duration>,
) -> Result<Response, Fault> {
    for attempt in 0..RESUMPTIONS {
        tokio::time::sleep(retry.unwrap_or(FIRST_PAUSE * (1 << attempt))).await;
        let Ok(response) = request().send().await else { continue };
        match response.status() {
            StatusCode::OK if is_event_stream(&response) => return Ok(response),
            StatusCode::UNAUTHORIZED
            | StatusCode::FORBIDDEN
            | StatusCode::NOT_FOUND
            | StatusCode::METHOD_NOT_ALLOWED => break,
            _ => {}
        }
    }
    Err(closed())
}

fn closed() -> Fault {
    Fault::Lost(faults::CLOSED.into())
}
