//! Connects to a fleet as an agent would.

use anyhow::anyhow;
use flotilla_outbound::http_client;
use flotilla_runtime::Node;
use reqwest::Url;
use rmcp::model::{ProgressNotificationParam, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, RoleClient};

use crate::fleet;

pub type Client = RunningService<RoleClient, Listener>;

/// Receives the progress of a client's calls.
#[derive(Default)]
pub struct Listener(Option<Box<dyn Fn(ProgressNotificationParam) + Send + Sync>>);

impl Listener {
    pub fn new(on_progress: impl Fn(ProgressNotificationParam) + Send + Sync + 'static) -> Self {
        Self(Some(Box::new(on_progress)))
    }
}

impl ClientHandler for Listener {
    async fn on_progress(
        &self,
        report: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        if let Some(on_progress) = &self.0 {
            on_progress(report);
        }
    }
}

pub async fn in_process(node: &Node, listener: Listener) -> anyhow::Result<Client> {
    let adapter = fleet::adapter(node)?;
    let (near, far) = tokio::io::duplex(256 * 1024);
    tokio::spawn(async move {
        let (input, output) = tokio::io::split(far);
        adapter.serve_streams(input, output).await
    });
    let (input, output) = tokio::io::split(near);
    let transport = AsyncRwTransport::new_client(input, output).with_max_line_length(usize::MAX);
    Ok(listener.serve_with_lifecycle(transport, lifecycle()).await?)
}

pub async fn over_http(
    url: &Url,
    token: Option<String>,
    listener: Listener,
) -> anyhow::Result<Client> {
    // The fleet's own limit on results is the one that counts.
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .max_sse_event_size(usize::MAX)
        .max_json_response_size(usize::MAX);
    config.auth_header = token;
    let transport = StreamableHttpClientTransport::with_client(http_client(url).build()?, config);
    listener.serve_with_lifecycle(transport, lifecycle()).await.map_err(|error| match error {
        error if error.is_authorization_required() => {
            anyhow!("it wants a valid API key or JWT; give one with --token")
        }
        // rmcp's own wording spells out the transport's type.
        ClientInitializeError::TransportError { error, .. } => anyhow!(error.error),
        other => other.into(),
    })
}

fn lifecycle() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
}
