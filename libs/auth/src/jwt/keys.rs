//! The issuer's published keys, fetched when they are needed.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use flotilla_outbound::{describe, http_client, read_body};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::Jwk;
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{JwtSettings, Refusal};

/// How long a key that the issuer has withdrawn may still be trusted, while the issuer is up.
const MAX_AGE: Duration = Duration::from_secs(300);
/// Tokens with made-up key ids cannot cause fetches more often.
const LEAST_TIME_BETWEEN_FETCHES: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct KeySet {
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched: Instant,
}

impl KeySet {
    pub fn candidates(&self, id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        let matching =
            self.keys.iter().filter(move |(known, _)| id.is_none() || known.as_deref() == id);
        matching.map(|(_, key)| key)
    }
}

#[derive(Debug)]
pub(super) struct KeySource {
    settings: JwtSettings,
    set: ArcSwapOption<KeySet>,
    last_attempt: Mutex<Option<Instant>>,
}

impl KeySource {
    pub fn new(settings: JwtSettings) -> Self {
        Self { settings, set: ArcSwapOption::empty(), last_attempt: Mutex::default() }
    }

    /// One caller renews keys that are old. The others go on with them.
    pub async fn current(&self) -> Result<Arc<KeySet>, Refusal> {
        match self.set.load_full() {
            Some(set) if set.fetched.elapsed() < MAX_AGE => Ok(set),
            Some(set) if self.last_attempt.try_lock().is_err() => Ok(set),
            _ => self.fresh().await,
        }
    }

    /// If the issuer is down, these are the last that it gave.
    pub async fn fresh(&self) -> Result<Arc<KeySet>, Refusal> {
        let mut last_attempt = self.last_attempt.lock().await;
        if last_attempt.is_none_or(|at| at.elapsed() >= LEAST_TIME_BETWEEN_FETCHES) {
            // Noted before too, in case the caller leaves halfway.
            *last_attempt = Some(Instant::now());
            match self.fetch().await {
                Ok(set) => self.set.store(Some(Arc::new(set))),
                Err(cause) => tracing::warn!(cause, "cannot fetch the issuer's keys"),
            }
            *last_attempt = Some(Instant::now());
        }
        self.set.load_full().ok_or(Refusal::IssuerUnavailable)
    }

    async fn fetch(&self) -> Result<KeySet, String> {
        let url = match &self.settings.jwks_url {
            Some(url) => url.clone(),
            None => self.discover().await?,
        };
        let document = get(&url).await?;
        let published = document["keys"].as_array().ok_or("the JWKS has no list of keys")?;
        // A set may hold keys for encryption, and kinds that are unknown here.
        let keys = published.iter().filter(|key| key["use"] != "enc").filter_map(|key| {
            let key = Jwk::deserialize(key).ok()?;
            Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))
        });
        Ok(KeySet { keys: keys.collect(), fetched: Instant::now() })
    }

    /// OpenID Connect puts the well-known part after the issuer's path, and RFC 8414 before it.
    async fn discover(&self) -> Result<String, String> {
        let issuer = self.settings.issuer.trim_end_matches('/');
        let metadata = match get(&format!("{issuer}/.well-known/openid-configuration")).await {
            Ok(metadata) => metadata,
            Err(cause) => {
                let mut url: Url = issuer.parse().map_err(|_| cause.clone())?;
                let path = url.path().trim_end_matches('/').to_owned();
                url.set_path(&format!("/.well-known/oauth-authorization-server{path}"));
                get(url.as_str()).await.map_err(|_| cause)?
            }
        };
        let url = metadata["jwks_uri"].as_str().map(str::to_owned);
        url.ok_or_else(|| "the issuer's metadata has no jwks_uri; set auth.jwt.jwks_url".into())
    }
}

async fn get(url: &str) -> Result<Value, String> {
    let url: Url = url.parse().map_err(|_| format!("{url:?} is no URL"))?;
    let client = http_client(&url).timeout(FETCH_TIMEOUT).build().map_err(describe)?;
    let response = client.get(url).send().await.and_then(|response| response.error_for_status());
    let body = read_body(response.map_err(describe)?, MAX_DOCUMENT_BYTES).await;
    serde_json::from_slice(&body.map_err(|error| error.to_string())?).map_err(|e| e.to_string())
}
