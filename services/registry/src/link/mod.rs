//! One upstream as the registry sees it: its tools, its state, and the way to call it.

mod supervisor;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use flotilla_runtime::status;
use rmcp::model::CallToolResult;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

pub(crate) use self::supervisor::Surroundings;
use crate::catalogue::Tools;
use crate::config::{Kind, Secrets, UpstreamSettings};
use crate::digest;
use crate::upstream::{Call, Fault, Session, UNAUTHORIZED};

/// How long a call, or an operator, waits for an upstream to connect.
const CONNECTION_PATIENCE: Duration = Duration::from_secs(20);
const FIRST_ATTEMPT_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    File,
    Database,
}

pub(crate) struct Link {
    /// Empty for the fleet itself.
    pub name: String,
    pub settings: UpstreamSettings,
    pub origin: Origin,
    /// Changes with the settings, so a stored listing is never taken for another server's.
    pub key: String,
    connection: ArcSwapOption<Connection>,
    state: watch::Sender<State>,
    /// Set while calls get a 401. A server may list its tools to anybody, and never show it.
    refusal: ArcSwapOption<String>,
    /// Cuts the supervisor's pause short.
    wake: Notify,
    removed: CancellationToken,
    created: Instant,
}

struct Connection {
    session: Box<dyn Session>,
    secrets: Arc<Secrets>,
}

#[derive(Clone, Default)]
pub(crate) struct State {
    /// The last that were listed, here or by another process.
    pub tools: Option<Arc<Tools>>,
    /// Why the last attempt to connect or to list failed.
    pub trouble: Option<String>,
    needs_operator: bool,
    attempts_begun: u64,
    attempts_finished: u64,
}

impl State {
    pub fn has_been_tried(&self) -> bool {
        self.attempts_finished > 0
    }
}

impl Link {
    /// It does nothing until it is [started](Self::start).
    pub fn new(name: String, settings: UpstreamSettings, origin: Origin) -> Arc<Self> {
        let identity = serde_json::json!([name, settings, settings.folder.to_string_lossy()]);
        Arc::new(Self {
            key: digest(&identity.to_string()),
            name,
            settings,
            origin,
            connection: ArcSwapOption::empty(),
            refusal: ArcSwapOption::empty(),
            state: watch::Sender::default(),
            wake: Notify::new(),
            removed: CancellationToken::new(),
            created: Instant::now(),
        })
    }

    pub fn kind(&self) -> Kind {
        self.settings.target().0
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Why it cannot be used, as an operator should see it.
    pub fn trouble(&self) -> Option<String> {
        self.state().trouble.or_else(|| self.refusal.load().as_deref().cloned())
    }

    /// Calls in flight finish; the connection closes after the last.
    pub fn remove(&self) {
        self.removed.cancel();
    }

    /// Lists the tools now, and waits for the outcome.
    pub async fn refresh(&self) {
        let next = self.state.borrow().attempts_begun + 1;
        self.attempt(next).await;
    }

    pub fn refresh_soon(&self) {
        self.wake.notify_one();
    }

    /// Waits for the attempt to connect that is under way, or else for a new one.
    pub async fn try_connecting(&self) {
        let State { attempts_begun, attempts_finished, .. } = self.state();
        if self.connection.load().is_none() {
            self.attempt((attempts_finished + 1).max(attempts_begun)).await;
        }
    }

    async fn attempt(&self, number: u64) {
        if self.state.borrow().attempts_begun < number {
            self.wake.notify_one();
        }
        let finished = self.wait_until(|state| state.attempts_finished >= number);
        let _ = timeout(CONNECTION_PATIENCE, finished).await;
    }

    /// Waits for a first list of tools or a first failure, until the link is `age` old.
    pub async fn settle(&self, age: Duration) {
        let settled = self.wait_until(|state| state.tools.is_some() || state.has_been_tried());
        let _ = timeout_at(self.created + age, settled).await;
    }

    /// For a process that was started only to show the state.
    pub async fn await_first_attempt(&self) {
        let tried = self.wait_until(State::has_been_tried);
        let _ = timeout_at(self.created + FIRST_ATTEMPT_PATIENCE, tried).await;
    }

    /// Like [`settle`](Self::settle), but keeps trying a server that may still be starting.
    pub async fn insist(&self, age: Duration) {
        let trying = async {
            while matches!(self.state(), State { tools: None, needs_operator: false, .. }) {
                let tried = self.state.borrow().attempts_finished;
                self.wake.notify_one();
                self.wait_until(|state| state.tools.is_some() || state.attempts_finished > tried)
                    .await;
            }
        };
        if self.created.elapsed() < age {
            let _ = timeout_at(self.created + age, trying).await;
        }
    }

    async fn wait_until(&self, is_so: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(is_so).await;
    }

    /// A call is sent a second time only if the first provably never left.
    pub async fn call(&self, call: &Call<'_>) -> Result<CallToolResult, Status> {
        let mut may_retry = true;
        loop {
            let connection = self.connected().await?;
            let fault = match connection.session.call(call).await {
                Ok(result) => {
                    if self.refusal.load().is_some() {
                        self.refusal.store(None);
                    }
                    return Ok(result);
                }
                Err(fault) => fault,
            };
            let (cause, advice) = match fault {
                Fault::Refused(status) => {
                    if status::reason_of(&status) == UNAUTHORIZED {
                        self.refusal.store(Some(Arc::new(status.message().to_owned())));
                    }
                    return Err(redacted(status, &connection.secrets));
                }
                Fault::Lost(cause) => (cause, "The call may have run, and was not repeated."),
                Fault::NotSent(_) if std::mem::take(&mut may_retry) => {
                    self.disconnect(&connection);
                    continue;
                }
                Fault::NotSent(cause) | Fault::Setup(cause) => (cause, "The call did not run."),
            };
            self.disconnect(&connection);
            return Err(self.unavailable(&connection.secrets.redact(&cause), advice));
        }
    }

    async fn connected(&self) -> Result<Arc<Connection>, Status> {
        if let Some(connection) = self.connection.load_full() {
            return Ok(connection);
        }
        self.try_connecting().await;
        // That attempt may have been a last, successful list on the connection that broke.
        if matches!(self.state(), State { trouble: None, attempts_finished: 1.., .. }) {
            self.try_connecting().await;
        }
        self.connection.load_full().ok_or_else(|| self.why_unavailable())
    }

    /// Does nothing if `broken` has been replaced already.
    fn disconnect(&self, broken: &Arc<Connection>) {
        let replaced = self.connection.compare_and_swap(broken, None);
        if replaced.as_ref().is_some_and(|replaced| Arc::ptr_eq(replaced, broken)) {
            self.wake.notify_one();
        }
    }

    pub fn why_unavailable(&self) -> Status {
        let cause = self.state().trouble.unwrap_or_else(|| "it has not answered yet".into());
        self.unavailable(&cause, "The call did not run. Try again later.")
    }

    fn unavailable(&self, cause: &str, advice: &str) -> Status {
        let cause = cause.trim_end_matches('.');
        let message = format!("The upstream '{}' is unavailable: {cause}. {advice}", self.name);
        status::failure(Code::Unavailable, "UPSTREAM_UNAVAILABLE", message)
    }
}

fn redacted(status: Status, secrets: &Secrets) -> Status {
    let message = secrets.redact(status.message());
    if message == status.message() {
        return status;
    }
    status::failure(status.code(), &status::reason_of(&status), message)
}
