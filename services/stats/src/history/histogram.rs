//! Durations in buckets that widen geometrically, so that histograms add up without loss.

use std::collections::BTreeMap;

/// Each bucket ends this many times later than it starts, so its middle is off by 2% at most.
/// Stored histograms depend on it.
const GROWTH: f64 = 1.04;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram(BTreeMap<u16, u64>);

impl Histogram {
    pub fn record(&mut self, micros: u64) {
        let bucket = (micros.max(1) as f64).log(GROWTH).round() as u16;
        *self.0.entry(bucket).or_default() += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        for (bucket, count) in &other.0 {
            *self.0.entry(*bucket).or_default() += count;
        }
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// The microseconds that `share` of the durations do not exceed. Zero if there are none.
    pub fn quantile(&self, share: f64) -> f64 {
        let rank = (share * self.count() as f64).ceil() as u64;
        let mut seen = 0;
        let reached = self.0.iter().find(|(_, count)| {
            seen += *count;
            seen >= rank
        });
        reached.map_or(0.0, |(bucket, _)| GROWTH.powi((*bucket).into()))
    }

    /// Eight bytes for each bucket in use: its number in the low 16 bits, and its count above.
    pub fn to_bytes(&self) -> Vec<u8> {
        let packed = self.0.iter().map(|(bucket, count)| count << 16 | u64::from(*bucket));
        packed.flat_map(u64::to_le_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let packed = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        Self(packed.map(|packed| (packed as u16, packed >> 16)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(durations: impl IntoIterator<Item = u64>) -> Histogram {
        let mut histogram = Histogram::default();
        durations.into_iter().for_each(|micros| histogram.record(micros));
        histogram
    }

    #[test]
    fn quantiles_are_within_two_percent_at_every_scale() {
        for unit in [1, 37, 1000, 3_000_000] {
            let histogram = of((1..=100).map(|n| n * unit));
            for percent in [1, 50, 95, 100] {
                let ratio = histogram.quantile(percent as f64 / 100.0) / (percent * unit) as f64;
                assert!((ratio - 1.0).abs() < 0.02, "p{percent} of {unit}: {ratio}");
            }
        }
    }

    #[test]
    fn stored_parts_add_up_to_the_whole() {
        let mut sum = Histogram::from_bytes(&of([0, 5, u64::MAX]).to_bytes());
        sum.merge(&of([5, 900]));
        assert_eq!(sum, of([0, 5, 5, 900, u64::MAX]));
    }
}
