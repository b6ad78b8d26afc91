//! One `tools/call` to an MCP server.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam,
    ClientRequest, GetExtensions, GetMeta, InputRequest, InputRequiredResult, InputResponses,
    JsonRpcMessage, RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient};
use serde_json::json;
use tonic::Code;

use super::signals::ProgressRoute;
use super::{Mcp, faults};
use crate::upstream::{Call, Fault, upstream_error};

/// From 2026-07-28 on, a server asks for input by answering, and is then called again.
const MAX_ROUNDS: usize = 4;

impl Mcp {
    pub(super) async fn call_declining_input(
        &self,
        call: &Call<'_>,
    ) -> Result<CallToolResult, Fault> {
        let mut asked: Option<InputRequiredResult> = None;
        for _ in 0..MAX_ROUNDS {
            let is_repeat = asked.is_some();
            match self.call_once(call, asked.take()).await {
                Ok(ServerResult::CallToolResult(result)) => return Ok(result),
                Ok(ServerResult::InputRequiredResult(input)) => asked = Some(input),
                Ok(ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_)) => {
                    return Ok(CallToolResult::success(Vec::new()));
                }
                Ok(_) => return Err(failed("The upstream's answer is not a valid tool result.")),
                Err(Fault::NotSent(cause)) if is_repeat => return Err(Fault::Lost(cause)),
                Err(fault) => return Err(fault),
            }
        }
        Err(failed("The tool keeps asking for input, which Flotilla cannot give."))
    }

    async fn call_once(
        &self,
        call: &Call<'_>,
        asked: Option<InputRequiredResult>,
    ) -> Result<ServerResult, Fault> {
        if let (Some(shortcut), None) = (&self.shortcut, &asked)
            && let Some(answer) = shortcut.call(self, call).await?
        {
            return Ok(answer);
        }
        // Boxed, so that calls on the shortcut do not carry its state.
        Box::pin(async { self.request(request(call, asked)?).await }).await
    }

    /// For what a server says in the middle of a call on the shortcut. rmcp answers its requests.
    pub(super) async fn overhear(&self, message: ServerJsonRpcMessage) {
        match &message {
            JsonRpcMessage::Notification(it) if self.signals.take(&it.notification).await => {}
            _ => drop(self.inbox.send(message).await),
        }
    }

    /// Tells the server if the future is dropped before the answer has come.
    pub(super) async fn request(&self, request: ClientRequest) -> Result<ServerResult, Fault> {
        let answering = async {
            if self.signals.ended.is_cancelled() {
                return Err(Fault::NotSent(faults::CLOSED.into()));
            }
            let sending =
                self.client.send_cancellable_request(request, PeerRequestOptions::default());
            let handle = sending.await.map_err(|_| Fault::NotSent(faults::CLOSED.into()))?;
            let pending = Pending::new(self.client.peer(), handle.id.clone());
            let answer = handle.await_response().await;
            pending.answered();
            answer.map_err(|error| faults::of_request(error, &self.limits))
        };
        match answering.await {
            Err(fault) => Err(self.explain(fault).await),
            answer => answer,
        }
    }
}

fn request(call: &Call<'_>, asked: Option<InputRequiredResult>) -> Result<ClientRequest, Fault> {
    let mut params =
        CallToolRequestParams::new(call.tool.to_owned()).with_arguments(call.arguments.clone());
    if let Some(asked) = asked {
        params.request_state = asked.request_state;
        let requests = asked.input_requests.map(IntoIterator::into_iter);
        params.input_responses = requests.map(declined).transpose()?;
    }
    let mut request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
    request.extensions_mut().insert(ProgressRoute(Arc::downgrade(call.progress)));
    for (key, value) in call.context.trace() {
        request.get_meta_mut().insert(key.to_owned(), value.into());
    }
    Ok(request)
}

fn declined(
    requests: impl Iterator<Item = (String, InputRequest)>,
) -> Result<InputResponses, Fault> {
    let response = |(key, request)| match request {
        InputRequest::Elicitation(_) => Ok((key, json!({"action": "decline"}))),
        InputRequest::ListRoots(_) => Ok((key, json!({"roots": []}))),
        _ => Err(failed("The tool asked for sampling, which Flotilla declines.")),
    };
    requests.map(response).collect()
}

fn failed(message: &str) -> Fault {
    upstream_error(Code::Aborted, message)
}

/// Cancels its request when it is dropped.
pub(super) struct Pending<'a> {
    peer: &'a Peer<RoleClient>,
    id: Option<RequestId>,
}

impl<'a> Pending<'a> {
    pub fn new(peer: &'a Peer<RoleClient>, id: RequestId) -> Self {
        Self { peer, id: Some(id) }
    }

    pub fn answered(mut self) {
        self.id = None;
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let reason = "The caller left, or the deadline passed.".to_owned();
        let cancellation = CancelledNotificationParam::new(Some(id), Some(reason));
        let peer = self.peer.clone();
        runtime.spawn(async move { peer.notify_cancelled(cancellation).await });
    }
}
