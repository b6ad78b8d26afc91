//! The analyzer service: the gRPC edge of `flotilla-analyzer-core`.

mod messages;
mod service;

use std::path::PathBuf;

use flotilla_analyzer_core::{RootError, Roots};
use flotilla_proto::analyzer::v1::analyzer_service_server::AnalyzerServiceServer;
use flotilla_runtime::Node;
use serde::{Deserialize, Serialize};

use crate::service::Analyzer;

/// The `[analyzer]` settings.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    /// The only folders that may be read. Unset, any may, but only on loopback.
    pub roots: Option<Vec<PathBuf>>,
}

/// Hosts the service on `node`.
pub fn host(node: &Node, settings: &Settings) -> Result<(), RootError> {
    let roots = settings.roots.as_deref().map(Roots::within).transpose()?;
    let server = AnalyzerServiceServer::new(Analyzer::new(roots));
    node.host(server.max_decoding_message_size(node.limits().message_bytes()));
    Ok(())
}
