//! Made-up memories whose words follow Zipf's law, and an endpoint that embeds them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use axum::Router;
use axum::routing::post;
use fastrand::Rng;
use flotilla_proto::memory::v1::Memory;
use serde_json::{Value, json};
use tokio::net::TcpListener;

const VOCABULARY: f64 = 50_000.0;
/// As many as the default model has.
const DIMENSIONS: usize = 384;

/// One chunk of 20 to 120 words, with one of ten tags, in a thread of twenty.
pub fn memory(number: usize) -> Memory {
    let mut random = Rng::with_seed(number as u64);
    let length = random.usize(20..=120);
    let words: Vec<_> = (0..length).map(|_| word(VOCABULARY.powf(random.f64()) as usize)).collect();
    let metadata = json!({
        "tags": [format!("tag{}", number % 10)],
        "thread": number / 20,
        "timestamp": format!("2024-{:02}-{:02}", random.u8(1..=12), random.u8(1..=28)),
    });
    Memory { text: words.join(" "), metadata: metadata.to_string(), ..Memory::default() }
}

/// Consonants only, so that stemming leaves words apart.
fn word(rank: usize) -> String {
    (0..5).map(|place| char::from(b"bcfghjkmnpqvwxzr"[rank >> (4 * place) & 15])).collect()
}

/// Starts an OpenAI-compatible endpoint, and returns the settings that lead to it.
pub async fn endpoint() -> anyhow::Result<flotilla_search::Settings> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let routes = Router::new().route("/embeddings", post(embed));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(serde_json::from_value(json!({"embeddings": {"url": url, "model": "words"}}))?)
}

async fn embed(body: String) -> String {
    let request: Value = body.parse().unwrap_or_default();
    let texts = request["input"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let data: Value = texts.map(|text| json!({"embedding": vector(text)})).collect();
    json!({"data": data}).to_string()
}

/// The sum of a random direction for each distinct word.
fn vector(text: &str) -> Vec<i32> {
    let mut words: Vec<_> = text.split(' ').collect();
    words.sort_unstable();
    words.dedup();
    let (mut sum, mut direction) = (vec![0; DIMENSIONS], [0; DIMENSIONS]);
    for word in words {
        let seed = BuildHasherDefault::<DefaultHasher>::default().hash_one(word);
        Rng::with_seed(seed).fill(&mut direction);
        sum.iter_mut().zip(direction).for_each(|(sum, byte)| *sum += 2 * i32::from(byte) - 255);
    }
    sum
}
