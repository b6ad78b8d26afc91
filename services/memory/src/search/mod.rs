//! Gathers the chunks that words or meaning suggest, and scores each of them by both.

mod lexical;
mod ranking;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use flotilla_database::Error;
use flotilla_search::Embedding;
use futures_util::future::try_join_all;

use self::lexical::{Probe, Query};
use self::ranking::{Candidate, LENDERS, best_of_each_memory, fused, lifted};
use crate::store::{Filter, Space, Store, StoredPassage, StoredTerms, Workspace};
use crate::{Service, words};

/// How many memories each method suggests: as many as a search may return.
const SUGGESTIONS: usize = 100;
/// An endpoint that takes longer to embed a query is not waited for.
const EMBEDDING_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Found {
    /// With their scores, the best first.
    pub passages: Vec<(StoredPassage, f32)>,
    pub is_hybrid: bool,
}

impl Service {
    pub(crate) async fn search(
        &self,
        workspace: &Workspace,
        text: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Found, Error> {
        let store = &self.store;
        let ((query, by_words), (meaning, by_meaning)) = tokio::try_join!(
            by_words(store, workspace, text, filter),
            self.by_meaning(workspace, text, filter),
        )?;
        let is_hybrid = meaning.is_some();
        let mut pool = Pool { store, filter, query, meaning, candidates: Vec::new() };
        pool.add(by_words.into_iter().chain(by_meaning).collect()).await?;

        let best = fused(&pool.candidates, is_hybrid).into_iter().take(LENDERS);
        let neighbours = store.neighbours(&Vec::from_iter(best.map(|it| it.chunk))).await?;
        pool.add(neighbours.iter().flat_map(|(_, chunks)| chunks).copied().collect()).await?;
        let ranking = lifted(&fused(&pool.candidates, is_hybrid), &neighbours);
        let ranking = best_of_each_memory(ranking, limit);

        let passages = store.passages(&Vec::from_iter(ranking.iter().map(|it| it.chunk))).await?;
        let mut passages: HashMap<_, _> = passages.into_iter().map(|it| (it.chunk, it)).collect();
        let scored = ranking.iter().filter_map(|it| Some((passages.remove(&it.chunk)?, it.score)));
        Ok(Found { passages: scored.collect(), is_hybrid })
    }

    /// Nothing, unless the workspace and the query can both be embedded in time.
    async fn by_meaning(
        &self,
        workspace: &Workspace,
        text: &str,
        filter: &Filter,
    ) -> Result<(Option<(Space, Embedding)>, Vec<i64>), Error> {
        let Some(space) = self.indexer.caught_up(workspace.id).await? else {
            return Ok(Default::default());
        };
        let embedded = tokio::time::timeout(EMBEDDING_PATIENCE, self.embeddings.of_query(text));
        let cause = match embedded.await {
            Ok(Ok(target)) => {
                let nearest = self.store.nearest(workspace, space, &target, filter, SUGGESTIONS);
                let nearest = nearest.await?;
                return Ok((Some((space, target)), nearest));
            }
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(?cause, "a query cannot be embedded, so it is searched by words");
        Ok(Default::default())
    }
}

async fn by_words(
    store: &Store,
    workspace: &Workspace,
    text: &str,
    filter: &Filter,
) -> Result<(Query, Vec<i64>), Error> {
    let terms = BTreeSet::from_iter(words::of_text(text));
    let terms = Vec::from_iter(terms.iter().map(|term| words::scoped(workspace.id, term)));
    let query = Query::new(workspace, store.frequencies(workspace, &terms).await?);

    let best_of = |candidates: &[_]| best_of_each_memory(fused(candidates, false), SUGGESTIONS);
    let probes = query.probes(!filter.labels.is_empty());
    let (fallbacks, certain): (Vec<_>, Vec<_>) = probes.iter().partition(|it| it.is_fallback);
    let asking = Vec::from_iter(certain.into_iter().map(|it| ask(store, &query, it, filter)));
    let mut candidates = Vec::from_iter(try_join_all(asking).await?.into_iter().flatten());
    let mut best = best_of(&candidates);
    for probe in fallbacks {
        if best.len() < SUGGESTIONS {
            candidates.extend(ask(store, &query, probe, filter).await?);
            best = best_of(&candidates);
        }
    }
    Ok((query, best.iter().map(|it| it.chunk).collect()))
}

async fn ask(
    store: &Store,
    query: &Query,
    probe: &Probe<'_>,
    filter: &Filter,
) -> Result<Vec<Candidate>, Error> {
    let chunks = store.matching(&probe.groups, filter, probe.most).await?;
    Ok(chunks.iter().map(|chunk| candidate(query, chunk, 0.0)).collect())
}

/// The chunks that one search considers.
struct Pool<'a> {
    store: &'a Store,
    filter: &'a Filter,
    query: Query,
    meaning: Option<(Space, Embedding)>,
    candidates: Vec<Candidate>,
}

impl Pool<'_> {
    /// Scores those of these chunks that are new and pass the filter.
    async fn add(&mut self, mut new: BTreeSet<i64>) -> Result<(), Error> {
        for known in &self.candidates {
            new.remove(&known.chunk);
        }
        if new.is_empty() {
            return Ok(());
        }
        let new = Vec::from_iter(new);
        let cosines = async {
            match &self.meaning {
                Some((space, target)) => self.store.cosines(*space, target, &new).await,
                None => Ok(HashMap::new()),
            }
        };
        let (chunks, cosines) = tokio::try_join!(self.store.terms(&new, self.filter), cosines)?;
        for chunk in chunks {
            let cosine = cosines.get(&chunk.chunk).copied().unwrap_or(0.0);
            self.candidates.push(candidate(&self.query, &chunk, cosine));
        }
        Ok(())
    }
}

fn candidate(query: &Query, stored: &StoredTerms, cosine: f32) -> Candidate {
    let StoredTerms { chunk, memory, ref terms } = *stored;
    Candidate { chunk, memory, bm25: query.score(terms), cosine }
}
