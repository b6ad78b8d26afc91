//! A fleet of real processes.

use super::{Home, Http, MODERN, Process, Topology};

pub const SERVICES: &[&str] = &["analyzer", "fabric", "memory", "registry", "stats", "summarizer"];

pub struct Fleet {
    pub adapter: Process,
    /// `None` when it shares the adapter's process.
    pub services: Option<Process>,
    pub home: Home,
}

impl Fleet {
    pub async fn start(topology: Topology, settings: &str) -> Self {
        Self::in_home(topology, Home::new(settings)).await
    }

    pub async fn in_home(topology: Topology, home: Home) -> Self {
        if topology == Topology::OneProcess {
            let adapter = Process::start(&mut home.flotilla(&["up"])).await;
            return Self { adapter, services: None, home };
        }
        let services = Process::start(home.flotilla(&["serve"]).args(SERVICES)).await;
        let mut adapter = home.flotilla(&["serve", "adapter"]);
        for service in SERVICES {
            let variable = format!("FLOTILLA_ENDPOINTS__{}", service.to_uppercase());
            adapter.env(variable, format!("http://{}", services.grpc));
        }
        Self { adapter: Process::start(&mut adapter).await, services: Some(services), home }
    }

    /// The process that hosts the services.
    pub fn host(&self) -> &Process {
        self.services.as_ref().unwrap_or(&self.adapter)
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.adapter.http)
    }

    pub fn mcp(&self) -> Http {
        Http::new(self.url(), MODERN)
    }
}
