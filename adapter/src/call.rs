//! Runs one `tools/call`.

use std::time::Duration;

use flotilla_bridge::{Extent, Object, TOKEN_ARGUMENT};
use flotilla_runtime::progress::{self, Progress};
use flotilla_runtime::{Context, offload, status};
use rmcp::RoleServer;
use rmcp::model::CallToolResult;
use rmcp::service::RequestContext;
use tonic::Status;

use crate::handler::{Handler, Transport};
use crate::notifier;

/// On stdio, the TypeScript SDK drops progress that it reads together with the result.
const PAUSE_BEFORE_RESULT: Duration = Duration::from_millis(1);

impl Handler {
    pub(crate) async fn run(
        &self,
        name: &str,
        arguments: Object,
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
        let Some(token) = notifier::token(&request.meta, &arguments) else {
            return self.dispatch(&context, name, arguments, drop).await;
        };
        let (queue, reports) = progress::queue();
        let (result, any_sent) = tokio::join!(
            self.dispatch(&context, name, arguments, move |report| queue.send(report)),
            notifier::relay(reports, &token, &request.peer),
        );
        if any_sent && self.transport == Transport::Stdio {
            tokio::time::sleep(PAUSE_BEFORE_RESULT).await;
        }
        result
    }

    async fn dispatch(
        &self,
        context: &Context,
        name: &str,
        mut arguments: Object,
        on_progress: impl FnMut(Progress),
    ) -> Result<CallToolResult, Status> {
        let entry = match (self.adapter.toolbox.get(name), &self.adapter.provider) {
            (Some(entry), _) => entry,
            // The token stays: only the provider knows whether its tool declares such an argument.
            (None, Some(provider)) => {
                return provider.call(context, name, arguments, on_progress).await;
            }
            (None, None) => return Err(status::unknown_tool(name)),
        };
        arguments.shift_remove(TOKEN_ARGUMENT);
        let reply = entry.tool.call(&entry.channel, context, arguments, on_progress).await?;
        let size = Extent::of(&reply.structured).bytes;
        offload(size, || reply.into_mcp().map_err(status::internal)).await
    }
}
