//! Runs one `tools/call`.

use std::time::Duration;

use flotilla_bridge::{Extent, Failure, Object, TOKEN_ARGUMENT, outcome_of};
use flotilla_runtime::progress::{self, Progress};
use flotilla_runtime::trace::Side;
use flotilla_runtime::{Context, Noted, Ticket, catch_panic, offload, status};
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ProtocolVersion, RequestMetaObject};
use tonic::Status;

use crate::answer;
use crate::handler::{Handler, Transport};
use crate::notifier::{self, Notify};

/// On stdio, the TypeScript SDK drops progress that it reads together with the result.
const PAUSE_BEFORE_RESULT: Duration = Duration::from_millis(1);

pub(crate) struct Call {
    pub name: String,
    pub arguments: Object,
    pub meta: RequestMetaObject,
    pub revision: Option<ProtocolVersion>,
}

impl Handler {
    /// Dropping the future cancels the call.
    pub(crate) async fn answer(
        &self,
        mut context: Context,
        mut call: Call,
        notify: Notify<'_>,
    ) -> Result<CallToolResult, ErrorData> {
        let is_built_in = self.adapter.toolbox.get(&call.name).is_some();
        let noted = if is_built_in { Noted::AsTool } else { Noted::AsUnknownTool };
        let mut record = self.adapter.node.record(&mut context, &call.name, Side::Server, noted);
        let running = async {
            let _ticket = self.admit(&context, &call.arguments)?;
            if is_built_in {
                context.may_use(&call.name)?;
            }
            self.with_progress(&context, &mut call, notify, &mut record.noted).await
        };
        let outcome = catch_panic(running).await.flatten();
        record.ended(outcome.as_ref().map_or_else(status::reason_of, outcome_of));
        outcome.or_else(|status| answer::of_failure(Failure::from(status), call.revision))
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
        call: &mut Call,
        notify: Notify<'_>,
        noted: &mut Noted,
    ) -> Result<CallToolResult, Status> {
        let (name, arguments) = (&call.name, std::mem::take(&mut call.arguments));
        let Some(token) = notifier::token(&call.meta, &arguments) else {
            return self.dispatch(context, name, arguments, noted, drop).await;
        };
        let (queue, reports) = progress::queue();
        let (result, any_sent) = tokio::join!(
            self.dispatch(context, name, arguments, noted, move |report| queue.send(report)),
            notifier::relay(reports, &token, notify),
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
