//! Ranked search over a fixed collection.

use std::cmp::Ordering;

use crate::{Bm25, Embedding, fuse, terms};

/// The share of meaning in a hybrid score; words have the rest. See `docs/search.md`.
const DENSE_WEIGHT: f32 = 0.7;

/// Something to be found.
#[derive(Debug, Clone)]
pub struct Document<'a> {
    /// What its words are taken from.
    pub text: &'a str,
    /// Its meaning, if that is known yet.
    pub embedding: Option<Embedding>,
}

/// An immutable index in memory. When the documents change, build another.
#[derive(Debug, Default)]
pub struct Index {
    bm25: Bm25,
    /// All or nothing: scores with and without a cosine cannot be compared.
    embeddings: Option<Vec<Embedding>>,
}

/// What a ranking was based on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Words alone. A document with no term of the query is not a hit.
    Lexical,
    /// Words and meaning. Every document is a hit, however remote.
    Hybrid,
}

/// A document that answers a query.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    /// Its place among the documents given to [`Index::new`].
    pub position: usize,
    /// What it is ranked by. Comparable only within one search.
    pub score: f32,
    /// The plain cosine between it and the query; `None` in a lexical search.
    pub similarity: Option<f32>,
}

/// The outcome of a search.
#[derive(Debug, Clone, PartialEq)]
pub struct Results {
    /// The best hits first; equals in the order of their positions.
    pub hits: Vec<Hit>,
    /// How many hits passed the filter, those beyond the limit included.
    pub total: usize,
    /// What they were ranked by.
    pub mode: Mode,
}

impl Index {
    /// Indexes the documents. This is CPU work: keep large collections off the async threads.
    pub fn new<'a>(documents: impl IntoIterator<Item = Document<'a>>) -> Self {
        let (texts, embeddings): (Vec<_>, Vec<_>) =
            documents.into_iter().map(|document| (document.text, document.embedding)).unzip();
        Self {
            bm25: Bm25::new(texts.into_iter().map(terms)),
            embeddings: embeddings.into_iter().collect(),
        }
    }

    /// Whether every document is embedded. If not, embedding a query is wasted work.
    pub fn is_embedded(&self) -> bool {
        self.embeddings.is_some()
    }

    /// The best `limit` hits that pass `filter`, which removes hits but never reorders them.
    ///
    /// The search is hybrid if the query and every document are embedded in the same dimensions,
    /// and otherwise lexical.
    pub fn search(
        &self,
        query: &str,
        embedding: Option<&Embedding>,
        filter: impl FnMut(&Hit) -> bool,
        limit: usize,
    ) -> Results {
        let lexical = self.bm25.scores(&terms(query));
        let (mode, mut hits) = match embedding.and_then(|query| self.cosines(query)) {
            Some(cosines) => (Mode::Hybrid, hybrid_hits(&cosines, &lexical)),
            None => (Mode::Lexical, lexical_hits(&lexical)),
        };

        hits.retain(filter);
        let total = hits.len();
        if limit < total {
            hits.select_nth_unstable_by(limit, best_first);
            hits.truncate(limit);
        }
        hits.sort_unstable_by(best_first);
        Results { hits, total, mode }
    }

    fn cosines(&self, query: &Embedding) -> Option<Vec<f32>> {
        let documents = self.embeddings.as_ref()?;
        documents.iter().map(|document| document.cosine(query)).collect()
    }
}

impl Hit {
    /// Whether the cosine is at least `threshold`. A lexical hit has none, and always passes.
    pub fn reaches(&self, threshold: f32) -> bool {
        self.similarity.is_none_or(|cosine| cosine >= threshold)
    }
}

fn hybrid_hits(cosines: &[f32], lexical: &[f32]) -> Vec<Hit> {
    fuse(cosines, lexical, DENSE_WEIGHT)
        .into_iter()
        .enumerate()
        .map(|(position, score)| Hit { position, score, similarity: Some(cosines[position]) })
        .collect()
}

fn lexical_hits(scores: &[f32]) -> Vec<Hit> {
    scores
        .iter()
        .enumerate()
        .filter(|&(_, &score)| score > 0.0)
        .map(|(position, &score)| Hit { position, score, similarity: None })
        .collect()
}

fn best_first(a: &Hit, b: &Hit) -> Ordering {
    b.score.total_cmp(&a.score).then(a.position.cmp(&b.position))
}
