//! Finds a fleet for a client command, and connects to it as an agent would.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, anyhow};
use flotilla_adapter::Adapter;
use flotilla_proto::member_of;
use flotilla_runtime::{Endpoint, Node, Place, http_client, logging};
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
use tokio::net::TcpStream;

use crate::arguments::ClientFlags;
use crate::commands::serve::from_this_machine;
use crate::fleet;
use crate::settings::Settings;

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

pub async fn connect(flags: &ClientFlags, listener: Listener) -> anyhow::Result<Client> {
    let settings = Settings::load(&flags.settings)?;
    logging::start(&settings.log);

    let address = match &flags.server {
        Some(server) if server.contains("://") => server.clone(),
        Some(server) => format!("http://{server}"),
        None if flags.token.is_some() || is_up(&settings).await => {
            format!("http://{}/mcp", from_this_machine(settings.listen))
        }
        None => return in_process(&fleet::whole(&settings, false).await?, listener).await,
    };
    if let Ok(endpoint) = address.parse()
        && let Some(node) = over_grpc(&settings, endpoint).await
    {
        return in_process(&node, listener).await;
    }
    let mut url: Url = address.parse().context("--server must be a URL")?;
    if url.path() == "/" {
        url.set_path("/mcp");
    }
    over_http(&url, flags.token.clone(), listener).await.with_context(|| {
        let origin = url.origin().ascii_serialization();
        format!("cannot reach a fleet at {origin} (`flotilla up` starts one)")
    })
}

async fn is_up(settings: &Settings) -> bool {
    let connecting = TcpStream::connect(from_this_machine(settings.listen));
    // Windows takes two seconds to refuse a connection on loopback.
    let connecting = tokio::time::timeout(Duration::from_millis(250), connecting);
    settings.listen.port() != 0 && matches!(connecting.await, Ok(Ok(_)))
}

/// A node whose members are those served at `endpoint`, if that speaks gRPC.
async fn over_grpc(settings: &Settings, endpoint: Endpoint) -> Option<Node> {
    let place = |&service| (service, Place::At(endpoint.clone()));
    let mut places: BTreeMap<_, _> = settings.services.iter().map(place).collect();
    let scout = fleet::start(settings, false, places.clone()).await.ok()?;
    let mut served = Vec::new();
    for service in scout.descriptors().services().filter(|s| scout.has_member(member_of(s))) {
        if scout.channel(member_of(&service)).serves(service.full_name()).await.ok()? {
            served.push(member_of(&service).to_owned());
        }
    }
    places.retain(|service, _| served.contains(&service.to_string()));
    fleet::start(settings, false, places).await.ok()
}

async fn in_process(node: &Node, listener: Listener) -> anyhow::Result<Client> {
    let adapter = Adapter::new(node)?;
    let (near, far) = tokio::io::duplex(256 * 1024);
    tokio::spawn(async move {
        let (input, output) = tokio::io::split(far);
        adapter.serve_streams(input, output).await
    });
    let (input, output) = tokio::io::split(near);
    let transport = AsyncRwTransport::new_client(input, output).with_max_line_length(usize::MAX);
    Ok(listener.serve_with_lifecycle(transport, lifecycle()).await?)
}

async fn over_http(url: &Url, token: Option<String>, listener: Listener) -> anyhow::Result<Client> {
    // The fleet's own limit on results is the one that counts.
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .max_sse_event_size(usize::MAX)
        .max_json_response_size(usize::MAX);
    config.auth_header = token;
    let transport = StreamableHttpClientTransport::with_client(http_client(url).build()?, config);
    listener.serve_with_lifecycle(transport, lifecycle()).await.map_err(|error| match error {
        // rmcp's own wording spells out the transport's type.
        ClientInitializeError::TransportError { error, .. } => anyhow!(error.error),
        other => other.into(),
    })
}

fn lifecycle() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
}
