//! A node's two listeners, from binding to draining.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::serve::ListenerExt;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::Node;
use crate::pipeline::Origin;

/// In the reply to `/healthz`, so that a client command needs only one of the two addresses.
pub const GRPC_PORT_HEADER: &str = "flotilla-grpc-port";

/// The `[shutdown]` settings.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default)]
pub struct Shutdown {
    /// How long to keep serving while unready, so that balancers notice.
    #[serde(with = "humantime_serde")]
    pub pause: Duration,
    /// How long calls in flight may then take to finish.
    #[serde(with = "humantime_serde")]
    pub drain: Duration,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self { pause: Duration::ZERO, drain: Duration::from_secs(20) }
    }
}

/// Why a node is not serving.
#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    /// An address could not be bound.
    #[error("cannot listen on {address} (choose another address with {flag})")]
    Bind {
        /// The address.
        address: SocketAddr,
        /// The flag that sets it.
        flag: &'static str,
        /// The system's reason.
        source: io::Error,
    },
    /// The HTTP server failed.
    #[error("the HTTP server failed")]
    Http(#[from] io::Error),
    /// The gRPC server failed.
    #[error("the gRPC server failed")]
    Grpc(#[from] tonic::transport::Error),
    /// The descriptors cannot be served.
    #[error("cannot serve reflection")]
    Reflection(#[from] tonic_reflection::server::Error),
}

/// Bound sockets that are not served yet.
#[derive(Debug)]
pub struct Listeners {
    http: TcpListener,
    grpc: TcpListener,
}

impl Listeners {
    /// Binds both addresses. Port 0 picks a free port.
    pub async fn bind(http: SocketAddr, grpc: SocketAddr) -> Result<Self, ListenError> {
        let bind = async |address, flag| {
            let bound = TcpListener::bind(address).await;
            bound.map_err(|source| ListenError::Bind { address, flag, source })
        };
        Ok(Self { http: bind(http, "--listen").await?, grpc: bind(grpc, "--grpc-listen").await? })
    }

    /// Where HTTP is served.
    pub fn http_address(&self) -> io::Result<SocketAddr> {
        self.http.local_addr()
    }

    /// Where gRPC is served.
    pub fn grpc_address(&self) -> io::Result<SocketAddr> {
        self.grpc.local_addr()
    }

    /// Serves the node, and `routes` beside its probes, until `stop`. Then it turns
    /// unready, pauses, and lets the calls in flight finish.
    pub async fn serve(
        self,
        node: &Node,
        routes: Router,
        shutdown: &Shutdown,
        stop: impl Future<Output = ()>,
    ) -> Result<(), ListenError> {
        let unready = CancellationToken::new();
        let probes = probes(node, &unready, self.grpc_address()?.port());
        let (mut health, health_server) = tonic_health::server::health_reporter();
        report_health(node, &health, ServingStatus::Serving).await;

        // Without TCP_NODELAY, streamed replies stall for 40 ms. Neither server sets it
        // on a listener that it is handed.
        let http = self.http.tap_io(|connection| drop(connection.set_nodelay(true)));
        let grpc = TcpIncoming::from(self.grpc).with_nodelay(Some(true));

        let http = axum::serve(http, routes.merge(probes))
            .with_graceful_shutdown(node.stopping().clone().cancelled_owned());
        let grpc = Server::builder().serve_with_incoming_shutdown(
            grpc_routes(node)?.add_service(health_server).prepare(),
            grpc,
            node.stopping().cancelled(),
        );
        let serving = async {
            tokio::try_join!(async { Ok::<_, ListenError>(http.await?) }, async { Ok(grpc.await?) })
        };

        let draining = async {
            stop.await;
            tracing::info!("stopping");
            unready.cancel();
            report_health(node, &health, ServingStatus::NotServing).await;
            tokio::time::sleep(shutdown.pause).await;
            // tonic waits for every stream, and only this ends a health watch.
            for service in health_names(node) {
                health.clear_service_status(&service).await;
            }
            node.stopping().cancel();
            tokio::time::sleep(shutdown.drain).await;
            tracing::warn!("calls were still running after shutdown.drain");
        };

        tokio::select! {
            served = serving => served.map(drop),
            () = draining => Ok(()),
        }
    }
}

/// The empty name stands for the whole server.
fn health_names(node: &Node) -> impl Iterator<Item = String> {
    node.hosted_services().into_iter().chain([String::new()])
}

async fn report_health(node: &Node, health: &HealthReporter, status: ServingStatus) {
    for service in health_names(node) {
        health.set_service_status(service, status).await;
    }
}

/// The hosted services and both versions of reflection.
fn grpc_routes(node: &Node) -> Result<Routes, ListenError> {
    let reflection = |own_name: &str| {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(node.encoded_descriptors())
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
            .with_service_name("grpc.health.v1.Health")
            .with_service_name(own_name);
        node.hosted_services().iter().fold(builder, |builder, name| builder.with_service_name(name))
    };
    let v1 = reflection("grpc.reflection.v1.ServerReflection").build_v1()?;
    let v1alpha = reflection("grpc.reflection.v1alpha.ServerReflection").build_v1alpha()?;

    let hosted = Router::new().fallback(dispatch).with_state(node.clone());
    Ok(Routes::from(hosted).add_service(v1).add_service(v1alpha))
}

async fn dispatch(State(node): State<Node>, request: Request) -> http::Response<Body> {
    let mut context = node.context();
    context.read_headers(request.headers());
    node.dispatch(Origin::Outside, context, request.map(Body::new)).await
}

fn probes(node: &Node, unready: &CancellationToken, grpc_port: u16) -> Router {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let (node, unready) = (node.clone(), unready.clone());
    let readiness = move || {
        std::future::ready(match unready.is_cancelled() {
            true => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
            false => (StatusCode::OK, "ready\n"),
        })
    };
    let metrics =
        move || std::future::ready(([(header::CONTENT_TYPE, OPEN_METRICS)], node.render_metrics()));
    Router::new()
        .route("/healthz", get(([(GRPC_PORT_HEADER, grpc_port.to_string())], "ok\n")))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
}

/// Waits for Ctrl-C or, on Unix, SIGTERM. The handlers are in place when this returns.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }
    #[cfg(windows)]
    {
        let mut interrupt = tokio::signal::windows::ctrl_c()?;
        Ok(async move {
            interrupt.recv().await;
        })
    }
}
