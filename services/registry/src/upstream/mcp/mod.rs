//! MCP servers, on stdio or Streamable HTTP, of either era.

mod call;
mod child;
mod faults;
mod http;
mod list;
mod signals;
mod tap;

use std::sync::Arc;
use std::time::Duration;

use flotilla_runtime::Limits;
use rmcp::model::{
    CallToolResult, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
    SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle_and_ct,
};
use rmcp::transport::Transport;
use rmcp::{Peer, RoleClient};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::child::Child;
pub(crate) use self::child::is_own_descendant;
use self::http::Shortcut;
use self::signals::Signals;
use self::tap::{Inbox, Tap};
use super::{Call, Fault, Listing, Session, Target};

/// The key in a Flotilla's `_meta` that names its registry's process.
pub(crate) const INSTANCE_KEY: &str = "flotilla/instance";

const PAUSE_BEFORE_LISTENING_AGAIN: Duration = Duration::from_secs(2);

pub(super) struct Mcp {
    /// It declares no capability, so rmcp refuses sampling and elicitation at once.
    client: RunningService<RoleClient, ClientConfig>,
    signals: Arc<Signals>,
    inbox: Inbox,
    shortcut: Option<Arc<Shortcut>>,
    limits: Limits,
    child: Option<Child>,
    _close_on_drop: DropGuard,
}

impl Mcp {
    /// Opens with `initialize`, because older servers crash on, or ignore, any other first
    /// message. One that refuses it is started again for 2026-07-28.
    pub async fn start(target: &Target<'_>) -> Result<Self, Fault> {
        let mut lifecycle = ClientLifecycleMode::Initialize;
        loop {
            let closing = target.node.closing().child_token().drop_guard();
            let (child, transport) = Child::start(target, closing.token())?;
            match Self::open(target, transport, lifecycle.clone(), closing).await {
                Ok(session) => return Ok(Self { child: Some(child), ..session }),
                Err(ClientInitializeError::JsonRpcError(_))
                    if lifecycle == ClientLifecycleMode::Initialize =>
                {
                    lifecycle = ClientLifecycleMode::Discover { preferred_versions: modern() };
                }
                Err(error) => return Err(child.explain(faults::of_opening(error)).await),
            }
        }
    }

    pub async fn connect(target: &Target<'_>) -> Result<Self, Fault> {
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: modern(),
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let closing = target.node.closing().child_token().drop_guard();
        let (transport, shortcut) = http::transport(target)?;
        let opening = Self::open(target, transport, lifecycle, closing);
        let session = opening.await.map_err(faults::of_opening)?;

        let meta = session.client.peer_info().and_then(|server| server.meta.clone());
        if meta.is_some_and(|meta| meta.get(INSTANCE_KEY).is_some_and(|id| id == target.instance)) {
            return Err(Fault::Setup("it is this Flotilla itself".into()));
        }
        Ok(Self { shortcut: Some(shortcut), ..session })
    }

    async fn open(
        target: &Target<'_>,
        transport: impl Transport<RoleClient> + 'static,
        lifecycle: ClientLifecycleMode,
        closing: DropGuard,
    ) -> Result<Self, ClientInitializeError> {
        let signals = Arc::<Signals>::default();
        let (tap, inbox) = Tap::new(transport, Arc::clone(&signals));
        let flotilla = Implementation::new("flotilla", env!("CARGO_PKG_VERSION"));
        let mut config = ClientConfig::new(ClientCapabilities::default(), flotilla);
        config.protocol_version = ProtocolVersion::V_2025_11_25;
        let token = closing.token().clone();
        let client = serve_client_with_lifecycle_and_ct(config, tap, lifecycle, token.clone());
        let client = client.await?;
        target.node.spawn(subscribe(client.peer().clone(), Arc::clone(&signals), token));
        let limits = target.node.limits().clone();
        Ok(Self {
            client,
            signals,
            inbox,
            shortcut: None,
            limits,
            child: None,
            _close_on_drop: closing,
        })
    }

    /// Adds what a child said before it ended.
    async fn explain(&self, fault: Fault) -> Fault {
        match &self.child {
            Some(child) => child.explain(fault).await,
            None => fault,
        }
    }
}

#[tonic::async_trait]
impl Session for Mcp {
    async fn list(&self) -> Result<Listing, Fault> {
        self.list_all_pages().await
    }

    async fn call(&self, call: &Call<'_>) -> Result<CallToolResult, Fault> {
        self.call_declining_input(call).await
    }

    async fn changed(&self) -> Result<(), Fault> {
        let exited = async {
            match &self.child {
                Some(child) => child.exited().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = self.signals.tools_changed.notified() => return Ok(()),
            () = self.signals.ended.cancelled() => {}
            () = exited => {}
        }
        Err(self.explain(Fault::Lost(faults::CLOSED.into())).await)
    }
}

fn modern() -> Vec<ProtocolVersion> {
    vec![ProtocolVersion::V_2026_07_28]
}

/// From 2026-07-28 on, a server tells of changes only while it is asked to.
async fn subscribe(peer: Peer<RoleClient>, signals: Arc<Signals>, closing: CancellationToken) {
    let can_tell = peer.peer_info().is_some_and(|server| {
        let tools = server.capabilities.tools.as_ref();
        !server.protocol_version.has_initialize()
            && tools.and_then(|t| t.list_changed) == Some(true)
    });
    let listening = async {
        while let Ok(mut subscription) =
            peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
        {
            // Something may have changed while nobody listened. The tap sees what follows.
            signals.tools_changed.notify_one();
            while let Ok(Some(_)) = subscription.next().await {}
            tokio::time::sleep(PAUSE_BEFORE_LISTENING_AGAIN).await;
        }
        signals.tools_changed.notify_one();
    };
    if can_tell {
        closing.run_until_cancelled(listening).await;
    }
}
