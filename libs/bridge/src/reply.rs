//! A tool's answer, in MCP's terms.

use flotilla_proto::mcp::v1::Role;
use prost_reflect::{DynamicMessage, Value as Proto};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value as Json;

use crate::results::record;
use crate::shape::{Message, Shapes};
use crate::{Failure, Object};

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
    /// The name of that failure's cause, if it gives one.
    pub reason: Option<String>,
    /// The argument behind that failure.
    pub field: Option<String>,
}

impl Reply {
    /// The text block comes first: the tool's own, else the result's JSON.
    pub fn into_mcp(self) -> serde_json::Result<CallToolResult> {
        let Self { structured, text, content, is_error, reason, field } = self;
        let text = text.map_or_else(|| serde_json::to_string(&structured), Ok)?;
        let mut blocks = vec![ContentBlock::text(text)];
        for block in content {
            blocks.push(serde_json::from_value(block)?);
        }
        let mut result = CallToolResult::success(blocks);
        result.structured_content = Some(structured.into());
        result.is_error = Some(is_error);
        result.meta = reason.map(|reason| Failure::named(reason, field).meta());
        Ok(result)
    }

    /// Sends each field of `result` where its role says.
    pub(crate) fn of_record(
        shapes: &Shapes,
        shape: &Message,
        mut result: DynamicMessage,
    ) -> serde_json::Result<Self> {
        let mut reply = Self::default();
        for field in &shape.fields {
            let value = || result.get_field(&field.descriptor);
            let text = || value().as_str().filter(|text| !text.is_empty()).map(str::to_owned);
            match field.options.role() {
                Role::Unspecified => {}
                Role::Success => reply.is_error = value().as_bool() == Some(false),
                Role::Text => reply.text = value().as_str().map(str::to_owned),
                Role::Reason => reply.reason = text(),
                Role::Field => reply.field = text(),
                Role::Content => {
                    let blocks = value();
                    let blocks = blocks.as_list().into_iter().flatten().filter_map(Proto::as_str);
                    reply.content = blocks.map(serde_json::from_str).collect::<Result<_, _>>()?;
                }
            }
        }
        let keys = shape.fields.iter().filter(|field| field.is_key());
        reply.structured = record(shapes, keys, &mut result)?;
        Ok(reply)
    }
}

/// What a call's record says of `result`: `OK`, else the reason that it names or `TOOL_FAILED`.
pub fn outcome_of(result: &CallToolResult) -> String {
    if result.is_error != Some(true) {
        return flotilla_runtime::Record::OK.to_owned();
    }
    let details = result.meta.as_ref().and_then(|meta| meta.get(Failure::META_KEY));
    // Another server may have put anything there.
    let reason = details.and_then(|details| details["reason"].as_str()).filter(|it| it.len() <= 64);
    reason.unwrap_or("TOOL_FAILED").to_owned()
}
