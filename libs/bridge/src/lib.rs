//! Turns gRPC methods into JSON tools, from their descriptors alone.
//!
//! A [`Tool`] is compiled once from a method. It holds the schemas, converts arguments
//! and results, and makes the call. A [`Failure`] is a gRPC status as a model should see it.

mod arguments;
mod call;
mod comments;
mod extent;
mod failure;
mod reply;
mod results;
mod schema;
mod shape;
mod tool;

pub use extent::{Extent, parsing_cost, size_of_result, write_json};
pub use failure::Failure;
pub use reply::{Reply, outcome_of};
pub use tool::{Tool, ToolError, is_portable_name, tools_of};

/// An argument that no tool advertises: the progress token of a client that cannot set `_meta`.
pub const TOKEN_ARGUMENT: &str = "progressToken";

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;
