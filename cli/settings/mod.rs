//! Every setting. Each crate owns its table; this gathers them.

mod sources;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use etcetera::base_strategy::choose_native_strategy;
use flotilla_runtime::{Endpoint, Limits, Shutdown, logging};
use serde::{Deserialize, Serialize};

use self::sources::Sources;
use crate::arguments::{ServerFlags, SettingsFlags};
use crate::fleet::Service;

#[derive(Debug, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    pub listen: SocketAddr,
    pub grpc_listen: SocketAddr,
    pub data_dir: Option<PathBuf>,
    pub services: BTreeSet<Service>,
    pub endpoints: BTreeMap<Service, Endpoint>,
    pub limits: Limits,
    pub log: logging::Settings,
    pub shutdown: Shutdown,
    pub adapter: flotilla_adapter::Settings,
    pub analyzer: flotilla_analyzer::Settings,
}

/// The settings outside any table. Only these are read from variables without `__`.
const TOP_LEVEL_KEYS: [&str; 4] = ["listen", "grpc_listen", "data_dir", "services"];

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7410).into(),
            grpc_listen: (Ipv4Addr::LOCALHOST, 7411).into(),
            data_dir: choose_native_strategy().ok().map(|user| user.data_dir().join("flotilla")),
            services: Service::ALL.into(),
            endpoints: BTreeMap::new(),
            limits: Limits::default(),
            log: logging::Settings::default(),
            shutdown: Shutdown::default(),
            adapter: flotilla_adapter::Settings::default(),
            analyzer: flotilla_analyzer::Settings::default(),
        }
    }
}

impl Settings {
    /// Defaults, then the file, the environment and the flags.
    pub fn load(flags: &SettingsFlags) -> anyhow::Result<Self> {
        let default_file = || {
            let folder = choose_native_strategy().ok()?.config_dir();
            Some(folder.join("flotilla").join("flotilla.toml")).filter(|file| file.exists())
        };
        let file = flags.config.clone().or_else(default_file);
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let mut settings = Sources::read(file.as_deref(), variables)?.settings()?;
        settings.data_dir = flags.data_dir.clone().or(settings.data_dir);
        Ok(settings)
    }

    pub fn load_for_server(flags: &ServerFlags) -> anyhow::Result<Self> {
        let mut settings = Self::load(&flags.settings)?;
        settings.listen = flags.listen.unwrap_or(settings.listen);
        settings.grpc_listen = flags.grpc_listen.unwrap_or(settings.grpc_listen);
        Ok(settings)
    }

    /// Whether either listener can be reached from another machine.
    pub fn is_exposed(&self) -> bool {
        [self.listen, self.grpc_listen].iter().any(|at| !at.ip().to_canonical().is_loopback())
    }

    /// A desktop client starts Flotilla in any folder, so paths start at the file's.
    fn resolve_paths(&mut self, folder: &Path) {
        for path in self.analyzer.roots.iter_mut().flatten().chain(&mut self.data_dir) {
            *path = folder.join(&path);
        }
    }

    /// What is wrong with values that have the right type.
    fn problems(&self) -> Vec<String> {
        self.limits.problems()
    }
}
