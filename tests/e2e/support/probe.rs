//! The probe behind the real adapter and runtime, inside the test's process.

use std::net::SocketAddr;
use std::sync::LazyLock;

use flotilla_adapter::Adapter;
use flotilla_probe::Probe;
use flotilla_probe::proto::probe_service_client::ProbeServiceClient;
use flotilla_runtime::{Blueprint, Limits, Listeners, Node, Place, Shutdown};
use tempfile::NamedTempFile;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::transport::Channel;

use super::{Http, MODERN, Stdio, Topology};

/// The warnings and errors of every probe fleet.
static LOG: LazyLock<NamedTempFile> = LazyLock::new(|| {
    let log = NamedTempFile::new().unwrap();
    let writer = std::sync::Mutex::new(log.reopen().unwrap());
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(writer).init();
    log
});

pub fn probe_log() -> String {
    std::fs::read_to_string(LOG.path()).unwrap()
}

pub struct ProbeFleet {
    pub probe: Probe,
    pub url: String,
    pub grpc: SocketAddr,
    adapter: Adapter,
    stop: DropGuard,
}

impl ProbeFleet {
    pub async fn start(topology: Topology) -> Self {
        Self::with_limits(topology, Limits::default()).await
    }

    pub async fn with_limits(topology: Topology, limits: Limits) -> Self {
        LazyLock::force(&LOG);
        let node_with = |place| {
            Node::new(Blueprint {
                descriptors: flotilla_probe::DESCRIPTORS,
                members: [("probe".to_owned(), place)].into(),
                limits: limits.clone(),
                exposed: false,
            })
        };
        let stop = CancellationToken::new();
        let probe = Probe::default();
        let host = node_with(Place::Here);
        probe.host(&host);
        let (mut adapter, mut http, grpc) = serve(host, &stop).await;
        if topology == Topology::Split {
            let front = node_with(Place::At(format!("http://{grpc}").parse().unwrap()));
            (adapter, http, _) = serve(front, &stop).await;
        }
        Self { probe, url: format!("http://{http}/mcp"), grpc, adapter, stop: stop.drop_guard() }
    }

    pub fn mcp(&self) -> Http {
        Http::new(&self.url, MODERN)
    }

    /// A client on a pipe that holds little, so that not reading stalls the adapter.
    pub async fn stdio(&self, revision: &'static str) -> Stdio {
        let (input, to_adapter) = tokio::io::duplex(4096);
        let (from_adapter, output) = tokio::io::duplex(4096);
        let adapter = self.adapter.clone();
        tokio::spawn(async move { adapter.serve_streams(input, output).await });
        Stdio::open(from_adapter, to_adapter, revision).await
    }

    /// A plain tonic client, as an internal service would use.
    pub fn grpc_client(&self) -> ProbeServiceClient<Channel> {
        let channel = Channel::from_shared(format!("http://{}", self.grpc)).unwrap().connect_lazy();
        ProbeServiceClient::new(channel).max_decoding_message_size(usize::MAX)
    }

    pub fn begin_shutdown(&self) {
        self.stop.token().cancel();
    }
}

async fn serve(node: Node, stop: &CancellationToken) -> (Adapter, SocketAddr, SocketAddr) {
    let any_port: SocketAddr = "127.0.0.1:0".parse().unwrap();
    let listeners = Listeners::bind(any_port, any_port).await.unwrap();
    let (http, grpc) = (listeners.http_address().unwrap(), listeners.grpc_address().unwrap());
    let adapter = Adapter::new(&node).unwrap();
    let routes = adapter.routes(&Default::default(), any_port.ip());
    let stop = stop.clone().cancelled_owned();
    tokio::spawn(async move { listeners.serve(&node, routes, &Shutdown::default(), stop).await });
    (adapter, http, grpc)
}
