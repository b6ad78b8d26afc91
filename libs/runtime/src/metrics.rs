//! What `/metrics` shows. Labels are bounded: hosted methods, and so many tools.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use flotilla_proto::stats::v1::CallRecord;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use tonic::Code;

type Labels = Vec<(&'static str, String)>;

/// Past this many series, further tools share one.
const MAX_TOOL_SERIES: usize = 1000;

#[derive(Debug)]
pub(crate) struct Metrics {
    registry: Registry,
    calls: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    in_flight: Gauge,
    tasks: Gauge,
    tool_calls: Family<Labels, Counter>,
    tool_series: AtomicUsize,
    dropped_records: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 10));
        let calls = Family::default();
        let durations = Family::new_with_constructor(buckets);
        let in_flight = Gauge::default();

        let mut registry = Registry::with_prefix("flotilla");
        registry.register("grpc_calls", "Finished calls, by method and status", calls.clone());
        registry.register_with_unit(
            "grpc_call_duration",
            "Time from a call's start to the end of its stream",
            Unit::Seconds,
            durations.clone(),
        );
        registry.register(
            "calls_in_flight",
            "Calls that count against the limit",
            in_flight.clone(),
        );
        let tasks = Gauge::default();
        registry.register("tasks", "Asynchronous tasks that are alive", tasks.clone());
        let (tool_calls, dropped_records) = (Family::default(), Counter::default());
        registry.register(
            "tool_calls",
            "Finished tool calls, by tool and outcome",
            tool_calls.clone(),
        );
        registry.register(
            "history_dropped_calls",
            "Calls that never reached stats",
            dropped_records.clone(),
        );
        Self {
            registry,
            calls,
            durations,
            in_flight,
            tasks,
            tool_calls,
            tool_series: 0.into(),
            dropped_records,
        }
    }

    pub fn count_tool_calls(&self, calls: &[CallRecord]) {
        let mut counts = HashMap::<_, u64>::new();
        for call in calls {
            *counts.entry((&call.tool, &call.outcome)).or_default() += 1;
        }
        for ((tool, outcome), count) in counts {
            let labels = |tool: &str, outcome: &str| {
                vec![("tool", inert(tool)), ("outcome", inert(outcome))]
            };
            let mut series = labels(tool, outcome);
            let is_new = self.tool_calls.get(&series).is_none();
            if is_new && self.tool_series.fetch_add(1, Relaxed) >= MAX_TOOL_SERIES {
                series = labels(
                    "(other)",
                    if outcome == crate::Record::OK { outcome } else { "FAILED" },
                );
            }
            self.tool_calls.get_or_create(&series).inc_by(count);
        }
    }

    pub fn count_dropped_records(&self, count: u64) {
        self.dropped_records.inc_by(count);
    }

    pub fn for_method(&self, method: &str) -> Arc<MethodMetrics> {
        let labels = vec![("method", method.to_owned())];
        Arc::new(MethodMetrics {
            duration: self.durations.get_or_create_owned(&labels),
            successes: self.calls.get_or_create_owned(&with_code(&labels, Code::Ok)),
            calls: self.calls.clone(),
            labels,
        })
    }

    pub fn render(&self, calls_in_flight: usize) -> String {
        self.in_flight.set(calls_in_flight as i64);
        self.tasks.set(tokio::runtime::Handle::current().metrics().num_alive_tasks() as i64);
        let mut page = String::new();
        text::encode(&mut page, &self.registry).expect("writing to a string cannot fail");
        page
    }
}

/// One method's series, looked up once so that a successful call hashes nothing.
#[derive(Debug)]
pub(crate) struct MethodMetrics {
    labels: Labels,
    duration: Histogram,
    successes: Counter,
    calls: Family<Labels, Counter>,
}

impl MethodMetrics {
    pub fn start(self: &Arc<Self>) -> Measurement {
        Measurement { metrics: Arc::clone(self), started: Instant::now(), code: Code::Cancelled }
    }
}

/// Records a call when it is dropped: as cancelled, unless `code` was set.
#[derive(Debug)]
pub(crate) struct Measurement {
    metrics: Arc<MethodMetrics>,
    started: Instant,
    pub code: Code,
}

impl Drop for Measurement {
    fn drop(&mut self) {
        let MethodMetrics { labels, duration, successes, calls } = &*self.metrics;
        duration.observe(self.started.elapsed().as_secs_f64());
        match self.code {
            Code::Ok => successes.inc(),
            code => calls.get_or_create(&with_code(labels, code)).inc(),
        };
    }
}

/// Upstreams choose their tools' names, and may put what ends a label in them.
fn inert(label: &str) -> String {
    label.replace(|character: char| matches!(character, '"' | '\\') || character.is_control(), "_")
}

fn with_code(labels: &Labels, code: Code) -> Labels {
    [labels.as_slice(), &[("code", format!("{code:?}"))]].concat()
}
