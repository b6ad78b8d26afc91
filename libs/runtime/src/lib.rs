//! What every Flotilla service needs: listeners, limits, channels, health and shutdown.
//!
//! A [`Node`] is one process of the fleet. It hosts some services, reaches the others
//! through a [`Channel`], and passes every call through one pipeline, whether the call
//! came over a socket or from inside the process.

mod access;
mod admission;
mod channel;
mod context;
mod gate;
mod history;
mod job;
mod limits;
mod listeners;
pub mod logging;
mod metrics;
mod node;
mod pipeline;
mod probes;
pub mod progress;
mod record;
mod request;
mod rules;
pub mod status;
pub mod tls;
pub mod trace;

pub use admission::Ticket;
pub use channel::{Channel, Endpoint};
pub use context::Context;
pub use flotilla_auth::Caller;
pub use job::{Events, Job, events};
pub use limits::Limits;
pub use listeners::{ListenError, Listeners, Shutdown, stop_signal};
pub use node::{Blueprint, Node, Place, Security};
pub use pipeline::catch_panic;
pub use probes::GRPC_PORT_HEADER;
pub use record::{Noted, Record, audit_refusal};

/// Runs `work` on `size` bytes: in place if that is quick, else off the async threads.
pub async fn offload<T: Send + 'static>(
    size: usize,
    work: impl FnOnce() -> Result<T, tonic::Status> + Send + 'static,
) -> Result<T, tonic::Status> {
    const QUICK: usize = 128 * 1024;
    if size <= QUICK {
        return work();
    }
    tokio::task::spawn_blocking(work).await.map_err(status::internal)?
}
