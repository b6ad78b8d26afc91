//! Replies and failures as MCP results.

use flotilla_bridge::{Failure, Object, Reply};
use flotilla_runtime::status;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ProtocolVersion};
use serde_json::json;
use tonic::Status;

pub(crate) fn of_reply(reply: Reply) -> Result<CallToolResult, Status> {
    let Reply { structured, text, content, is_error } = reply;
    let text = text.map_or_else(|| serde_json::to_string(&structured), Ok);
    let mut blocks = vec![ContentBlock::text(text.map_err(status::internal)?)];
    for block in content {
        blocks.push(serde_json::from_value(block).map_err(status::internal)?);
    }
    let mut result = CallToolResult::success(blocks);
    result.structured_content = Some(structured.into());
    result.is_error = Some(is_error);
    Ok(result)
}

/// There is no `structuredContent`: clients check it against the output schema even here.
pub(crate) fn of_failure(
    failure: Failure,
    revision: Option<ProtocolVersion>,
) -> Result<CallToolResult, ErrorData> {
    let details = failure.details();
    // Revisions are dates, so they compare as text.
    let is_early = revision.is_none_or(|r| r.as_str() < ProtocolVersion::V_2025_11_25.as_str());
    if failure.is_bad_argument && is_early {
        return Err(ErrorData::invalid_params(failure.message, Some(details)));
    }
    let text = format!("Error: {}", failure.message);
    let mut result = CallToolResult::error(vec![ContentBlock::text(text)]);
    result.meta = Some(Object::from_iter([(Failure::META_KEY.to_owned(), details)]).into());
    Ok(result)
}

/// For a message that is turned away unread.
pub(crate) fn of_refusal(status: Status) -> ErrorData {
    let failure = Failure::from(status);
    ErrorData::invalid_request(failure.message, Some(json!({"reason": failure.reason})))
}
