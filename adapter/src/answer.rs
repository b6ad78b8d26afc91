//! Failures as MCP answers.

use flotilla_bridge::Failure;
use flotilla_runtime::status::UNKNOWN_TOOL;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ProtocolVersion};
use serde_json::json;
use tonic::Status;

pub(crate) fn of_failure(
    failure: Failure,
    revision: Option<ProtocolVersion>,
) -> Result<CallToolResult, ErrorData> {
    // Revisions are dates, so they compare as text.
    let is_early = revision.is_none_or(|r| r.as_str() < ProtocolVersion::V_2025_11_25.as_str());
    if failure.reason == UNKNOWN_TOOL || (failure.is_bad_argument && is_early) {
        let details = failure.details();
        return Err(ErrorData::invalid_params(failure.message, Some(details)));
    }
    Ok(failure.into_mcp())
}

/// For a message that is turned away unread.
pub(crate) fn of_refusal(status: Status) -> ErrorData {
    let failure = Failure::from(status);
    ErrorData::invalid_request(failure.message, Some(json!({"reason": failure.reason})))
}
