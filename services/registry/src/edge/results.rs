//! A tool's outcome as `call_tool` reports it.

use std::time::Instant;

use flotilla_bridge::{Failure, size_of_result};
use flotilla_proto::registry::v1::{Suggestions, ToolResult};
use flotilla_runtime::trace::Side;
use flotilla_runtime::{Context, Noted, Record, offload, progress};
use rmcp::model::{CallToolResult, ContentBlock};
use tonic::{Code, Status};

use super::json_text;
use crate::Registry;

impl Registry {
    /// Whatever keeps the tool from succeeding is in the result, unless the caller's own
    /// deadline has passed. The call is noted when its record is dropped.
    pub(super) async fn run(
        &self,
        context: &Context,
        name: String,
        arguments: String,
        progress: progress::Sender,
    ) -> Result<(ToolResult, Record), Status> {
        let (started, mut context) = (Instant::now(), context.clone());
        let mut record = self.node.record(&mut context, &name, Side::Client, Noted::AsUnknownTool);
        let result = match self.catalogue_with(&context.caller, &name).await {
            Ok(catalogue) => {
                let entry = catalogue.get(&name).expect("it has the name");
                record.noted = Noted::AsTool;
                match self.execute(&context, entry, arguments, progress).await {
                    Ok(result) => {
                        offload(size_of_result(&result), || Ok(of_answer(result))).await?
                    }
                    Err(status) if context.remaining().is_zero() => {
                        record.failed(&status);
                        return Err(status);
                    }
                    Err(status) => of_failure(status),
                }
            }
            Err(status) if status.code() == Code::NotFound => {
                let names = Box::pin(self.finder.suggest(&context.caller, &name)).await;
                ToolResult { suggestions: Some(Suggestions { names }), ..of_failure(status) }
            }
            Err(status) => of_failure(status),
        };
        let execution_time_ms = started.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
        record.ended(if result.success { Record::OK } else { &result.reason });
        Ok((ToolResult { tool_name: name, execution_time_ms, ..result }, record))
    }
}

fn of_answer(result: CallToolResult) -> ToolResult {
    let (mut texts, mut content) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(block) => texts.push(block.text),
            other => content.push(json_text(&other)),
        }
    }
    let text = if texts.len() == 1 { texts.remove(0) } else { texts.join("\n") };
    let structured = result.structured_content.as_ref().map(json_text);
    if result.is_error != Some(true) {
        let output = structured.unwrap_or_else(|| json_text(&text));
        return ToolResult { success: true, output, content, ..ToolResult::default() };
    }
    let error = if text.is_empty() { "The tool failed, and did not say why.".into() } else { text };
    ToolResult {
        output: structured.unwrap_or_default(),
        error: Some(error),
        content,
        reason: "TOOL_FAILED".into(),
        ..ToolResult::default()
    }
}

fn of_failure(status: Status) -> ToolResult {
    let Failure { message, reason, field, .. } = status.into();
    ToolResult {
        error: Some(message),
        reason,
        field: field.unwrap_or_default(),
        ..Default::default()
    }
}
