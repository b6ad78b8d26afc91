//! Spreads out a burst of chunks.
//!
//! The adapter never makes work wait: once 128 reports are unread, it keeps only the newest.
//! A burst would overrun that before even the fastest client had a chance to read.

use std::time::Duration;

use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_millis(1);
/// This far ahead of the interval, chunks still pass at once: a quarter of the adapter's queue.
const LEAD: Duration = INTERVAL.saturating_mul(32);
/// A flood must not use up the call's deadline.
const MAX_DELAY: Duration = Duration::from_secs(10);

pub struct Pace {
    due: Instant,
    delay: Duration,
}

impl Pace {
    pub fn new() -> Self {
        Self { due: Instant::now(), delay: Duration::ZERO }
    }

    /// Returns when the next chunk may go.
    pub async fn wait(&mut self) {
        let now = Instant::now();
        self.due = self.due.max(now) + INTERVAL;
        if self.due > now + LEAD && self.delay < MAX_DELAY {
            tokio::time::sleep_until(self.due - LEAD).await;
            self.delay += now.elapsed();
        }
    }
}
