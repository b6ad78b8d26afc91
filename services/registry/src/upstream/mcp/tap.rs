//! Watches the messages of a transport, in order.
//!
//! rmcp hands notifications to a handler concurrently, so progress could be reordered there,
//! or overtaken by its result.

use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use tokio::sync::mpsc;

use super::signals::{ProgressRoute, Signals};

/// Takes messages that rmcp should treat as though it had read them itself.
pub(super) type Inbox = mpsc::Sender<ServerJsonRpcMessage>;

pub(super) struct Tap<T> {
    transport: T,
    signals: Arc<Signals>,
    inbox: mpsc::Receiver<ServerJsonRpcMessage>,
}

impl<T> Tap<T> {
    pub fn new(transport: T, signals: Arc<Signals>) -> (Self, Inbox) {
        let (sender, inbox) = mpsc::channel(1);
        (Self { transport, signals, inbox }, sender)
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
            self.signals.route(token, route);
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while let Some(message) = tokio::select! {
            message = self.transport.receive() => message,
            Some(message) = self.inbox.recv() => Some(message),
        } {
            match &message {
                JsonRpcMessage::Notification(it) if self.signals.take(&it.notification).await => {}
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
