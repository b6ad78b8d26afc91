//! The Fabric service: a guarded proxy to the REST API of `fabric --serve`.

mod api;
mod attachments;
mod configuration;
mod diagnosis;
mod guards;
mod output;
mod prompts;
mod request;
mod run;
mod service;
mod settings;

use std::sync::Arc;

use flotilla_proto::fabric::v1::fabric_service_server::FabricServiceServer;
use flotilla_proto::mcp::v1::prompt_provider_service_server::PromptProviderServiceServer;
use flotilla_runtime::{Limits, Node};

use crate::api::Api;
use crate::attachments::Sources;
pub use crate::settings::{Address, Settings};

/// Why `[fabric]` cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);

struct Fabric {
    api: Arc<Api>,
    sources: Sources,
    settings: Settings,
    limits: Limits,
}

/// Hosts the service on `node`. Fabric is not contacted until a call needs it.
pub fn host(node: &Node, settings: &Settings) -> Result<(), SetupError> {
    let limits = node.limits();
    let fabric = Arc::new(Fabric {
        api: Arc::new(Api::new(settings, limits.result_bytes())?),
        sources: Sources::new(settings)?,
        settings: settings.clone(),
        limits: limits.clone(),
    });
    let prompts = PromptProviderServiceServer::from_arc(Arc::clone(&fabric));
    node.host(prompts.max_decoding_message_size(limits.message_bytes()));
    let tools = FabricServiceServer::from_arc(fabric);
    node.host(tools.max_decoding_message_size(limits.message_bytes()));
    Ok(())
}
