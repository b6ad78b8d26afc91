//! The `[registry]` settings.

mod allowance;
mod import;
mod secrets;
mod upstream;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::allowance::Allowance;
pub use self::import::ImportError;
pub(crate) use self::import::{Skipped, import};
pub(crate) use self::secrets::Secrets;
pub use self::upstream::{ClientCredentials, UpstreamSettings};
pub(crate) use self::upstream::{Kind, parse_url};

/// The `[registry]` settings.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    /// The servers whose tools are in the catalogue, by name.
    pub upstreams: BTreeMap<String, UpstreamSettings>,
    /// MCP clients' files, whose servers are upstreams too.
    pub mcp_configs: Vec<PathBuf>,
    /// How often an upstream is asked for its tools.
    #[serde(with = "humantime_serde")]
    pub poll_interval: Duration,
    /// The origins that an upstream added at run time may have.
    pub allowed_origins: Option<Vec<String>>,
    /// The variables that it may read.
    pub allowed_secrets: Option<Vec<String>>,
    /// The folders that it may read.
    pub allowed_roots: Option<Vec<PathBuf>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            upstreams: BTreeMap::new(),
            mcp_configs: Vec::new(),
            poll_interval: Duration::from_secs(15),
            allowed_origins: None,
            allowed_secrets: None,
            allowed_roots: None,
        }
    }
}

impl Settings {
    /// Everything that is wrong with these settings.
    pub fn problems(&self) -> Vec<String> {
        let upstreams = self.upstreams.iter().filter_map(|(name, upstream)| {
            Some(format!("registry.upstreams.{name}: {}", upstream.check(name).err()?))
        });
        let origins = self.allowed_origins.iter().flatten().filter_map(|origin| {
            let problem = parse_url(origin).err().filter(|_| origin != "*")?;
            Some(format!("registry.allowed_origins: an origin {problem}"))
        });
        let interval = self.poll_interval.is_zero();
        let interval = interval.then(|| "registry.poll_interval must be more than zero".to_owned());
        upstreams.chain(origins).chain(interval).collect()
    }

    /// Makes relative paths start at `folder`.
    pub fn resolve_paths(&mut self, folder: &Path) {
        for path in self.mcp_configs.iter_mut().chain(self.allowed_roots.iter_mut().flatten()) {
            *path = folder.join(&path);
        }
        for upstream in self.upstreams.values_mut() {
            upstream.folder = folder.to_owned();
        }
    }
}
