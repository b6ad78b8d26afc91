//! What the history costs for each tool call.

use std::time::Instant;

use flotilla_proto::stats::v1::{CallRecord, ReportCallsRequest};

use crate::fleet::{Fleet, Latencies};

const CALLS: usize = 15_000;

pub async fn run() -> anyhow::Result<()> {
    let fleet = Fleet::start(Default::default()).await?;
    let mut random = fastrand::Rng::with_seed(1);
    for tools in [1, 100] {
        let mut latencies = Latencies::default();
        for _ in 0..30 {
            let calls = (0..CALLS).map(|number| CallRecord {
                tool: format!("upstream:tool_{}", number % tools),
                caller: "local".into(),
                outcome: "OK".into(),
                duration_micros: random.u64(100..100_000),
                ..CallRecord::default()
            });
            let batch = ReportCallsRequest { calls: calls.collect(), dropped: 0 };
            let started = Instant::now();
            fleet.stats().report_calls(batch).await?;
            latencies.0.push(started.elapsed());
        }
        println!("a batch of {CALLS} calls to {tools} tools: {latencies}");
    }
    Ok(())
}
