//! Embeds the catalogue in the background, and keeps the results in the database.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flotilla_search::EmbedError;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Embeddings, Finder, findable};
use crate::catalogue::Catalogue;
use crate::digest;

/// Enough to load a model that is on disk, and to embed a few dozen tools.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(2);
/// How much is lost if the process ends.
const BATCH_SIZE: usize = 64;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(120);

/// How far embedding has come.
#[derive(Clone, Copy)]
pub(super) enum Backlog {
    WorkingSince(Instant),
    /// This generation of the catalogue is embedded.
    Done(u64),
    Failing,
}

impl Finder {
    /// Starts embedding if need be, and waits for it only while it has just begun.
    pub(super) async fn catch_up_briefly(self: &Arc<Self>, generation: u64) {
        let start = || {
            let (backlog, watched) = watch::channel(Backlog::WorkingSince(Instant::now()));
            self.node.spawn(Arc::clone(self).keep_embedding(backlog));
            watched
        };
        let mut backlog = self.backlog.get_or_init(start).clone();
        loop {
            let since = match *backlog.borrow_and_update() {
                Backlog::WorkingSince(since) => since,
                Backlog::Done(done) if done < generation => Instant::now(),
                Backlog::Done(_) | Backlog::Failing => return,
            };
            if !matches!(timeout_at(since + CATCH_UP_PATIENCE, backlog.changed()).await, Ok(Ok(())))
            {
                return;
            }
        }
    }

    async fn keep_embedding(self: Arc<Self>, backlog: watch::Sender<Backlog>) {
        let mut changes = self.roster.changes();
        let mut retry = FIRST_RETRY;
        loop {
            let catalogue = self.roster.catalogue().await;
            match self.embed_catalogue(Arc::clone(&catalogue)).await {
                Ok(()) => {
                    backlog.send_replace(Backlog::Done(catalogue.generation));
                    retry = FIRST_RETRY;
                    let _ = changes.changed().await;
                    backlog.send_replace(Backlog::WorkingSince(Instant::now()));
                }
                Err(error) => {
                    if !matches!(backlog.send_replace(Backlog::Failing), Backlog::Failing) {
                        tracing::warn!(cause = error.to_string(), "tools are found by words alone");
                    }
                    sleep(retry).await;
                    retry = (retry * 2).min(LONGEST_RETRY);
                }
            }
        }
    }

    /// The database only saves work, so its failures are passed over.
    async fn embed_catalogue(&self, catalogue: Arc<Catalogue>) -> Result<(), EmbedError> {
        let model = self.embedder.model_id().await?;
        let texts = move || findable(&catalogue).map(|(_, text)| (digest(&text), text)).collect();
        let mut missing: HashMap<String, String> =
            tokio::task::spawn_blocking(texts).await.unwrap_or_default();

        let mut embeddings = Embeddings::new();
        let mut adopt = |known: &Embeddings, missing: &mut HashMap<String, String>| {
            let adopted = missing.extract_if(|digest, _| known.contains_key(digest));
            embeddings.extend(adopted.map(|(digest, _)| (digest.clone(), known[&digest].clone())));
        };
        adopt(&self.embeddings.load(), &mut missing);
        if missing.is_empty() {
            return Ok(());
        }
        adopt(&self.store.embeddings(model).await.unwrap_or_default(), &mut missing);

        for batch in missing.into_iter().collect::<Vec<_>>().chunks(BATCH_SIZE) {
            let (digests, texts): (Vec<_>, Vec<_>) = batch.iter().cloned().unzip();
            let made = self.embedder.embed_documents(&texts).await?;
            let made: Vec<_> = digests.into_iter().zip(made).collect();
            let _ = self.store.keep_embeddings(model, &made).await;
            embeddings.extend(made);
        }
        self.embeddings.store(Arc::new(embeddings));
        Ok(())
    }
}
