//! Gathers a run's events into its result.

use flotilla_proto::fabric::v1::PatternOutput;

use crate::api::Usage;

/// The openings by which Fabric itself tells Mermaid.
const DIAGRAMS: [&str; 6] =
    ["graph TD", "gantt", "flowchart", "sequenceDiagram", "classDiagram", "stateDiagram"];

pub struct Output(PatternOutput);

impl Output {
    pub fn new(warnings: Vec<String>) -> Self {
        Self(PatternOutput { warnings, ..PatternOutput::default() })
    }

    pub fn text(&self) -> &str {
        &self.0.output_text
    }

    /// Fabric guesses a format for each chunk. Only the opening's can be that of the whole.
    pub fn add_content(&mut self, format: String, content: &str) {
        if self.0.output_format.is_empty() && !content.trim().is_empty() {
            self.0.output_format = format;
        }
        self.0.output_text += content;
    }

    /// Reports are running totals, and a later one may leave out what an earlier one gave.
    pub fn add_usage(&mut self, reported: &Usage) {
        let usage = self.0.usage.get_or_insert_default();
        usage.input_tokens = usage.input_tokens.max(reported.input_tokens);
        usage.output_tokens = usage.output_tokens.max(reported.output_tokens);
        let sum = usage.input_tokens.saturating_add(usage.output_tokens);
        usage.total_tokens = usage.total_tokens.max(reported.total_tokens).max(sum);
    }

    /// `None` without any text. Some vendors send a line break even then.
    pub fn finish(self) -> Option<PatternOutput> {
        let Self(mut output) = self;
        let text = Some(output.output_text.trim_start()).filter(|text| !text.is_empty())?;
        // The first chunk may have been too short for Fabric to tell.
        if DIAGRAMS.iter().any(|opening| text.starts_with(opening)) {
            output.output_format = "mermaid".to_owned();
        } else if output.output_format.is_empty() {
            output.output_format = "markdown".to_owned();
        }
        Some(output)
    }
}
