//! Runs one `tools/call`.

use std::time::Duration;

use flotilla_bridge::{Extent, Object, TOKEN_ARGUMENT, outcome_of};
use flotilla_runtime::progress::{self, Progress};
use flotilla_runtime::trace::Side;
use flotilla_runtime::{Context, Noted, Ticket, offload, status};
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
        let mut context = self.context_of(request)?;
        let is_built_in = self.adapter.toolbox.get(name).is_some();
        let noted = if is_built_in { Noted::AsTool } else { Noted::AsUnknownTool };
        let mut record = self.adapter.node.record(&mut context, name, Side::Server, noted);
        let outcome = async {
            let _ticket = self.admit(&context, &arguments)?;
            if is_built_in {
                context.may_use(name)?;
            }
            self.with_progress(&context, name, arguments, request, &mut record.noted).await
        }
        .await;
        record.ended(outcome.as_ref().map_or_else(status::reason_of, outcome_of));
        outcome
    }

    fn admit(&self, context: &Context, arguments: &Object) -> Result<Ticket, Status> {
        let (node, extent) = (&self.adapter.node, Extent::of(arguments));
        if extent.depth > node.limits().json_depth {
            return Err(node.limits().nested_too_deeply());
        }
        let mut ticket = node.admit(context)?;
        ticket.add_bytes(extent.bytes)?;
        Ok(ticket)
    }

    async fn with_progress(
        &self,
        context: &Context,
        name: &str,
        arguments: Object,
        request: &RequestContext<RoleServer>,
        noted: &mut Noted,
    ) -> Result<CallToolResult, Status> {
        let Some(token) = notifier::token(&request.meta, &arguments) else {
            return self.dispatch(context, name, arguments, noted, drop).await;
        };
        let (queue, reports) = progress::queue();
        let (result, any_sent) = tokio::join!(
            self.dispatch(context, name, arguments, noted, move |report| queue.send(report)),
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
        noted: &mut Noted,
        on_progress: impl FnMut(Progress),
    ) -> Result<CallToolResult, Status> {
        let entry = match (self.adapter.toolbox.get(name), &self.adapter.provider) {
            (Some(entry), _) => entry,
            // The token stays: only the provider knows whether its tool declares such an argument.
            (None, Some(provider)) => {
                return provider.call(context, name, arguments, noted, on_progress).await;
            }
            (None, None) => return Err(status::unknown_tool(name)),
        };
        arguments.shift_remove(TOKEN_ARGUMENT);
        let reply = entry.tool.call(&entry.channel, context, arguments, on_progress).await?;
        let size = Extent::of(&reply.structured).bytes;
        offload(size, || reply.into_mcp().map_err(status::internal)).await
    }
}
