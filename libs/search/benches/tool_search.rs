//! The quality and the speed of tool search.
//!
//! `cargo bench -p flotilla-search -- DIR`, where each folder in `DIR` is a set with a
//! `tools.jsonl` and a `queries.jsonl`. See `docs/search.md`.

#![allow(clippy::print_stdout, reason = "the report is the point")]

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use flotilla_search::{Document, Embedder, Embedding, Index, Settings, tool_text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const CATALOGUE_SIZE: usize = 5000;
const LIMIT: usize = 10;

#[derive(Deserialize)]
struct Tool {
    name: String,
    description: String,
    input_schema: Value,
}

#[derive(Deserialize)]
struct Query {
    query: String,
    relevant: Vec<String>,
}

struct Set {
    name: String,
    tools: Vec<Tool>,
    texts: Vec<String>,
    embeddings: Vec<Embedding>,
    queries: Vec<Query>,
}

#[tokio::main]
async fn main() -> Result<()> {
    // Cargo adds `--bench` to the arguments.
    let Some(dir) = env::args().skip(1).find(|arg| !arg.starts_with("--")) else {
        println!("usage: cargo bench -p flotilla-search -- /absolute/path/to/sets");
        return Ok(());
    };
    let embedder = Embedder::new(Settings::default());
    embedder.load().await?;

    let mut sets = Vec::new();
    for folder in set_folders(&dir)? {
        sets.push(Set::read(&folder, &embedder).await?);
    }

    println!("\n{:<14} {:<8}  hit@1  recall@5  nDCG@10", "set", "mode");
    for set in &sets {
        report_quality(set, "lexical", None).await?;
        report_quality(set, "hybrid", Some(&embedder)).await?;
    }
    report_latency(&sets, &embedder).await
}

fn set_folders(dir: &str) -> Result<Vec<PathBuf>> {
    let mut folders: Vec<_> = fs::read_dir(dir)
        .with_context(|| format!("cannot list {dir}"))?
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|folder| folder.join("tools.jsonl").is_file())
        .collect();
    ensure!(!folders.is_empty(), "no folder in {dir} has a tools.jsonl");
    folders.sort();
    Ok(folders)
}

impl Set {
    async fn read(folder: &Path, embedder: &Embedder) -> Result<Self> {
        let name = folder.file_name().unwrap_or_default().display().to_string();
        let queries = read_lines(&folder.join("queries.jsonl"))?;
        let tools: Vec<Tool> = read_lines(&folder.join("tools.jsonl"))?;
        let texts: Vec<_> = tools
            .iter()
            .map(|tool| tool_text(&tool.name, &tool.description, &tool.input_schema))
            .collect();

        let start = Instant::now();
        let embeddings = embedder.embed_documents(&texts).await?;
        println!("{name}: {} tools embedded in {:.1?}", tools.len(), start.elapsed());
        Ok(Self { name, tools, texts, embeddings, queries })
    }

    fn documents(&self) -> impl Iterator<Item = Document<'_>> + Clone {
        let pairs = self.texts.iter().zip(&self.embeddings);
        pairs.map(|(text, embedding)| Document { text, embedding: Some(embedding.clone()) })
    }
}

fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let context = || format!("cannot read {}", path.display());
    let text = fs::read_to_string(path).with_context(context)?;
    ensure!(!text.is_empty(), "{} is empty", path.display());
    text.lines().map(|line| serde_json::from_str(line).with_context(context)).collect()
}

async fn report_quality(set: &Set, mode: &str, embedder: Option<&Embedder>) -> Result<()> {
    let index = Index::new(set.documents());
    let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
    let (mut first, mut recall, mut ndcg) = (0.0, 0.0, 0.0);

    for Query { query, relevant } in &set.queries {
        let embedding = match embedder {
            Some(embedder) => Some(embedder.embed_query(query).await?),
            None => None,
        };
        let hits = index.search(query, embedding.as_ref(), |_| true, LIMIT).hits;
        let ranks: Vec<_> = (0..hits.len())
            .filter(|&rank| relevant.contains(&set.tools[hits[rank].position].name))
            .collect();
        let ideal: f64 = (0..relevant.len().min(LIMIT)).map(gain).sum();

        first += f64::from(ranks.contains(&0));
        recall += ranks.iter().filter(|&&rank| rank < 5).count() as f64 / relevant.len() as f64;
        ndcg += ranks.into_iter().map(gain).sum::<f64>() / ideal;
    }

    let [first, recall, ndcg] =
        [first, recall, ndcg].map(|sum| 100.0 * sum / set.queries.len() as f64);
    println!("{:<14} {mode:<8} {first:>6.1} {recall:>9.1} {ndcg:>8.1}", set.name);
    Ok(())
}

/// Times each set's queries against the tools of all sets, repeated to fill the catalogue.
async fn report_latency(sets: &[Set], embedder: &Embedder) -> Result<()> {
    let catalogue = sets.iter().flat_map(Set::documents).cycle().take(CATALOGUE_SIZE);
    let start = Instant::now();
    let index = Index::new(catalogue);
    println!("\n{CATALOGUE_SIZE} tools indexed in {:.1?}", start.elapsed());

    for set in sets {
        let mut times = Vec::new();
        for Query { query, .. } in &set.queries {
            let start = Instant::now();
            let embedding = embedder.embed_query(query).await?;
            std::hint::black_box(index.search(query, Some(&embedding), |_| true, LIMIT));
            times.push(start.elapsed());
        }
        times.sort();
        let [p50, p95] = [50, 95].map(|percent| times[times.len() * percent / 100]);
        println!("{:<14} query p50 {p50:.1?}, p95 {p95:.1?}", set.name);
    }
    Ok(())
}
