//! Notes a call once: in the audit log, in the history and metrics, and in its trace.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use flotilla_auth::Caller;
use flotilla_proto::stats::v1::CallRecord;
use tonic::Status;

use crate::trace::{Side, Span};
use crate::{Context, Node, status};

/// The target of audit lines, which `log.audit` switches.
pub(crate) const AUDIT: &str = "audit";

/// A name may be anything that a caller has typed.
const MAX_NAME_BYTES: usize = 200;

/// Where a call is noted, besides its trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Noted {
    /// In the audit log and, under its name, in the history.
    AsTool,
    /// The same, but the history must not fill with names that are no tool's.
    AsUnknownTool,
    /// In the audit log alone.
    AsMethod,
    /// Nowhere, because another step of the same call notes it.
    Elsewhere,
}

/// Notes its call when it is dropped: as cancelled, unless an outcome was set.
#[derive(Debug)]
pub struct Record {
    /// It may change while the call runs.
    pub noted: Noted,
    /// By summarizing.
    pub tokens_saved: u64,
    node: Node,
    name: String,
    caller: Arc<Caller>,
    trace_id: Option<String>,
    started: Instant,
    outcome: Option<String>,
    span: Span,
}

impl Node {
    /// Starts to note a call of `name`. Further hops with `context` belong to its span.
    pub fn record(&self, context: &mut Context, name: &str, side: Side, noted: Noted) -> Record {
        let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        Record {
            span: Span::start(context, &name, side),
            noted,
            tokens_saved: 0,
            node: self.clone(),
            name,
            caller: Arc::clone(&context.caller),
            trace_id: context.trace_id().map(str::to_owned),
            started: Instant::now(),
            outcome: None,
        }
    }
}

impl Record {
    /// The outcome of a call that succeeded.
    pub const OK: &str = "OK";

    /// Sets [`OK`](Self::OK), or the reason of a failure.
    pub fn ended(&mut self, outcome: impl Into<String>) {
        self.outcome = Some(outcome.into());
    }

    /// Sets the reason of `status`.
    pub fn failed(&mut self, status: &Status) {
        self.ended(status::reason_of(status));
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let outcome = self.outcome.take().unwrap_or_else(|| "CANCELLED".to_owned());
        self.span.end(&self.caller, &outcome);
        if self.noted == Noted::Elsewhere {
            return;
        }
        let (caller, duration) = (self.caller.name(), self.started.elapsed());
        let duration_ms = duration.as_micros() as f64 / 1000.0;
        tracing::info!(target: AUDIT, caller, tool = self.name, outcome, duration_ms, trace_id = self.trace_id, "call");
        let tool = match self.noted {
            Noted::AsTool => std::mem::take(&mut self.name),
            Noted::AsUnknownTool => "(unknown)".to_owned(),
            Noted::AsMethod | Noted::Elsewhere => return,
        };
        self.node.history().add(CallRecord {
            tool,
            caller: caller.to_owned(),
            outcome,
            duration_micros: duration.as_micros() as u64,
            tokens_saved: self.tokens_saved,
            finished_at_millis: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()
                as u64,
        });
    }
}

/// Notes a request for `path` that was turned away before it became a call.
pub fn audit_refusal(path: &str, outcome: &str, cause: &str) {
    let path = &path[..path.floor_char_boundary(MAX_NAME_BYTES)];
    tracing::info!(target: AUDIT, path, outcome, cause, "refusal");
}
