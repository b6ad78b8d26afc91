//! The transport that every gRPC client in the fleet is given.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, stream};
use http::{HeaderMap, Request, Response, Uri};
use http_body_util::{BodyExt, StreamBody};
use serde::{Deserialize, Serialize};
use tonic::body::Body;
use tonic::transport::ClientTlsConfig;
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tower::ServiceExt;

use crate::connector::Connector;
use crate::pipeline::Origin;
use crate::{Context, Node, status};

/// While calls are open, a member that has been silent this long is pinged.
const PING_AFTER: Duration = Duration::from_secs(2);
/// Generous, because giving up fails every call on the connection.
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// A gRPC address, such as `http://127.0.0.1:7411`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Endpoint(Uri);

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_origin = |uri: &Uri| {
            let has_host = uri.authority().is_some_and(|host| !host.as_str().contains('@'));
            matches!(uri.scheme_str(), Some("http" | "https")) && has_host && uri.path() == "/"
        };
        let uri = text.parse().ok().filter(is_origin);
        uri.map(Self).ok_or_else(|| "expected a gRPC address such as http://127.0.0.1:7411".into())
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Endpoint> for String {
    fn from(endpoint: Endpoint) -> Self {
        endpoint.to_string()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

/// Carries calls and their [`Context`] to one member, with or without a socket.
#[derive(Clone, Debug)]
pub struct Channel {
    node: Node,
    route: Route,
}

#[derive(Clone, Debug)]
enum Route {
    Local,
    Remote(Arc<Remote>),
    Unknown(Arc<str>),
}

impl Channel {
    pub(crate) fn local(node: Node) -> Self {
        Self { node, route: Route::Local }
    }

    pub(crate) fn remote(node: Node, remote: Arc<Remote>) -> Self {
        Self { node, route: Route::Remote(remote) }
    }

    pub(crate) fn unknown(node: Node, member: &str) -> Self {
        Self { node, route: Route::Unknown(member.into()) }
    }

    /// The limits of the process that calls.
    pub fn limits(&self) -> &crate::Limits {
        self.node.limits()
    }

    /// Asks another process whether it is serving the gRPC service of this full name.
    pub async fn serves(&self, service: &str) -> Result<bool, Status> {
        let request = HealthCheckRequest { service: service.to_owned() };
        match HealthClient::new(self.clone()).check(request).await {
            Ok(response) => Ok(response.get_ref().status() == ServingStatus::Serving),
            Err(status) if status.code() == Code::NotFound => Ok(false),
            Err(status) => Err(status),
        }
    }

    async fn send(self, mut request: Request<Body>) -> Result<Response<Body>, Status> {
        let context = request.extensions_mut().remove::<Context>();
        let mut context = context.unwrap_or_else(|| self.node.context());
        context.descend()?;
        match self.route {
            Route::Local => Ok(self.node.dispatch(Origin::Inside, context, request).await),
            Route::Remote(remote) => remote.send(context, request).await,
            Route::Unknown(member) => Err(unavailable(format!(
                "The {member} service has no address here. Set endpoints.{member}."
            ))),
        }
    }
}

impl tower::Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    fn poll_ready(&mut self, _: &mut task::Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.clone().send(request).boxed()
    }
}

/// A connection to another process. It is made on first use, and again after a failure.
#[derive(Debug)]
pub(crate) struct Remote {
    /// Begins a sentence: "The analyzer service at http://…".
    subject: String,
    headers: HeaderMap,
    /// Or why TLS cannot be set up, which each call then reports.
    transport: Result<tonic::transport::Channel, tonic::transport::Error>,
}

impl Remote {
    pub fn member(name: &str, endpoint: &Endpoint) -> Self {
        let watchful = tonic::transport::Endpoint::from(endpoint.0.clone())
            .http2_keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_TIMEOUT);
        Self::new(format!("The {name} service at {endpoint}"), watchful, HeaderMap::new())
    }

    /// It is not pinged: by default, other gRPC servers hang up on clients that ping often.
    pub fn foreign(subject: String, endpoint: &Endpoint, headers: HeaderMap) -> Self {
        Self::new(subject, endpoint.0.clone().into(), headers)
    }

    fn new(subject: String, endpoint: tonic::transport::Endpoint, headers: HeaderMap) -> Self {
        let endpoint = match endpoint.uri().scheme_str() {
            Some("https") => {
                flotilla_outbound::install_tls();
                endpoint.tls_config(ClientTlsConfig::new().with_native_roots())
            }
            _ => Ok(endpoint),
        };
        let transport = endpoint.map(|at| at.connect_with_connector_lazy(Connector::default()));
        Self { subject, headers, transport }
    }

    async fn send(
        self: Arc<Self>,
        context: Context,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, Status> {
        context.write_headers(request.headers_mut());
        request.headers_mut().extend(self.headers.clone());
        let transport = self.transport.as_ref().map_err(|error| self.failed(&context, error))?;
        let response = context.within_deadline(transport.clone().oneshot(request)).await?;
        let response = response.map_err(|error| self.failed(&context, &error))?;
        Ok(response.map(|body| self.supervise(context, body)))
    }

    /// Keeps the deadline on this side too: a frozen peer would not.
    fn supervise(self: Arc<Self>, context: Context, body: Body) -> Body {
        let frames = stream::try_unfold((self, context, body), |(this, context, mut body)| async {
            let frame = context.within_deadline(body.frame()).await?.transpose();
            let frame = frame.map_err(|error| this.failed(&context, &error))?;
            Ok::<_, Status>(frame.map(|frame| (frame, (this, context, body))))
        });
        Body::new(StreamBody::new(frames))
    }

    /// tonic reports a broken connection as `UNKNOWN` or `INTERNAL`, which would read as a bug.
    fn failed(&self, context: &Context, error: &(dyn Error + 'static)) -> Status {
        if context.remaining().is_zero() {
            return context.expired();
        }
        let cause = std::iter::successors(Some(error), |&error| error.source()).last();
        unavailable(format!(
            "{} is unavailable: {}. Check that it is running, then try again.",
            self.subject,
            cause.unwrap_or(error)
        ))
    }
}

fn unavailable(message: String) -> Status {
    status::failure(Code::Unavailable, "SERVICE_UNAVAILABLE", message)
}
