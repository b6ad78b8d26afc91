//! The registry: finds and runs any tool, for agents and for services.
//!
//! | Module | Job |
//! |---|---|
//! | `config` | settings, imported client files, and secrets |
//! | `upstream` | one connection to a server of each kind |
//! | `link` | keeps one upstream connected and its tools current |
//! | `roster` | which upstreams there are, in step with the `store` |
//! | `catalogue` | an immutable view of every tool, which calls read without a lock |
//! | `search`, `execution` | what the tools do |
//! | `edge` | the three gRPC services |

mod catalogue;
mod config;
mod edge;
mod execution;
mod link;
mod roster;
mod search;
mod store;
mod upstream;

use std::fmt::Write;
use std::sync::Arc;

use flotilla_database::Location;
use flotilla_proto::mcp::v1::tool_provider_service_server::ToolProviderServiceServer;
use flotilla_proto::registry::v1::registry_admin_service_server::RegistryAdminServiceServer;
use flotilla_proto::registry::v1::registry_service_server::RegistryServiceServer;
use flotilla_runtime::Node;
use flotilla_search::Embedder;

pub use crate::config::{ClientCredentials, ImportError, Settings, UpstreamSettings};
use crate::roster::Roster;
use crate::search::Finder;
use crate::store::Store;

/// Hosts the service on `node`. Upstreams connect in the background.
pub fn host(
    node: &Node,
    settings: &Settings,
    location: &Location,
    embedder: Embedder,
) -> Result<(), ImportError> {
    let store = Store::new(location);
    let roster = Roster::start(node, settings, store.clone())?;
    let finder = Finder::new(node, Arc::clone(&roster), store, embedder);
    let registry = Registry { node: node.clone(), roster, finder };

    let size = node.limits().message_bytes();
    node.host(RegistryServiceServer::new(registry.clone()).max_decoding_message_size(size));
    node.host(ToolProviderServiceServer::new(registry.clone()).max_decoding_message_size(size));
    node.host(RegistryAdminServiceServer::new(registry));
    Ok(())
}

/// What every handler needs. Cheap to clone.
#[derive(Clone)]
struct Registry {
    node: Node,
    roster: Arc<Roster>,
    finder: Arc<Finder>,
}

/// 128 bits of SHA-256, in hexadecimal.
fn digest(text: &str) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    hash.as_ref()[..16].iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// `text`, cut to about `max_bytes` with an ellipsis.
fn clipped(text: &str, max_bytes: usize) -> String {
    match text.len() <= max_bytes {
        true => text.to_owned(),
        false => format!("{}…", &text[..text.floor_char_boundary(max_bytes)]),
    }
}
