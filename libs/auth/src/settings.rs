//! The `[auth]` settings.

use std::path::PathBuf;

use flotilla_outbound::Secret;
use reqwest::Url;
use serde::{Deserialize, Serialize};

const SHORTEST_FLEET_SECRET: usize = 32;

/// The `[auth]` settings.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    /// Key hashes and rights. Setting it switches authentication on.
    pub policy_file: Option<PathBuf>,
    /// Shared by the processes of one fleet, so that they can vouch for callers.
    pub fleet_secret: Option<Secret>,
    /// Whose JWTs are accepted.
    pub jwt: Option<JwtSettings>,
    /// The MCP endpoint's URL as clients see it, for OAuth's metadata.
    pub resource: Option<String>,
    /// Lets a process without authentication listen beyond loopback.
    pub allow_unauthenticated: bool,
}

/// The `[auth.jwt]` settings.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct JwtSettings {
    /// Exactly as in a token's `iss`.
    pub issuer: String,
    /// Must be among a token's `aud`.
    pub audience: String,
    /// By default it is found in the issuer's metadata.
    #[serde(default)]
    pub jwks_url: Option<String>,
}

impl Settings {
    /// Everything that is wrong with these settings.
    pub fn problems(&self) -> Vec<String> {
        let is_no_url = |text: &String| {
            !text.parse().is_ok_and(|url: Url| matches!(url.scheme(), "http" | "https"))
        };
        let jwt = self.jwt.as_ref();
        let secret = self.fleet_secret.as_ref().map(Secret::expose);
        let problems = [
            (jwt.is_some() && self.policy_file.is_none(), "auth.jwt needs auth.policy_file".into()),
            (jwt.is_some_and(|jwt| jwt.audience.is_empty()), "auth.jwt.audience is empty".into()),
            (
                jwt.is_some_and(|jwt| is_no_url(jwt.jwks_url.as_ref().unwrap_or(&jwt.issuer))),
                "auth.jwt.jwks_url, or else auth.jwt.issuer, must be an http(s) URL".into(),
            ),
            (self.resource.iter().any(is_no_url), "auth.resource must be an http(s) URL".into()),
            (
                secret.is_some_and(|secret| secret.len() < SHORTEST_FLEET_SECRET),
                format!("auth.fleet_secret must have at least {SHORTEST_FLEET_SECRET} characters"),
            ),
        ];
        problems.into_iter().filter_map(|(applies, problem)| applies.then_some(problem)).collect()
    }
}
