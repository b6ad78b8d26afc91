//! Keeps an upstream connected, and its tools current.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use flotilla_runtime::Node;
use tokio::time::{Instant, sleep, timeout};

use super::{Connection, Link, Origin};
use crate::catalogue::{Generation, Tools};
use crate::config::{Allowance, Kind, Secrets};
use crate::digest;
use crate::roster::Roster;
use crate::store::Store;
use crate::upstream::{self, Fault, Listing, Target};

/// Long enough for `npx` or `uvx` to download a server.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// A server may be too busy to list, but not this many times in a row.
const MAX_SILENCES: u32 = 3;

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// Waiting calls cut a backoff short, but not below this.
const LEAST_BACKOFF_ON_DEMAND: Duration = Duration::from_millis(500);
/// A connection that lasts this long resets the backoff.
const STABLE: Duration = Duration::from_secs(10);
/// Bounds the work that a server can cause by announcing changes.
const LEAST_TIME_BETWEEN_LISTS: Duration = Duration::from_millis(100);

/// What all links of a process share.
pub(crate) struct Surroundings {
    pub node: Node,
    pub store: Store,
    pub roster: OnceLock<Weak<Roster>>,
    pub generation: Generation,
    pub allowance_at_run_time: Allowance,
    pub poll_interval: Duration,
    /// Tells this process from every other.
    pub instance: String,
}

impl Link {
    pub fn start(self: &Arc<Self>, surroundings: &Arc<Surroundings>) {
        let mut supervisor = Supervisor {
            link: Arc::clone(self),
            surroundings: Arc::clone(surroundings),
            listing_digest: None,
        };
        let (link, shared) = (Arc::clone(self), Arc::clone(surroundings));
        surroundings.node.spawn(async move {
            let working = async { tokio::join!(recall(&link, &shared), supervisor.run()) };
            link.removed.run_until_cancelled(working).await;
            link.connection.store(None);
        });
    }
}

/// Serves the stored tools until the upstream lists its own.
async fn recall(link: &Arc<Link>, surroundings: &Surroundings) {
    if link.kind() != Kind::Fleet
        && let Ok(Some(json)) = surroundings.store.listing(&link.key).await
        && let Ok(listing) = serde_json::from_str(&json)
        && let Some(tools) = examine(link, listing).await
    {
        link.state.send_modify(|state| {
            state.tools.get_or_insert(Arc::new(tools));
            surroundings.generation.advance();
        });
    }
}

async fn examine(link: &Arc<Link>, listing: Listing) -> Option<Tools> {
    let link = Arc::clone(link);
    let examining = move || Tools::new(&link.name, &link.settings, listing);
    tokio::task::spawn_blocking(examining).await.ok()
}

struct Supervisor {
    link: Arc<Link>,
    surroundings: Arc<Surroundings>,
    listing_digest: Option<String>,
}

impl Supervisor {
    async fn run(&mut self) {
        // Starting a process costs far more than trying a socket.
        let is_command = self.link.kind() == Kind::Command;
        let longest_backoff = Duration::from_secs(if is_command { 30 } else { 5 });
        let mut backoff = FIRST_BACKOFF;
        loop {
            self.link.state.send_modify(|state| state.attempts_begun += 1);
            match self.connect(if is_command { START_TIMEOUT } else { ANSWER_TIMEOUT }).await {
                Ok(connection) => {
                    let connected = Instant::now();
                    self.follow(connection).await;
                    if connected.elapsed() > STABLE {
                        backoff = Duration::ZERO;
                    }
                }
                Err(fault) => self.failed(&fault, &Secrets::default()),
            }
            let least = backoff.min(LEAST_BACKOFF_ON_DEMAND);
            sleep(least).await;
            let _ = timeout(backoff - least, self.link.wake.notified()).await;
            backoff = (backoff * 2).clamp(FIRST_BACKOFF, longest_backoff);
        }
    }

    /// The fault holds no secret.
    async fn connect(&self, patience: Duration) -> Result<Arc<Connection>, Fault> {
        let (link, Surroundings { node, instance, .. }) = (&self.link, &*self.surroundings);
        let (settings, secrets) = match link.origin {
            Origin::File => Allowance::default().reveal(&link.settings),
            Origin::Database => self.surroundings.allowance_at_run_time.reveal(&link.settings),
        }
        .map_err(Fault::Setup)?;
        let secrets = Arc::new(secrets);
        let (name, key) = (&link.name, &link.key);
        let target = Target { node, name, key, instance, settings, secrets: &secrets };
        let connecting = timeout(patience, upstream::connect(target)).await;
        match connecting.unwrap_or_else(|_| Err(Fault::NotSent(silent_for(patience)))) {
            Ok(session) => Ok(Arc::new(Connection { session, secrets })),
            Err(Fault::Setup(cause)) => Err(Fault::Setup(secrets.redact(&cause))),
            Err(other) => Err(Fault::NotSent(secrets.redact(other.cause()))),
        }
    }

    /// Lists the tools, again and again, until the connection is of no more use.
    async fn follow(&mut self, connection: Arc<Connection>) {
        let link = Arc::clone(&self.link);
        let (mut is_in_use, mut silences) = (false, 0);
        let fault = loop {
            let asked = Instant::now();
            let listed = timeout(ANSWER_TIMEOUT, connection.session.list()).await;
            silences = if listed.is_err() { silences + 1 } else { 0 };
            // A list that is slow to get is asked for less often.
            let pause = self.surroundings.poll_interval.max(asked.elapsed().min(STABLE) * 20);
            match listed {
                Ok(Ok(listing)) => {
                    let changed = self.publish(listing, &connection.secrets).await;
                    if !std::mem::replace(&mut is_in_use, true) {
                        link.connection.store(Some(Arc::clone(&connection)));
                    }
                    self.succeeded();
                    self.keep(changed).await;
                }
                Ok(Err(fault @ Fault::Refused(_))) if is_in_use => {
                    self.failed(&fault, &connection.secrets);
                }
                Ok(Err(fault)) => break fault,
                Err(_) if is_in_use && silences < MAX_SILENCES => {
                    self.failed(&Fault::Lost(silent_for(ANSWER_TIMEOUT)), &connection.secrets);
                }
                Err(_) => break Fault::Lost(silent_for(ANSWER_TIMEOUT)),
            }
            if link.kind() == Kind::Fleet {
                return std::future::pending().await;
            }
            tokio::select! {
                biased;
                changed = connection.session.changed() => match changed {
                    Ok(()) => sleep(LEAST_TIME_BETWEEN_LISTS.saturating_sub(asked.elapsed())).await,
                    Err(fault) => {
                        link.connection.store(None);
                        return self.lament(connection.secrets.redact(fault.cause()));
                    }
                },
                () = link.wake.notified() => {}
                () = sleep(pause) => {}
            }
            if link.connection.load().is_none() {
                // A call has found it broken, and may be waiting for a new one.
                return link.wake.notify_one();
            }
            link.state.send_modify(|state| state.attempts_begun += 1);
        };
        link.connection.store(None);
        self.failed(&fault, &connection.secrets);
    }

    /// Puts `listing` in the catalogue, and returns its JSON if that is to be stored.
    async fn publish(&mut self, listing: Listing, secrets: &Secrets) -> Option<String> {
        let encoding = tokio::task::spawn_blocking(move || {
            let json = serde_json::to_string(&listing).unwrap_or_default();
            (digest(&json), json, listing)
        });
        let (digest, json, listing) = encoding.await.ok()?;
        if self.listing_digest.as_ref() == Some(&digest) {
            return None;
        }
        let mut tools = examine(&self.link, listing).await?;
        for tool in &mut tools.unusable {
            tool.reason = secrets.redact(&tool.reason);
            let (upstream, reason) = (&self.link.name, &tool.reason);
            tracing::warn!(upstream, tool = tool.name, reason, "a tool is unusable");
        }
        if self.link.settings.pin {
            // Until this succeeds, the next poll tries again, and the catalogue has none of it.
            let pins: Vec<_> = tools.usable.iter().map(|tool| tool.pin()).collect();
            self.surroundings.store.pin_first_sight(&self.link.name, &pins).await.ok()?;
            self.surroundings.roster.get()?.upgrade()?.sync().await.ok()?;
        }
        self.listing_digest = Some(digest);
        self.link.state.send_modify(|state| {
            state.tools = Some(Arc::new(tools));
            self.surroundings.generation.advance();
        });
        // Some servers quote their own address, or their arguments, in a description.
        Some(json).filter(|json| secrets.redact(json) == *json)
    }

    async fn keep(&self, json: Option<String>) {
        if let Some(json) = json.filter(|_| self.link.kind() != Kind::Fleet)
            && let Err(error) = self.surroundings.store.keep_listing(&self.link.key, &json).await
        {
            tracing::debug!(upstream = self.link.name, %error, "cannot store an upstream's tools");
        }
    }

    fn succeeded(&self) {
        self.link.state.send_modify(|state| {
            if state.trouble.take().is_some() {
                tracing::info!(upstream = self.link.name, "an upstream is back");
            }
            state.needs_operator = false;
            state.attempts_finished = state.attempts_begun;
        });
    }

    fn failed(&self, fault: &Fault, secrets: &Secrets) {
        self.lament(secrets.redact(fault.cause()));
        self.link.state.send_modify(|state| {
            state.needs_operator = matches!(fault, Fault::Setup(_));
            state.attempts_finished = state.attempts_begun;
        });
    }

    /// Notes a cause, and logs it unless it is the same as last time.
    fn lament(&self, cause: String) {
        if self.link.state().trouble.as_ref() != Some(&cause) {
            tracing::warn!(upstream = self.link.name, cause, "an upstream is unavailable");
            self.link.state.send_modify(|state| state.trouble = Some(cause));
        }
    }
}

fn silent_for(time: Duration) -> String {
    format!("it did not answer within {}", humantime::format_duration(time))
}
