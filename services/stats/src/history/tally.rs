//! Sums up a batch of calls, so that storing it costs the same however many there are.

use std::collections::{BTreeMap, HashMap};

use flotilla_proto::stats::v1::CallRecord;
use flotilla_runtime::status::UNKNOWN_TOOL;

use super::MINUTE;
use super::histogram::Histogram;

/// Callers can make up any number of names, so those of no tool share a row.
const NO_TOOL: &str = "(unknown)";
const MAX_NAME_BYTES: usize = 256;

#[derive(Debug, Default)]
pub struct Tally {
    pub errors: i64,
    pub tokens_saved: i64,
    pub durations: Histogram,
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.errors += other.errors;
        self.tokens_saved += other.tokens_saved;
        self.durations.merge(&other.durations);
    }
}

/// An interval's length and start, and a tool.
pub type Key = (i64, i64, String);

/// The tallies of `calls` in intervals of each of `steps`, which are whole minutes.
pub fn tallies(calls: &[CallRecord], steps: &[i64], now: i64) -> BTreeMap<Key, Tally> {
    let mut by_minute = HashMap::<_, Tally>::new();
    for call in calls {
        let tool = if call.outcome == UNKNOWN_TOOL { NO_TOOL } else { &call.tool };
        // Another machine's clock may be ahead.
        let finished = match call.finished_at_millis {
            0 => now,
            millis => now.min((millis / 1000) as i64),
        };
        let tally = by_minute.entry((finished - finished % MINUTE, tool)).or_default();
        tally.errors += i64::from(call.outcome != "OK");
        tally.tokens_saved += bounded(call.tokens_saved);
        tally.durations.record(call.duration_micros);
    }

    let mut tallies = BTreeMap::<_, Tally>::new();
    for ((minute, tool), tally) in by_minute {
        let tool = tool[..tool.floor_char_boundary(MAX_NAME_BYTES)].replace('\0', "\u{fffd}");
        for &step in steps {
            tallies.entry((step, minute - minute % step, tool.clone())).or_default().merge(&tally);
        }
    }
    tallies
}

/// No honest count is this large, and no sum of such counts overflows.
pub fn bounded(count: u64) -> i64 {
    u32::try_from(count).unwrap_or(u32::MAX).into()
}
