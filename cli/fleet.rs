//! The only place that knows every service: wires them into a node.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::Context;
use flotilla_adapter::Adapter;
use flotilla_runtime::{Blueprint, Node, Place};
use flotilla_search::Embedder;
use serde::{Deserialize, Serialize};

use crate::settings::Settings;

/// A member of the fleet.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Analyzer,
    Registry,
    Summarizer,
}

impl Service {
    pub const ALL: [Self; 3] = [Self::Analyzer, Self::Registry, Self::Summarizer];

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
            Self::Registry => {
                Ok(flotilla_registry::host(node, &settings.registry, &location, embedder.clone())?)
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
    Ok(Adapter::new(node)?.with_tools_from(&Service::Registry.to_string()))
}

/// A node that hosts every service that the settings switch on.
pub async fn whole(settings: &Settings, exposed: bool) -> anyhow::Result<Node> {
    start(settings, exposed, settings.services.iter().map(|&s| (s, Place::Here)).collect()).await
}

/// A node that hosts the services placed here.
pub async fn start(
    settings: &Settings,
    exposed: bool,
    places: BTreeMap<Service, Place>,
) -> anyhow::Result<Node> {
    let node = Node::new(Blueprint {
        descriptors: flotilla_proto::DESCRIPTORS,
        members: places
            .iter()
            .map(|(service, place)| (service.to_string(), place.clone()))
            .collect(),
        limits: settings.limits.clone(),
        exposed,
    });
    // One model serves every service of the process, and is loaded on first use.
    let embedder = Embedder::new(settings.search.clone());
    for (service, place) in places {
        if matches!(place, Place::Here) {
            service.host(&node, settings, &embedder).await?;
        }
    }
    Ok(node)
}
