//! The one path on which every tool is run.

use std::sync::Arc;

use flotilla_bridge::{Extent, Object, TOKEN_ARGUMENT, parsing_cost};
use flotilla_runtime::status::{self, bad_argument};
use flotilla_runtime::{Caller, Context, offload, progress};
use rmcp::model::CallToolResult;
use tonic::{Code, Status};

use crate::Registry;
use crate::catalogue::{Catalogue, Entry};
use crate::upstream::Call;

pub(crate) const TOOL_NOT_FOUND: &str = "TOOL_NOT_FOUND";

/// The tools that run other tools.
const RUNNERS: [&str; 2] = ["call_tool", "call_tool_summarized"];

impl Registry {
    /// A catalogue that has `name`, after giving its upstream a chance to list it.
    pub(crate) async fn catalogue_with(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<Arc<Catalogue>, Status> {
        let mut catalogue = self.roster.catalogue().await;
        if catalogue.get(name).is_none() && caller.may_use(name) {
            // Boxed, so that calls of known tools do not carry its state.
            catalogue = Box::pin(self.look_harder_for(name)).await?;
        }
        // To a caller who may not use it, a tool does not exist.
        if catalogue.get(name).is_some_and(|entry| caller.may_use(&entry.tool.name)) {
            return Ok(catalogue);
        }
        Err(status::failure(Code::NotFound, TOOL_NOT_FOUND, format!("Tool '{name}' not found")))
    }

    async fn look_harder_for(&self, name: &str) -> Result<Arc<Catalogue>, Status> {
        let upstream = name.split_once(':').map_or("", |(upstream, _)| upstream);
        Ok(match self.roster.upstream(upstream).await {
            Some(link) => {
                link.try_connecting().await;
                let tools = link.state().tools.ok_or_else(|| link.why_unavailable())?;
                if let Some(tool) = tools.unusable.iter().find(|tool| tool.name == name) {
                    let message = format!("Tool '{name}' cannot be used: {}", tool.reason);
                    return Err(status::failure(
                        Code::FailedPrecondition,
                        "TOOL_UNUSABLE",
                        message,
                    ));
                }
                self.roster.catalogue().await
            }
            None => self.roster.settled_catalogue().await,
        })
    }

    /// Runs a tool of the catalogue. `arguments` is a JSON object, or empty.
    pub(crate) async fn execute(
        &self,
        context: &Context,
        entry: &Entry,
        arguments: String,
        progress: progress::Sender,
    ) -> Result<CallToolResult, Status> {
        // Nothing runs until it is known which tools are disabled.
        let reread = match entry.is_provisional {
            true => Some(Box::pin(self.roster.catalogue_in_step()).await?),
            false => None,
        };
        let entry = reread.as_ref().and_then(|it| it.get(&entry.tool.name)).unwrap_or(entry);
        let Entry { tool, link, is_active, .. } = entry;
        entry.refuse_if_withheld()?;
        if !is_active {
            let message = format!("Tool '{}' is currently inactive", tool.name);
            return Err(status::failure(Code::FailedPrecondition, "TOOL_INACTIVE", message));
        }
        if RUNNERS.contains(&tool.name.as_str()) {
            let message = format!("{} cannot be nested. Name the tool to run directly.", tool.name);
            return Err(status::failure(Code::FailedPrecondition, "NESTED_CALL", message));
        }

        let mut room = self.node.ticket();
        room.add_bytes(parsing_cost(arguments.as_bytes()))?;
        let (checked, node) = (Arc::clone(tool), self.node.clone());
        let arguments = offload(arguments.len(), move || {
            let mut arguments = parse(&arguments)?;
            if Extent::of(&arguments).depth > node.limits().json_depth {
                return Err(node.limits().nested_too_deeply());
            }
            if !checked.declares(TOKEN_ARGUMENT) {
                arguments.shift_remove(TOKEN_ARGUMENT);
            }
            checked.check(arguments)
        })
        .await?;

        let timeout = link.settings.timeout.filter(|timeout| *timeout < context.remaining());
        let mut context = context.clone();
        timeout.inspect(|timeout| context.shorten(*timeout));
        let progress = &Arc::new(progress);
        let call = Call {
            tool: &tool.definition.name,
            arguments: &arguments,
            context: &context,
            progress,
        };
        match (context.within_deadline(link.call(&call)).await.flatten(), timeout) {
            (Err(status), Some(timeout)) if status.code() == Code::DeadlineExceeded => {
                let message = format!(
                    "The upstream '{}' did not answer within its timeout ({}), and the call was \
                     cancelled. It may have run.",
                    link.name,
                    humantime::format_duration(timeout)
                );
                Err(status::failure(Code::DeadlineExceeded, "DEADLINE_EXCEEDED", message))
            }
            (outcome, _) => outcome,
        }
    }
}

fn parse(arguments: &str) -> Result<Object, Status> {
    if arguments.trim().is_empty() {
        return Ok(Object::new());
    }
    serde_json::from_str::<Option<Object>>(arguments).map(Option::unwrap_or_default).map_err(
        |error| {
            let column = error.column();
            match error.is_data() {
                true => bad_argument("arguments", "must be a JSON object."),
                false => {
                    bad_argument("arguments", format!("is not valid JSON, at column {column}."))
                }
            }
        },
    )
}
