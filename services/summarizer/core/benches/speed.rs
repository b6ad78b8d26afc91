//! The time to count and summarize each kind of output, at 1 MB and at 10 MB, on one thread.
//!
//! `cargo bench -p flotilla-summarizer-core --bench speed -- FOLDER` grows each file in the
//! folder's `inputs` to those sizes. Some texts that are hard on tokenizers and parsers follow.

#![allow(clippy::print_stdout)]

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result};
use flotilla_summarizer_core::summarize;

const MB: usize = 1_000_000;
const QUESTIONS: [&str; 2] = ["", "Which entries with the name node-17 have the largest size?"];

fn main() -> Result<()> {
    let folder = PathBuf::from(env::args().nth(1).context("name the folder of cases")?);
    let mut inputs = Vec::new();
    for entry in fs::read_dir(folder.join("inputs"))? {
        let entry = entry?;
        inputs.push((entry.file_name().display().to_string(), fs::read_to_string(entry.path())?));
    }
    inputs.sort();
    let hard = [
        ("spaces", " "),
        ("line ends", "\n"),
        ("brackets", "["),
        ("one word", "ab"),
        ("errors", "error: x\n"),
    ];
    inputs.extend(hard.map(|(name, unit)| (name.to_owned(), unit.to_owned())));

    println!(
        "{:40} {:12} {:>10} {:>10} {:>6}",
        "ms per MB", "kind", "at 1 MB", "at 10 MB", "ratio"
    );
    for (name, text) in &inputs {
        let (kind, small) = measure(&grown(text, MB), 3);
        let (_, large) = measure(&grown(text, 10 * MB), 1);
        println!("{name:40} {kind:12} {small:10.1} {large:10.1} {:6.2}", large / small);
    }
    Ok(())
}

/// The kind, and the milliseconds per MB of the slower question.
fn measure(text: &str, runs: usize) -> (&'static str, f64) {
    let mut kind = "";
    let mut time = |question| {
        let start = Instant::now();
        black_box(flotilla_tokens::count(text));
        kind = summarize(text, 2000, question).kind.name();
        start.elapsed().as_secs_f64() * 1000.0 * MB as f64 / text.len() as f64
    };
    let best = QUESTIONS.map(|question| (0..runs).map(|_| time(question)).fold(f64::MAX, f64::min));
    (kind, best[0].max(best[1]))
}

/// Repeats the records of JSON, and the whole of anything else.
fn grown(text: &str, bytes: usize) -> String {
    let times = bytes.div_ceil(text.len());
    let json = serde_json::from_str::<serde_json::Value>(text).ok();
    match json.as_ref().and_then(|json| json.as_array().or(json["items"].as_array())) {
        Some(records) => serde_json::json!(vec![records.clone(); times].concat()).to_string(),
        None => text.repeat(times),
    }
}
