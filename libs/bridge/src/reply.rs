//! A tool's answer, in MCP's terms.

use flotilla_proto::mcp::v1::Role;
use prost_reflect::{DynamicMessage, Value as Proto};
use serde_json::Value as Json;

use crate::Object;
use crate::results::record;
use crate::shape::{Message, Shapes};

/// What a tool returned.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// The result, which matches the tool's output schema.
    pub structured: Object,
    /// The text block, if the tool words its own.
    pub text: Option<String>,
    /// Further MCP content blocks, such as images.
    pub content: Vec<Json>,
    /// Whether the result reports a failure.
    pub is_error: bool,
}

impl Reply {
    /// Sends each field of `result` where its role says.
    pub(crate) fn of_record(
        shapes: &Shapes,
        shape: &Message,
        mut result: DynamicMessage,
    ) -> serde_json::Result<Self> {
        let mut reply = Self::default();
        for field in &shape.fields {
            let value = || result.get_field(&field.descriptor);
            match field.options.role() {
                Role::Unspecified => {}
                Role::Success => reply.is_error = value().as_bool() == Some(false),
                Role::Text => reply.text = value().as_str().map(str::to_owned),
                Role::Content => {
                    let blocks = value();
                    let blocks = blocks.as_list().into_iter().flatten().filter_map(Proto::as_str);
                    reply.content = blocks.map(serde_json::from_str).collect::<Result<_, _>>()?;
                }
            }
        }
        let keys = shape.fields.iter().filter(|field| !field.is_content());
        reply.structured = record(shapes, keys, &mut result)?;
        Ok(reply)
    }
}
