//! Watches the messages of a transport, in order.
//!
//! rmcp hands notifications to a handler concurrently, so progress could be reordered there,
//! or overtaken by its result.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use flotilla_runtime::progress::{self, Progress};
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ProgressToken,
    ServerJsonRpcMessage, ServerNotification,
};
use rmcp::transport::Transport;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// An extension of a request: where its progress goes, for as long as the call lasts.
#[derive(Clone)]
pub(super) struct ProgressRoute(pub Weak<progress::Sender>);

#[derive(Default)]
pub(super) struct Signals {
    pub tools_changed: Notify,
    pub ended: CancellationToken,
}

pub(super) struct Tap<T> {
    transport: T,
    signals: Arc<Signals>,
    routes: HashMap<ProgressToken, ProgressRoute>,
    /// Ended calls are swept out when the routes have doubled, so no call takes a lock.
    sweep_at: usize,
}

impl<T> Tap<T> {
    pub fn new(transport: T) -> (Self, Arc<Signals>) {
        let signals = Arc::<Signals>::default();
        let routes = HashMap::new();
        (Self { transport, signals: Arc::clone(&signals), routes, sweep_at: 0 }, signals)
    }

    fn add_route(&mut self, token: ProgressToken, route: ProgressRoute) {
        if self.routes.len() >= self.sweep_at {
            self.routes.retain(|_, route| route.0.strong_count() > 0);
            self.sweep_at = 2 * self.routes.len() + 16;
        }
        self.routes.insert(token, route);
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &mut message
            && let Some(route) = sent.request.extensions_mut().remove::<ProgressRoute>()
            && let Some(token) = sent.request.get_meta().get_progress_token()
        {
            self.add_route(token, route);
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while let Some(message) = self.transport.receive().await {
            let JsonRpcMessage::Notification(received) = &message else { return Some(message) };
            match &received.notification {
                ServerNotification::ProgressNotification(report) => {
                    let report = &report.params;
                    let route = self.routes.get(&report.progress_token);
                    if let Some(queue) = route.and_then(|route| route.0.upgrade()) {
                        let (progress, total) = (report.progress, report.total);
                        queue.send(Progress {
                            progress,
                            total,
                            message: report.message.clone(),
                            is_chunk: false,
                        });
                    }
                    // A burst must not fill the queue before its reader has had a turn.
                    tokio::task::yield_now().await;
                }
                ServerNotification::ToolListChangedNotification(_) => {
                    self.signals.tools_changed.notify_one();
                }
                _ => return Some(message),
            }
        }
        self.signals.ended.cancel();
        None
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.signals.ended.cancel();
        self.transport.close().await
    }
}
