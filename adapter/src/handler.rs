//! Answers MCP requests.

use std::time::Duration;

use flotilla_bridge::{Failure, Object, Reply};
use flotilla_runtime::progress;
use flotilla_runtime::{Context, catch_panic, offload};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tonic::Status;

use crate::nesting::Extent;
use crate::toolbox::Entry;
use crate::{Adapter, answer, notifier};

/// On stdio, the TypeScript SDK drops progress that it reads together with the result.
const PAUSE_BEFORE_RESULT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Transport {
    Http,
    Stdio,
}

#[derive(Clone, Debug)]
pub(crate) struct Handler {
    pub adapter: Adapter,
    pub transport: Transport,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("flotilla", env!("CARGO_PKG_VERSION")))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.adapter.toolbox.get(name).map(|entry| entry.definition.clone())
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("Unknown cursor: the list is one page.", None));
        }
        Ok(ListToolsResult::with_all_items(self.adapter.toolbox.definitions().cloned().collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(entry) = self.adapter.toolbox.get(&call.name) else {
            let message = format!("Unknown tool '{}'. tools/list names them all.", call.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        // rmcp neither stops a cancelled handler nor answers for one that panics.
        let running = catch_panic(self.run(entry, call.arguments.unwrap_or_default(), &request));
        let outcome = tokio::select! {
            biased;
            () = request.ct.cancelled() => Err(Status::cancelled("The call was cancelled.")),
            outcome = running => outcome.flatten(),
        };
        let failed = |status| answer::of_failure(Failure::from(status), request.protocol_version());
        outcome.or_else(failed).map(CallToolResponse::from)
    }
}

impl Handler {
    async fn run(
        &self,
        entry: &Entry,
        mut arguments: Object,
        request: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult, Status> {
        let node = &self.adapter.node;
        let extent = Extent::of(&arguments);
        if extent.depth > node.limits().json_depth {
            return Err(node.limits().nested_too_deeply());
        }
        let mut ticket = node.ticket();
        ticket.add_call()?;
        ticket.add_bytes(extent.bytes)?;

        let context = self.context_of(request);
        let reply = match notifier::take_token(&request.meta, &mut arguments) {
            None => entry.tool.call(&entry.channel, &context, arguments, drop).await,
            Some(token) => {
                let (queue, reports) = progress::queue();
                let on_progress = move |report| queue.send(report);
                let (reply, any_sent) = tokio::join!(
                    entry.tool.call(&entry.channel, &context, arguments, on_progress),
                    notifier::relay(reports, &token, &request.peer),
                );
                if any_sent && self.transport == Transport::Stdio {
                    tokio::time::sleep(PAUSE_BEFORE_RESULT).await;
                }
                reply
            }
        };
        let reply: Reply = reply?;
        offload(Extent::of(&reply.structured).bytes, || answer::of_reply(reply)).await
    }

    /// The trace comes from `_meta`, else from the HTTP headers.
    fn context_of(&self, request: &RequestContext<RoleServer>) -> Context {
        let mut context = self.adapter.node.context();
        if let Some(http) = request.extensions.get::<http::request::Parts>() {
            context.read_headers(&http.headers);
        }
        for key in Context::TRACE_KEYS {
            if let Some(value) = request.meta.get(key).and_then(|value| value.as_str()) {
                context.set_trace(key, value);
            }
        }
        context
    }
}
