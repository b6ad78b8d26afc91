//! A process's readiness, its background work, and its end.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::Node;

impl Node {
    /// Turns the process unready, for this reason, or with `None` ready again.
    pub fn set_impediment(&self, reason: Option<String>) {
        self.0
            .impediment
            .send_if_modified(|known| std::mem::replace(known, reason.clone()) != reason);
    }

    /// Fires when the process stops taking calls. Streams without an end should end then.
    pub fn stopping(&self) -> &CancellationToken {
        &self.0.stopping
    }

    /// Fires after the last call, when the process is about to exit.
    pub fn closing(&self) -> &CancellationToken {
        &self.0.closing
    }

    /// Runs `work` in the background, and drops it when the node closes.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let closing = self.0.closing.clone();
        self.0.tasks.spawn(async move {
            // In this order, so that `work` does not take the closing for a failure.
            tokio::select! {
                biased;
                () = closing.cancelled() => {}
                () = work => {}
            }
        });
    }

    /// Runs `work` in the background. It must wind up soon after [`closing`](Self::closing).
    pub fn spawn_to_completion(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(work);
    }

    /// Ends the background work, and waits for it, so that no child process is left behind.
    pub async fn close(&self) {
        const PATIENCE: Duration = Duration::from_secs(5);
        self.0.stopping.cancel();
        self.0.closing.cancel();
        self.0.tasks.close();
        if tokio::time::timeout(PATIENCE, self.0.tasks.wait()).await.is_err() {
            tracing::warn!("background work was still running at exit");
        }
        crate::trace::flush().await;
    }

    pub(crate) fn impediment(&self) -> watch::Receiver<Option<String>> {
        self.0.impediment.subscribe()
    }
}
