//! Which upstreams there are: those of this process's files, and those in the database.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use flotilla_database::Error;
use flotilla_runtime::Node;
use futures_util::future::join_all;
use tokio::sync::{OnceCell, watch};

use crate::catalogue::{Catalogue, Generation};
use crate::config::{Allowance, ImportError, Kind, Settings, Skipped, UpstreamSettings, import};
use crate::digest;
use crate::link::{Link, Origin, Surroundings};
use crate::store::{Decisions, Standing, Store, Verdicts};
use crate::upstream::is_own_descendant;

/// How often the database is asked whether another process has changed something.
const SYNC_INTERVAL: Duration = Duration::from_millis(500);
/// How long after its start an upstream with no stored tools is waited for, by a reader of the
/// catalogue, and by `tools/list`, which many clients ask only once.
const PATIENCE_OF_READERS: Duration = Duration::from_secs(3);
const PATIENCE_OF_LISTS: Duration = Duration::from_secs(10);

pub(crate) struct Roster {
    pub surroundings: Arc<Surroundings>,
    pub skipped: Vec<Skipped>,
    members: ArcSwap<Members>,
    first_sync: OnceCell<()>,
    syncing: tokio::sync::Mutex<()>,
    catalogue: ArcSwap<Catalogue>,
    cataloguing: Mutex<()>,
}

#[derive(Default)]
struct Members {
    /// In the order of their seniority, the fleet first.
    links: Vec<Arc<Link>>,
    /// `None` until the database has been read.
    revision: Option<i64>,
    standing: HashMap<String, Standing>,
    verdicts: Verdicts,
}

impl Roster {
    pub fn start(node: &Node, settings: &Settings, store: Store) -> Result<Arc<Self>, ImportError> {
        let (links, skipped) = links_of_files(settings)?;
        for Skipped { name, reason } in &skipped {
            tracing::warn!(upstream = name, reason, "an upstream is skipped");
        }
        let surroundings = Arc::new(Surroundings {
            node: node.clone(),
            store,
            roster: Default::default(),
            generation: Generation::default(),
            allowance_at_run_time: Allowance::at_run_time(settings, node.context().exposed),
            poll_interval: settings.poll_interval,
            instance: digest(&format!("{} {:?}", std::process::id(), SystemTime::now())),
        });
        let roster = Arc::new(Self {
            surroundings,
            skipped,
            members: ArcSwap::from_pointee(Members { links, ..Members::default() }),
            first_sync: OnceCell::new(),
            syncing: Default::default(),
            catalogue: ArcSwap::default(),
            cataloguing: Mutex::default(),
        });
        roster.surroundings.roster.get_or_init(|| Arc::downgrade(&roster));
        roster.members.load().links.iter().for_each(|link| link.start(&roster.surroundings));
        node.spawn(Arc::clone(&roster).keep_in_step());
        Ok(roster)
    }

    /// Every upstream, in the order of their names.
    pub async fn upstreams(&self) -> Vec<Arc<Link>> {
        self.loaded().await;
        let mut links = self.members.load().links[1..].to_vec();
        links.sort_by(|a, b| a.name.cmp(&b.name));
        links
    }

    pub async fn upstream(&self, name: &str) -> Option<Arc<Link>> {
        self.loaded().await;
        self.members.load().links[1..].iter().find(|link| link.name == name).cloned()
    }

    /// The catalogue as it is now. It is made by the first reader after a change.
    pub async fn catalogue(&self) -> Arc<Catalogue> {
        self.loaded().await;
        let current = || {
            let catalogue = self.catalogue.load_full();
            (catalogue.generation == self.surroundings.generation.current()).then_some(catalogue)
        };
        current().unwrap_or_else(|| {
            let _one_at_a_time = self.cataloguing.lock().unwrap_or_else(PoisonError::into_inner);
            current().unwrap_or_else(|| {
                let generation = self.surroundings.generation.current();
                let Members { links, verdicts, .. } = &**self.members.load();
                let catalogue = Arc::new(Catalogue::new(generation, links, verdicts));
                self.catalogue.store(Arc::clone(&catalogue));
                catalogue
            })
        })
    }

    /// The catalogue, once upstreams that have just started have had a moment to list.
    pub async fn settled_catalogue(&self) -> Arc<Catalogue> {
        self.loaded().await;
        for link in &self.members.load_full().links {
            link.settle(PATIENCE_OF_READERS).await;
        }
        self.catalogue().await
    }

    /// The catalogue, once exposed upstreams that have never been seen have had time to list.
    pub async fn exposed_catalogue(&self) -> Arc<Catalogue> {
        self.loaded().await;
        let members = self.members.load_full();
        let exposed = members.links.iter().filter(|link| link.settings.expose);
        join_all(exposed.map(|link| link.insist(PATIENCE_OF_LISTS))).await;
        self.catalogue().await
    }

    /// The catalogue under the database's latest decisions.
    pub async fn catalogue_in_step(&self) -> Result<Arc<Catalogue>, Error> {
        self.sync().await?;
        Ok(self.catalogue().await)
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.surroundings.generation.subscribe()
    }

    /// Waits for the fleet's own tools, and for one attempt to read the database.
    async fn loaded(&self) {
        let loading = || async {
            let _ = tokio::time::timeout(PATIENCE_OF_READERS, self.sync()).await;
            self.members.load_full().links[0].settle(PATIENCE_OF_LISTS).await;
        };
        if !self.first_sync.initialized() {
            Box::pin(self.first_sync.get_or_init(loading)).await;
        }
    }

    async fn keep_in_step(self: Arc<Self>) {
        let mut was_failing = false;
        loop {
            let outcome = self.sync().await;
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::warn!(%error, "cannot read the registry's database; trying again");
            }
            was_failing = outcome.is_err();
            tokio::time::sleep(SYNC_INTERVAL).await;
        }
    }

    /// Takes over whatever has changed in the database.
    pub async fn sync(&self) -> Result<(), Error> {
        let _one_at_a_time = self.syncing.lock().await;
        let (old, store) = (self.members.load_full(), &self.surroundings.store);
        if old.revision == Some(store.revision().await?) {
            return Ok(());
        }
        let mut decisions = store.decisions().await?;
        let of_files = old.links[1..].iter().filter(|link| link.origin == Origin::File);
        let names = of_files.map(|link| link.name.as_str());
        let new_names: Vec<_> =
            names.filter(|name| !decisions.standing.contains_key(*name)).collect();
        if !new_names.is_empty() {
            store.enrol(&new_names).await?;
            decisions = store.decisions().await?;
        }
        self.members.store(Arc::new(self.apply(&old, decisions)));
        self.surroundings.generation.advance();
        Ok(())
    }

    fn apply(&self, old: &Members, decisions: Decisions) -> Members {
        let Decisions { revision, upstreams, standing, verdicts } = decisions;
        let (mut links, stored): (Vec<_>, Vec<_>) =
            old.links.iter().cloned().partition(|link| link.origin == Origin::File);
        let mut stored: HashMap<_, _> = stored.into_iter().map(|l| (l.key.clone(), l)).collect();
        let of_files: HashSet<_> = links.iter().map(|link| link.name.clone()).collect();
        for (name, json) in upstreams.into_iter().filter(|(name, _)| !of_files.contains(name)) {
            let settings = serde_json::from_str::<UpstreamSettings>(&json).ok();
            let Some(settings) = settings.filter(|settings| settings.check(&name).is_ok()) else {
                tracing::warn!(upstream = name, "a stored upstream needs a newer Flotilla");
                continue;
            };
            let link = Link::new(name, settings, Origin::Database);
            links.push(stored.remove(&link.key).unwrap_or_else(|| {
                link.start(&self.surroundings);
                link
            }));
        }
        stored.values().for_each(|link| link.remove());

        for link in &links {
            let both = old.standing.get(&link.name).zip(standing.get(&link.name));
            if both.is_some_and(|(before, now)| before.refreshes != now.refreshes) {
                link.refresh_soon();
            }
        }
        let seniority = |link: &Link| standing.get(&link.name).map_or(i64::MAX, |s| s.seniority);
        links[1..].sort_by(|a, b| (seniority(a), &a.name).cmp(&(seniority(b), &b.name)));
        Members { links, revision: Some(revision), standing, verdicts }
    }
}

/// The fleet, then the upstreams of the settings and of imported files.
fn links_of_files(settings: &Settings) -> Result<(Vec<Arc<Link>>, Vec<Skipped>), ImportError> {
    let mut upstreams = settings.upstreams.clone();
    let mut skipped = Vec::new();
    for file in &settings.mcp_configs {
        skipped.extend(import(file, &mut upstreams)?);
    }
    let all = [(String::new(), UpstreamSettings::default())].into_iter().chain(upstreams);
    let mut links: Vec<_> = all.map(|(name, it)| Link::new(name, it, Origin::File)).collect();

    // Started by a Flotilla with the same files, through a script that hid it from `import`.
    if links.iter().any(|link| is_own_descendant(&link.key)) {
        let commands = links.extract_if(.., |link| link.kind() == Kind::Command);
        let reason = "the Flotilla that started this one runs it already";
        skipped.extend(
            commands.map(|link| Skipped { name: link.name.clone(), reason: reason.into() }),
        );
    }
    Ok((links, skipped))
}
