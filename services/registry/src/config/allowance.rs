//! What an upstream may reach. Those from files are the operator's own, and may reach anything;
//! those added at run time get what the operator offers.

use std::path::{Path, PathBuf};

use super::{Kind, Secrets, Settings, UpstreamSettings, parse_url};

/// A list that is `None` allows everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowance {
    origins: Option<Vec<String>>,
    secrets: Option<Vec<String>>,
    roots: Option<Vec<PathBuf>>,
    is_for_run_time: bool,
}

impl Allowance {
    /// An unset list allows everything on loopback, and nothing beyond it.
    pub fn at_run_time(settings: &Settings, exposed: bool) -> Self {
        Self {
            origins: settings.allowed_origins.clone().or(exposed.then(Vec::new)),
            secrets: settings.allowed_secrets.clone().or(exposed.then(Vec::new)),
            roots: settings.allowed_roots.clone().or(exposed.then(Vec::new)),
            is_for_run_time: true,
        }
    }

    /// `settings` with its variables expanded, unless it reaches for more than it may.
    pub fn reveal(
        &self,
        settings: &UpstreamSettings,
    ) -> Result<(UpstreamSettings, Secrets), String> {
        if self.is_for_run_time && settings.target().0 == Kind::Command {
            return Err("only the settings file can name a command".into());
        }
        let (revealed, secrets) = Secrets::reveal(settings, |name: &str| self.variable(name))?;
        let checked = self.check_origins(&revealed);
        checked
            .and_then(|()| revealed.paths().try_for_each(|path| self.check_path(&path)))
            .map_err(|problem| secrets.redact(&problem))?;
        Ok((revealed, secrets))
    }

    fn variable(&self, name: &str) -> Result<Option<String>, String> {
        match &self.secrets {
            Some(offered) if !offered.iter().any(|offered| offered == name) => {
                Err(format!("the variable {name} is not in registry.allowed_secrets"))
            }
            _ => Ok(std::env::var(name).ok()),
        }
    }

    fn check_origins(&self, settings: &UpstreamSettings) -> Result<(), String> {
        let origins = self.origins.as_ref().filter(|all| !all.iter().any(|origin| origin == "*"));
        let Some(origins) = origins else { return Ok(()) };
        if settings.openapi.is_some() && settings.base_url.is_none() {
            return Err("set base_url, to be checked against registry.allowed_origins".into());
        }
        settings.addresses().try_for_each(|address| {
            let origin = parse_url(&address).map_err(|p| format!("an address {p}"))?.origin();
            if origins.iter().filter_map(|o| parse_url(o).ok()).any(|url| url.origin() == origin) {
                return Ok(());
            }
            Err("its address is not in registry.allowed_origins".into())
        })
    }

    fn check_path(&self, path: &Path) -> Result<(), String> {
        let Some(roots) = &self.roots else { return Ok(()) };
        let mut roots = roots.iter().filter_map(|root| root.canonicalize().ok());
        match path.canonicalize() {
            Ok(real) if roots.any(|root| real.starts_with(root)) => Ok(()),
            _ => Err(format!("{} is not a file in registry.allowed_roots", path.display())),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refusal(offer: Value, exposed: bool, upstream: Value) -> Option<String> {
        let allowance = Allowance::at_run_time(&serde_json::from_value(offer).unwrap(), exposed);
        allowance.reveal(&serde_json::from_value(upstream).unwrap()).err()
    }

    #[test]
    fn beyond_loopback_only_what_is_offered_is_allowed() {
        let upstream = json!({"url": "https://a.example/mcp", "headers": {"k": "${PATH}"}});
        assert_eq!(refusal(json!({}), false, upstream.clone()), None);
        assert!(refusal(json!({}), true, upstream.clone()).unwrap().contains("allowed_secrets"));

        let offer = |origin| json!({"allowed_secrets": ["PATH"], "allowed_origins": [origin]});
        assert_eq!(refusal(offer("https://a.example:443"), true, upstream.clone()), None);
        assert!(
            refusal(offer("https://a.example:444"), true, upstream).unwrap().contains("origins")
        );
    }

    #[test]
    fn a_path_cannot_leave_its_root() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root");
        std::fs::create_dir(&root).unwrap();
        let refused = |name| {
            std::fs::write(root.join(name), "").unwrap();
            let upstream = json!({"grpc": "127.0.0.1:1", "protos": [root.join(name)]});
            refusal(json!({"allowed_roots": [root]}), false, upstream).is_some()
        };
        assert_eq!([refused("a.proto"), refused("../b.proto")], [false, true]);
    }

    #[test]
    fn a_stored_command_is_never_run() {
        assert!(refusal(json!({}), false, json!({"command": "true"})).is_some());
    }
}
