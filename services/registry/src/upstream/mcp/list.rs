//! Gathers the pages of `tools/list`, whatever is wrong with them.

use std::collections::HashSet;

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams, ServerResult, Tool};
use serde::Deserialize;
use serde_json::Value;
use tonic::Code;

use super::Mcp;
use crate::upstream::{Fault, Listing, Unusable, upstream_error};

const MAX_TOOLS: usize = 50_000;
const MAX_PAGES: usize = 5_000;

type Page = (Vec<Result<Tool, Unusable>>, Option<String>);

impl Mcp {
    pub(super) async fn list_all_pages(&self) -> Result<Listing, Fault> {
        let server = self.client.peer_info();
        let version = server.as_ref().and_then(|s| Some(s.server_info.as_ref()?.version.clone()));
        let mut listing = Listing { version: version.unwrap_or_default(), ..Listing::default() };
        let (mut cursor, mut cursors) = (None, HashSet::new());
        let mut names = HashSet::new();
        loop {
            let (tools, next) = match self.page(cursor).await {
                // A server of prompts or resources alone.
                Err(Fault::Refused(status)) if status.code() == Code::Unimplemented => break,
                page => page?,
            };
            for tool in tools {
                match tool {
                    Ok(tool) if names.insert(tool.name.to_string()) => {
                        listing.offers.push(tool.into())
                    }
                    Err(tool) if names.insert(tool.name.clone()) => listing.unusable.push(tool),
                    _ => {}
                }
            }
            let Some(next) = next.filter(|next| !next.is_empty()) else { break };
            if !cursors.insert(next.clone())
                || cursors.len() >= MAX_PAGES
                || names.len() >= MAX_TOOLS
            {
                let reason = "the pages of tools/list do not end; those read so far count".into();
                listing.unusable.push(Unusable { name: "(further pages)".into(), reason });
                break;
            }
            cursor = Some(next);
        }
        Ok(listing)
    }

    async fn page(&self, cursor: Option<String>) -> Result<Page, Fault> {
        let request =
            ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        match self.request(ClientRequest::ListToolsRequest(request)).await? {
            ServerResult::ListToolsResult(page) => {
                Ok((page.tools.into_iter().map(Ok).collect(), page.next_cursor))
            }
            // One malformed tool makes rmcp give up on its whole page.
            ServerResult::CustomResult(page) if page.0["tools"].is_array() => {
                let tools = page.0["tools"].as_array().into_iter().flatten().map(tool);
                Ok((tools.collect(), page.0["nextCursor"].as_str().map(str::to_owned)))
            }
            _ => {
                Err(upstream_error(Code::Aborted, "its answer to tools/list has no list of tools"))
            }
        }
    }
}

fn tool(definition: &Value) -> Result<Tool, Unusable> {
    Tool::deserialize(definition).map_err(|error| Unusable {
        name: definition["name"].as_str().unwrap_or("(no name)").to_owned(),
        reason: match definition["inputSchema"].is_object() {
            true => format!("its definition is invalid: {error}"),
            false => "its input schema is missing, or not an object".to_owned(),
        },
    })
}
