//! What a server says besides its answers, whichever stream it comes on.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};

use flotilla_runtime::progress::{self, Progress};
use rmcp::model::{ProgressNotificationParam, ProgressToken, ServerNotification};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// Where a call's progress goes, for as long as the call lasts.
#[derive(Clone)]
pub(super) struct ProgressRoute(pub Weak<progress::Sender>);

#[derive(Default)]
pub(super) struct Signals {
    pub tools_changed: Notify,
    pub ended: CancellationToken,
    routes: Mutex<Routes>,
}

#[derive(Default)]
struct Routes {
    by_token: HashMap<ProgressToken, ProgressRoute>,
    /// Ended calls are swept out when the routes have doubled.
    sweep_at: usize,
}

impl Signals {
    pub fn route(&self, token: ProgressToken, route: ProgressRoute) {
        let Routes { by_token, sweep_at } = &mut *self.routes();
        if by_token.len() >= *sweep_at {
            by_token.retain(|_, route| route.0.strong_count() > 0);
            *sweep_at = 2 * by_token.len() + 16;
        }
        by_token.insert(token, route);
    }

    /// Acts on `notification`, if it is one that concerns the registry.
    pub async fn take(&self, notification: &ServerNotification) -> bool {
        match notification {
            ServerNotification::ProgressNotification(report) => {
                self.relay(&report.params);
                // A burst must not fill the queue before its reader has had a turn.
                tokio::task::yield_now().await;
            }
            ServerNotification::ToolListChangedNotification(_) => self.tools_changed.notify_one(),
            _ => return false,
        }
        true
    }

    fn relay(&self, report: &ProgressNotificationParam) {
        let route = self.routes().by_token.get(&report.progress_token).cloned();
        if let Some(queue) = route.and_then(|route| route.0.upgrade()) {
            let (progress, total) = (report.progress, report.total);
            queue.send(Progress {
                progress,
                total,
                message: report.message.clone(),
                is_chunk: false,
            });
        }
    }

    fn routes(&self) -> MutexGuard<'_, Routes> {
        self.routes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
