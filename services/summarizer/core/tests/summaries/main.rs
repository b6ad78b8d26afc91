//! What a reader of a summary can rely on, kind by kind.

mod diffs;
mod logs;
mod properties;
mod records;
mod texts;

use flotilla_summarizer_core::{Kind, summarize};

/// Also checks that `text` needed shrinking, was taken for a `kind`, and now fits.
#[track_caller]
fn summary(text: &str, max_tokens: usize, context: &str, kind: Kind) -> String {
    assert!(!flotilla_tokens::fits(text, max_tokens));
    let summary = summarize(text, max_tokens, context);
    assert_eq!(summary.kind, kind, "{}", summary.text);
    assert!(flotilla_tokens::fits(&summary.text, max_tokens));
    summary.text
}

#[track_caller]
fn assert_has(summary: &str, parts: &[&str]) {
    for part in parts {
        assert!(summary.contains(part), "no {part:?} in:\n{summary}");
    }
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}
