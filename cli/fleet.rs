//! The only place that knows every service: wires them into a node.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use flotilla_adapter::Adapter;
use flotilla_auth::Guard;
use flotilla_outbound::Secret;
use flotilla_runtime::tls::Tls;
use flotilla_runtime::{Blueprint, Node, Place, Security};
use flotilla_search::Embedder;
use serde::{Deserialize, Serialize};

use crate::settings::Settings;

/// A member of the fleet.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Analyzer,
    Fabric,
    Memory,
    Registry,
    Stats,
    Summarizer,
}

impl Service {
    pub const ALL: [Self; 6] =
        [Self::Analyzer, Self::Fabric, Self::Memory, Self::Registry, Self::Stats, Self::Summarizer];

    fn has_tables(self) -> bool {
        matches!(self, Self::Memory | Self::Registry | Self::Stats | Self::Summarizer)
    }

    async fn host(
        self,
        node: &Node,
        settings: &Settings,
        embedder: &Embedder,
    ) -> anyhow::Result<()> {
        let location = settings.location();
        match self {
            Self::Analyzer => {
                flotilla_analyzer::host(node, &settings.analyzer).context("analyzer.roots")
            }
            Self::Fabric => Ok(flotilla_fabric::host(node, &settings.fabric)?),
            Self::Memory => {
                flotilla_memory::host(node, &settings.memory, &location, embedder.clone());
                Ok(())
            }
            Self::Registry => {
                Ok(flotilla_registry::host(node, &settings.registry, &location, embedder.clone())?)
            }
            Self::Stats => {
                flotilla_stats::host(node, &settings.stats, &location);
                Ok(())
            }
            Self::Summarizer => {
                Ok(flotilla_summarizer::host(node, &settings.summarizer, &location)?)
            }
        }
    }
}

/// The name in settings, and in the service's proto package.
impl fmt::Display for Service {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Something that a process can run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Adapter,
    Service(Service),
}

impl FromStr for Role {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let service = Service::ALL.into_iter().find(|service| service.to_string() == name);
        service.map(Self::Service).or((name == "adapter").then_some(Self::Adapter)).ok_or_else(
            || format!("expected adapter, {}", Service::ALL.map(|s| s.to_string()).join(", ")),
        )
    }
}

/// The MCP server in front of `node`.
pub fn adapter(node: &Node) -> anyhow::Result<Adapter> {
    let adapter = Adapter::new(node)?.with_tools_from(&Service::Registry.to_string());
    Ok(adapter.with_prompts_from(&Service::Fabric.to_string()))
}

/// Every service that the settings switch on, in this process.
pub fn all_here(settings: &Settings) -> BTreeMap<Service, Place> {
    settings.services.iter().map(|&service| (service, Place::Here)).collect()
}

/// A node for a process that opens no port, and so authenticates nobody.
pub async fn unlisted(
    settings: &Settings,
    token: Option<Secret>,
    places: BTreeMap<Service, Place>,
) -> anyhow::Result<Node> {
    start(settings, false, Security { guard: None, token, tls: Tls::load(&settings.tls)? }, places)
        .await
}

/// A node for a process that listens.
pub async fn listening(
    settings: &Settings,
    places: BTreeMap<Service, Place>,
) -> anyhow::Result<Node> {
    let guard = Guard::new(&settings.auth).context("cannot use auth.policy_file")?.map(Arc::new);
    ensure!(
        guard.is_some() || !settings.is_exposed() || settings.auth.allow_unauthenticated,
        "refusing to listen beyond loopback without authentication: set auth.policy_file, or \
         auth.allow_unauthenticated = true to let whoever reaches this process call every tool"
    );
    let is_whole = places.values().all(|place| matches!(place, Place::Here));
    ensure!(
        guard.is_none() || is_whole || settings.auth.fleet_secret.is_some(),
        "with authentication, the processes of a fleet need one auth.fleet_secret"
    );
    let has_tables =
        places.iter().any(|(it, place)| it.has_tables() && matches!(place, Place::Here));
    let security = Security { guard, token: None, tls: Tls::load(&settings.tls)? };
    let node = start(settings, settings.is_exposed(), security, places).await?;
    if has_tables {
        flotilla_database::tie_readiness(&node, &settings.location());
    }
    Ok(node)
}

/// A node that hosts the services placed here.
async fn start(
    settings: &Settings,
    exposed: bool,
    security: Security,
    places: BTreeMap<Service, Place>,
) -> anyhow::Result<Node> {
    let members = places.iter().map(|(service, place)| (service.to_string(), place.clone()));
    let blueprint = Blueprint {
        descriptors: flotilla_proto::DESCRIPTORS,
        members: members.collect(),
        limits: settings.limits.clone(),
        exposed,
    };
    let node = Node::secured(blueprint, security);
    // One model serves every service of the process, and is loaded on first use.
    let embedder = Embedder::new(settings.search.clone());
    for (service, place) in places {
        if matches!(place, Place::Here) {
            service.host(&node, settings, &embedder).await?;
        }
    }
    Ok(node)
}
