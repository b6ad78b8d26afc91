//! A connection to a server of each kind. All speak in MCP's definitions and results.

mod grpc;
mod mcp;
mod oauth;
mod openapi;

use std::sync::Arc;

use flotilla_bridge::Object;
use flotilla_runtime::{Context, Node, progress};
use rmcp::model::{CallToolResult, Tool};
use serde::{Deserialize, Serialize};
use tonic::Status;

pub(crate) use self::mcp::{INSTANCE_KEY, is_own_descendant};
use crate::config::{Kind, Secrets, UpstreamSettings};

/// The reason of a call whose upstream has refused our credentials.
pub(crate) const UNAUTHORIZED: &str = "UPSTREAM_UNAUTHORIZED";

#[tonic::async_trait]
pub(crate) trait Session: Send + Sync {
    /// Asks for the tools as they are now.
    async fn list(&self) -> Result<Listing, Fault>;

    /// Calls a tool of the last listing. Dropping the future cancels the call.
    async fn call(&self, call: &Call<'_>) -> Result<CallToolResult, Fault>;

    /// Waits until the server says that its tools have changed, or until it is gone.
    async fn changed(&self) -> Result<(), Fault> {
        std::future::pending().await
    }
}

pub(crate) struct Call<'a> {
    /// The upstream's own name for it.
    pub tool: &'a str,
    pub arguments: &'a Object,
    pub context: &'a Context,
    pub progress: &'a Arc<progress::Sender>,
}

/// What an upstream offers. This is also its stored form.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Listing {
    pub version: String,
    pub offers: Vec<Offer>,
    pub unusable: Vec<Unusable>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Offer {
    pub definition: Tool,
    /// A second name that it can be called by.
    pub alias: Option<String>,
    pub category: Option<String>,
    pub tags: Vec<String>,
    /// Where its calls go, if the upstream decides that. A pin covers it.
    pub route: Option<String>,
}

impl From<Tool> for Offer {
    fn from(definition: Tool) -> Self {
        Self { definition, alias: None, category: None, tags: Vec::new(), route: None }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Unusable {
    pub name: String,
    pub reason: String,
}

/// Why an upstream did not do what it was asked. A text is a cause, such as "it exited".
#[derive(Debug)]
pub(crate) enum Fault {
    /// Only an operator can mend it.
    Setup(String),
    /// The connection is gone, and the request never left.
    NotSent(String),
    /// The connection is gone, and the request may have run.
    Lost(String),
    /// The connection is fine, and this is the outcome.
    Refused(Status),
}

impl Fault {
    pub fn cause(&self) -> &str {
        match self {
            Self::Setup(cause) | Self::NotSent(cause) | Self::Lost(cause) => cause,
            Self::Refused(status) => status.message(),
        }
    }
}

/// What it takes to connect.
pub(crate) struct Target<'a> {
    pub node: &'a Node,
    pub name: &'a str,
    /// Tells this upstream from every other, in every process.
    pub key: &'a str,
    /// Tells this process from every other.
    pub instance: &'a str,
    /// With its variables expanded.
    pub settings: UpstreamSettings,
    pub secrets: &'a Arc<Secrets>,
}

pub(crate) async fn connect(target: Target<'_>) -> Result<Box<dyn Session>, Fault> {
    Ok(match target.settings.target().0 {
        Kind::Command => Box::new(mcp::Mcp::start(&target).await?),
        Kind::Url => Box::new(mcp::Mcp::connect(&target).await?),
        Kind::Grpc => Box::new(grpc::Grpc::foreign(target)?),
        Kind::Fleet => Box::new(grpc::Grpc::fleet(target.node)),
        Kind::OpenApi => Box::new(openapi::OpenApi::new(target)?),
    })
}

/// An error that the upstream itself reported.
fn upstream_error(code: tonic::Code, message: impl Into<String>) -> Fault {
    Fault::Refused(flotilla_runtime::status::failure(code, "UPSTREAM_ERROR", message))
}

fn unauthorized() -> Fault {
    let message = "HTTP 401 Unauthorized: the upstream refuses Flotilla's credentials.";
    Fault::Refused(flotilla_runtime::status::failure(tonic::Code::Aborted, UNAUTHORIZED, message))
}

/// A tool that the upstream has dropped since the catalogue was made.
fn gone(tool: &str) -> Fault {
    upstream_error(tonic::Code::NotFound, format!("The upstream does not offer '{tool}' any more."))
}

/// Runs CPU-bound `work` off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|panic| Fault::Refused(flotilla_runtime::status::internal(panic)))?
}
