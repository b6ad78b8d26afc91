//! `ToolProviderService`: the exposed tools, and what a model is told at the start.

use std::sync::Arc;

use flotilla_bridge::{outcome_of, size_of_result, write_json};
use flotilla_proto::mcp::v1::call_provided_tool_response::Event;
use flotilla_proto::mcp::v1::tool_provider_service_server::ToolProviderService;
use flotilla_proto::mcp::v1::{
    CallProvidedToolRequest, CallProvidedToolResponse, DescribeProviderRequest,
    DescribeProviderResponse, ListProvidedToolsRequest, ListProvidedToolsResponse,
    WatchProvidedToolsRequest, WatchProvidedToolsResponse,
};
use flotilla_runtime::trace::Side;
use flotilla_runtime::{Caller, Context, Events, Noted, events, status};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tonic::{Request, Response, Status};

use crate::catalogue::{Catalogue, Entry, Tools};
use crate::link::Link;
use crate::upstream::INSTANCE_KEY;
use crate::{Registry, digest};

/// Clients cut instructions at about 2,000 characters.
const MAX_NAMES_BYTES: usize = 1_400;

#[tonic::async_trait]
impl ToolProviderService for Registry {
    type WatchProvidedToolsStream = Events<WatchProvidedToolsResponse>;
    type CallProvidedToolStream = Events<CallProvidedToolResponse>;

    async fn describe_provider(
        &self,
        request: Request<DescribeProviderRequest>,
    ) -> Result<Response<DescribeProviderResponse>, Status> {
        let (caller, mut upstreams) =
            (Context::of(&request)?.caller, self.roster.upstreams().await);
        upstreams.retain(|link| {
            let may_use_one =
                |tools: Arc<Tools>| tools.usable.iter().any(|tool| caller.may_use(&tool.name));
            caller.may_use(&format!("{}:", link.name))
                || link.state().tools.is_some_and(may_use_one)
        });
        Ok(Response::new(DescribeProviderResponse {
            instructions: instructions(&upstreams),
            meta: json!({INSTANCE_KEY: self.roster.surroundings.instance}).to_string(),
        }))
    }

    async fn list_provided_tools(
        &self,
        request: Request<ListProvidedToolsRequest>,
    ) -> Result<Response<ListProvidedToolsResponse>, Status> {
        let (caller, catalogue) =
            (Context::of(&request)?.caller, self.roster.exposed_catalogue().await);
        let (tools, policy_names) = catalogue.exposed(&caller);
        Ok(Response::new(ListProvidedToolsResponse { tools, policy_names }))
    }

    async fn watch_provided_tools(
        &self,
        request: Request<WatchProvidedToolsRequest>,
    ) -> Result<Response<Self::WatchProvidedToolsStream>, Status> {
        let mut changes = self.roster.changes();
        changes.mark_changed();
        let watching = (Arc::clone(&self.roster), changes, String::new());
        let fingerprints = stream::unfold(watching, |(roster, mut changes, sent)| async move {
            loop {
                changes.changed().await.ok()?;
                // The same wait as a list's, so that a client is not told of what it has got.
                let fingerprint =
                    digest(&roster.exposed_catalogue().await.exposed(&Caller::local()).0);
                if fingerprint != sent {
                    let response = WatchProvidedToolsResponse { fingerprint: fingerprint.clone() };
                    return Some((Ok(response), (roster, changes, fingerprint)));
                }
            }
        });
        // Ending in time keeps a routine renewal from counting as a missed deadline.
        let in_time = tokio::time::sleep(Context::of(&request)?.remaining().mul_f32(0.9));
        let stopping = self.node.stopping().clone().run_until_cancelled_owned(in_time);
        Ok(Response::new(fingerprints.take_until(stopping).boxed()))
    }

    async fn call_provided_tool(
        &self,
        request: Request<CallProvidedToolRequest>,
    ) -> Result<Response<Self::CallProvidedToolStream>, Status> {
        let (registry, mut context) = (self.clone(), Context::of(&request)?);
        let CallProvidedToolRequest { name, arguments } = request.into_inner();
        let exposes = |catalogue: &Catalogue| {
            let is_it = |entry: &Entry| {
                entry.exposed_as.as_ref() == Some(&name) && context.caller.may_use(&entry.tool.name)
            };
            catalogue.get(&name).is_some_and(is_it)
        };
        let mut catalogue = self.roster.catalogue().await;
        if !exposes(&catalogue) {
            catalogue = Box::pin(self.roster.exposed_catalogue()).await;
            exposes(&catalogue).then_some(()).ok_or_else(|| status::unknown_tool(&name))?;
        }
        let progress = |report| CallProvidedToolResponse { event: Some(Event::Progress(report)) };
        Ok(Response::new(events(progress, |progress| async move {
            let entry = catalogue.get(&name).expect("it has the name");
            let mut record =
                registry.node.record(&mut context, &entry.tool.name, Side::Client, Noted::AsTool);
            let result = registry.execute(&context, entry, arguments, progress).await;
            record.ended(result.as_ref().map_or_else(status::reason_of, outcome_of));
            let result = result?;
            let json = write_json(size_of_result(&result), result).await?;
            Ok(CallProvidedToolResponse { event: Some(Event::Result(json)) })
        })))
    }
}

fn instructions(upstreams: &[Arc<Link>]) -> String {
    let mut names = String::new();
    for (named, link) in upstreams.iter().enumerate() {
        if names.len() > MAX_NAMES_BYTES {
            names += &format!(" and {} more", upstreams.len() - named);
            break;
        }
        names += if names.is_empty() { " Its upstreams are: " } else { ", " };
        names += &link.name;
    }
    format!(
        "This server reaches more tools than it lists. Before deciding that something cannot be \
         done, describe the task to find_tools, then run a match with call_tool, or with \
         call_tool_summarized if its output may be long.{names}{}",
        if names.is_empty() { "" } else { "." }
    )
}
