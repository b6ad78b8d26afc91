//! Finds tools by their words and, once they are embedded, by their meaning.

mod abridge;
mod embeddings;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use flotilla_runtime::{Caller, Node, status};
use flotilla_search::{
    Document, Embedder, Embedding, Hit, Index, Mode, spelling_similarity, tool_text,
};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use tonic::Status;

pub(crate) use self::abridge::SchemaBudget;
use self::embeddings::Backlog;
use crate::catalogue::{Catalogue, Entry, Tool};
use crate::config::Kind;
use crate::digest;
use crate::roster::Roster;
use crate::store::Store;

/// A search goes on by words alone if embedding its query takes longer.
const QUERY_PATIENCE: Duration = Duration::from_secs(5);

const MAX_SUGGESTIONS: usize = 3;
const LEAST_LIKENESS_OF_SPELLING: f32 = 0.6;
const LEAST_LIKENESS_OF_MEANING: f32 = 0.25;

type Embeddings = HashMap<String, Embedding>;

pub(crate) struct Finder {
    node: Node,
    roster: Arc<Roster>,
    store: Store,
    embedder: Embedder,
    /// By the digest of a tool's text. Replaced whenever the catalogue has been caught up with.
    embeddings: ArcSwap<Embeddings>,
    /// Set by the first search, which is what loads the model.
    backlog: OnceLock<watch::Receiver<Backlog>>,
    indexed: Mutex<Option<Arc<Indexed>>>,
}

/// An index, and what it was made from.
struct Indexed {
    catalogue: Arc<Catalogue>,
    embeddings: Arc<Embeddings>,
    tools: Vec<Arc<Tool>>,
    index: Index,
}

pub(crate) struct Found {
    /// The best first, each with its cosine.
    pub tools: Vec<(Arc<Tool>, Option<f32>)>,
    pub mode: Mode,
}

pub(crate) struct Query {
    pub caller: Arc<Caller>,
    pub text: String,
    pub category: String,
    pub threshold: f32,
    pub limit: usize,
}

impl Finder {
    pub fn new(node: &Node, roster: Arc<Roster>, store: Store, embedder: Embedder) -> Arc<Self> {
        let (embeddings, backlog, indexed) = Default::default();
        Arc::new(Self { node: node.clone(), roster, store, embedder, embeddings, backlog, indexed })
    }

    pub async fn find(self: &Arc<Self>, query: Query) -> Result<Found, Status> {
        let catalogue = self.roster.settled_catalogue().await;
        self.catch_up_briefly(catalogue.generation).await;
        self.search(query).await
    }

    /// Names that may have been meant by `typed`: by spelling first, then by meaning.
    pub async fn suggest(&self, caller: &Arc<Caller>, typed: &str) -> Vec<String> {
        let typed = crate::clipped(typed, 256);
        let catalogue = self.roster.catalogue().await;
        let text = flotilla_search::split_identifier(&typed).collect::<Vec<_>>().join(" ");
        let (caller, asker) = (Arc::clone(caller), Arc::clone(caller));
        let spelling = tokio::task::spawn_blocking(move || {
            let likeness = |entry: &Entry| {
                (spelling_similarity(&typed, &entry.tool.name), entry.tool.name.clone())
            };
            let mut alike: Vec<_> = catalogue
                .active("")
                .filter(|entry| asker.may_use(&entry.tool.name))
                .map(likeness)
                .collect();
            alike.retain(|(likeness, _)| *likeness >= LEAST_LIKENESS_OF_SPELLING);
            alike.sort_by(|a, b| b.0.total_cmp(&a.0));
            alike.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect::<Vec<_>>()
        });
        let (threshold, limit) = (LEAST_LIKENESS_OF_MEANING, MAX_SUGGESTIONS);
        let meaning =
            self.search(Query { caller, text, category: String::new(), threshold, limit }).await;

        let mut names = spelling.await.unwrap_or_default();
        for (tool, _) in meaning.map(|found| found.tools).unwrap_or_default() {
            if names.len() < MAX_SUGGESTIONS && !names.contains(&tool.name) {
                names.push(tool.name.clone());
            }
        }
        names
    }

    async fn search(&self, query: Query) -> Result<Found, Status> {
        let indexed = self.indexed().await?;
        let embedding = match indexed.index.is_embedded() && self.embedder.is_ready() {
            true => self.embed(&query.text).await,
            false => None,
        };
        let searching = tokio::task::spawn_blocking(move || {
            let Indexed { tools, index, .. } = &*indexed;
            // The default of zero keeps even the tools whose cosine is below it.
            let is_near = |hit: &Hit| query.threshold <= 0.0 || hit.reaches(query.threshold);
            let passes = |hit: &Hit| {
                let tool = &tools[hit.position];
                is_near(hit) && tool.is_in(&query.category) && query.caller.may_use(&tool.name)
            };
            let results = index.search(&query.text, embedding.as_ref(), passes, query.limit);
            let found =
                results.hits.iter().map(|hit| (Arc::clone(&tools[hit.position]), hit.similarity));
            Found { tools: found.collect(), mode: results.mode }
        });
        searching.await.map_err(status::internal)
    }

    async fn embed(&self, query: &str) -> Option<Embedding> {
        let embedded = timeout(QUERY_PATIENCE, self.embedder.embed_query(query)).await;
        let embedded =
            embedded.map_err(|e| e.to_string()).and_then(|e| e.map_err(|e| e.to_string()));
        embedded.inspect_err(|cause| tracing::warn!(cause, "searching by words alone")).ok()
    }

    /// The index of the current catalogue. It is made by the first search after a change.
    async fn indexed(&self) -> Result<Arc<Indexed>, Status> {
        let mut slot = self.indexed.lock().await;
        let (catalogue, embeddings) = (self.roster.catalogue().await, self.embeddings.load_full());
        let is_current = |indexed: &&Arc<Indexed>| {
            Arc::ptr_eq(&indexed.catalogue, &catalogue)
                && Arc::ptr_eq(&indexed.embeddings, &embeddings)
        };
        if let Some(indexed) = slot.as_ref().filter(is_current) {
            return Ok(Arc::clone(indexed));
        }
        let indexing = tokio::task::spawn_blocking(move || {
            let (tools, texts): (Vec<_>, Vec<_>) = findable(&catalogue).unzip();
            // An upstream's name finds its tools as a word. In their meaning, it would only
            // make them all alike.
            let with_upstream = |(tool, text): (&Arc<Tool>, &String)| {
                format!("{} {text}", tool.name.split_once(':').map_or("", |(upstream, _)| upstream))
            };
            let words: Vec<_> = tools.iter().zip(&texts).map(with_upstream).collect();
            let index = Index::new(words.iter().zip(&texts).map(|(words, text)| Document {
                text: words,
                embedding: embeddings.get(&digest(text)).cloned(),
            }));
            Arc::new(Indexed { catalogue, embeddings, tools, index })
        });
        Ok(Arc::clone(slot.insert(indexing.await.map_err(status::internal)?)))
    }
}

/// The tools worth finding, with their texts. Whoever searches has the registry's own already.
fn findable(catalogue: &Catalogue) -> impl Iterator<Item = (Arc<Tool>, String)> {
    let is_own = |entry: &Entry| entry.link.kind() == Kind::Fleet && entry.tool.is_in("registry");
    catalogue.active("").filter(move |entry| !is_own(entry)).map(|Entry { tool, .. }| {
        let schema = tool.definition.schema_as_json_value();
        (Arc::clone(tool), tool_text(&tool.definition.name, tool.description(), &schema))
    })
}
