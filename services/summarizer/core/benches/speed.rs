//! The CPU time to count and summarize each kind of output, at 1 MB and at 10 MB.
//!
//! `cargo bench -p flotilla-summarizer-core --bench speed -- FOLDER` grows each file in the
//! folder's `inputs` to those sizes. Some texts that are hard on tokenizers and parsers follow.

#![allow(clippy::print_stdout)]

use std::hint::black_box;
use std::path::PathBuf;

use std::{env, fs};

use anyhow::{Context, Result};
use cpu_time::ThreadTime;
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

    println!("{:38} {:12} {:>8} {:>8} {:>8}", "ms per MB", "kind", "counting", "1 MB", "10 MB");
    for (name, text) in &inputs {
        let [small, large] = [MB, 10 * MB].map(|bytes| grown(text, bytes));
        let kind = summarize(&small, 2000, "").kind.name();
        let counting = cost(&small, 3, flotilla_tokens::count);
        // As the service does it, with the slower of the questions.
        let [small, large] = [(small, 3), (large, 1)].map(|(text, runs)| {
            let costs = QUESTIONS.map(|question| {
                cost(&text, runs, |text| {
                    (flotilla_tokens::count(text), summarize(text, 2000, question))
                })
            });
            costs[0].max(costs[1])
        });
        println!("{name:38} {kind:12} {counting:8.0} {small:8.0} {large:8.0}");
    }
    Ok(())
}

/// Milliseconds per MB, in the best of `runs`.
fn cost<T>(text: &str, runs: usize, work: impl Fn(&str) -> T) -> f64 {
    let run = |_| {
        let start = ThreadTime::now();
        black_box(work(text));
        start.elapsed().as_secs_f64() * 1000.0 * MB as f64 / text.len() as f64
    };
    (0..runs).map(run).fold(f64::MAX, f64::min)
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
