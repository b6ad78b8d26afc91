//! The registry's gRPC services: tools for agents and services, the provider for the adapter,
//! and administration.

mod admin;
mod provider;
mod results;
mod summaries;
mod tools;

use flotilla_proto::registry::v1::ImplementationType;

use crate::config::Kind;

fn implementation_type(kind: Kind) -> i32 {
    match kind {
        Kind::Fleet => ImplementationType::Fleet,
        Kind::Command | Kind::Url => ImplementationType::Mcp,
        Kind::Grpc => ImplementationType::Grpc,
        Kind::OpenApi => ImplementationType::Openapi,
    }
    .into()
}

/// For values that came from JSON.
fn json_text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it has only text for keys")
}
