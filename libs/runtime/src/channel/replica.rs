//! One address of a member, and what it last said of its health.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tonic::transport::Channel;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::connector::CONNECT_TIMEOUT;

const PAUSE_BEFORE_WATCHING_AGAIN: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Health {
    /// Or not known to be anything else.
    Serving,
    /// It answers, but is stopping or lacks its database.
    Unready,
    /// For this cause.
    Down(String),
}

#[derive(Debug)]
pub(super) struct Replica {
    pub address: SocketAddr,
    pub transport: Channel,
    health: ArcSwap<Health>,
    doubted: Notify,
}

impl Replica {
    pub fn new(address: SocketAddr, transport: Channel) -> Arc<Self> {
        Arc::new(Self {
            address,
            transport,
            health: ArcSwap::from_pointee(Health::Serving),
            doubted: Notify::new(),
        })
    }

    pub fn health(&self) -> impl std::ops::Deref<Target = Arc<Health>> {
        self.health.load()
    }

    /// For a call that has failed. The connection may live, and then its watch has no news, so
    /// a new one is started.
    pub fn doubt(&self, error: &(dyn Error + 'static)) {
        self.mark_down(error);
        self.doubted.notify_one();
    }

    fn mark_down(&self, error: &(dyn Error + 'static)) {
        self.health.store(Arc::new(Health::Down(root_cause(error))));
    }

    /// Asks it now, and says whether it answered.
    pub async fn check(&self) -> bool {
        let mut client = HealthClient::new(self.transport.clone());
        match timeout(CONNECT_TIMEOUT, client.check(HealthCheckRequest::default())).await {
            Ok(Ok(answer)) => self.note(answer.get_ref().status()),
            // Only a failure of the transport has a source.
            Ok(Err(status)) if status.source().is_none() => self.note(ServingStatus::NotServing),
            Ok(Err(status)) => self.doubt(&status),
            Err(_) => self.doubt(&std::io::Error::other("it does not answer")),
        }
        !matches!(**self.health(), Health::Down(_))
    }

    /// Follows its health for ever. The open stream also keeps pings going, which find a
    /// frozen peer before a call does.
    pub async fn watch(&self) {
        let mut client = HealthClient::new(self.transport.clone());
        loop {
            let watching = async {
                let mut changes = client.watch(HealthCheckRequest::default()).await?.into_inner();
                while let Some(change) = changes.message().await? {
                    self.note(change.status());
                }
                Ok::<_, tonic::Status>(())
            };
            let ended = tokio::select! {
                ended = watching => ended,
                () = self.doubted.notified() => continue,
            };
            match ended {
                Err(status) if status.source().is_some() => self.mark_down(&status),
                _ => self.note(ServingStatus::NotServing),
            }
            sleep(PAUSE_BEFORE_WATCHING_AGAIN).await;
        }
    }

    fn note(&self, status: ServingStatus) {
        let health =
            if status == ServingStatus::Serving { Health::Serving } else { Health::Unready };
        self.health.store(Arc::new(health));
    }
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

pub(super) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}
