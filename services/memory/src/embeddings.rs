//! The embedder, behind a cache of what this process embedded last.

use std::sync::{Arc, Mutex};

use flotilla_search::{EmbedError, Embedder, Embedding};
use hashlink::LruCache;

use crate::usage::Meter;
use crate::{digest, locked};

/// 6 MB with the default model.
const CACHED: usize = 4096;

pub struct Embeddings {
    embedder: Embedder,
    cache: Mutex<LruCache<[u8; 16], Embedding>>,
    meter: Arc<Meter>,
}

impl Embeddings {
    pub fn new(embedder: Embedder, meter: Arc<Meter>) -> Self {
        Self { embedder, cache: Mutex::new(LruCache::new(CACHED)), meter }
    }

    /// The model's id. Loads it if need be.
    pub async fn model(&self) -> Result<&str, EmbedError> {
        self.embedder.model_id().await
    }

    /// The model's id, if it is loaded.
    pub async fn loaded_model(&self) -> Option<&str> {
        if self.embedder.is_ready() { self.model().await.ok() } else { None }
    }

    pub async fn of_query(&self, query: &str) -> Result<Embedding, EmbedError> {
        // The model reads less of a query than of a chunk, so the two are kept apart.
        let key = digest(&["query", query]);
        let cached = locked(&self.cache).get(&key).cloned();
        self.meter.count_lookups(1, cached.is_some().into());
        if let Some(embedding) = cached {
            return Ok(embedding);
        }
        let embedding = self.embedder.embed_query(query).await?;
        locked(&self.cache).insert(key, embedding.clone());
        Ok(embedding)
    }

    /// One embedding for each text, in order.
    pub async fn of_chunks(&self, texts: &[&str]) -> Result<Vec<Embedding>, EmbedError> {
        let keys: Vec<_> = texts.iter().map(|text| digest(&["chunk", text])).collect();
        let cached: Vec<_> = keys.iter().map(|key| locked(&self.cache).get(key).cloned()).collect();
        let missed = texts.iter().zip(&cached).filter(|(_, cached)| cached.is_none());
        let missed: Vec<&str> = missed.map(|(text, _)| *text).collect();

        let mut fresh = self.embedder.embed_documents(&missed).await?.into_iter();
        self.meter.count_lookups(texts.len(), texts.len() - missed.len());
        let all: Vec<_> = cached.into_iter().filter_map(|it| it.or_else(|| fresh.next())).collect();
        locked(&self.cache).extend(keys.into_iter().zip(all.iter().cloned()));
        Ok(all)
    }
}
