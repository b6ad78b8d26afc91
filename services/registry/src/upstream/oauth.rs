//! Access tokens from OAuth's client credentials grant.

use std::time::Duration;

use flotilla_outbound::{describe, http_client, read_body};
use reqwest::{Client, StatusCode, Url};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Fault;
use crate::config::{ClientCredentials, UpstreamSettings, parse_url};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// For a reply that does not say. A 401 renews the token sooner.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(3600);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Tokens {
    credentials: ClientCredentials,
    url: Url,
    client: Client,
    /// With the time to renew it.
    current: Mutex<Option<(String, Instant)>>,
}

impl Tokens {
    pub fn of(settings: &UpstreamSettings) -> Result<Option<Self>, Fault> {
        let Some(credentials) = settings.oauth.clone() else { return Ok(None) };
        let url = parse_url(&credentials.token_url)
            .map_err(|p| Fault::Setup(format!("oauth.token_url {p}")))?;
        let client =
            http_client(&url).timeout(TIMEOUT).build().map_err(|e| Fault::Setup(describe(e)))?;
        Ok(Some(Self { credentials, url, client, current: Mutex::default() }))
    }

    /// A token that has life left, and is not the one that the upstream has just `refused`.
    pub async fn get(&self, refused: Option<&str>) -> Result<String, String> {
        let mut current = self.current.lock().await;
        match &*current {
            Some((token, renew_at)) if Instant::now() < *renew_at && refused != Some(token) => {
                Ok(token.clone())
            }
            _ => Ok(current
                .insert(self.fetch().await.map_err(|it| format!("cannot get a token: {it}"))?)
                .0
                .clone()),
        }
    }

    async fn fetch(&self) -> Result<(String, Instant), String> {
        let asked = Instant::now();
        // Every server must take the secret in a header, but some take it only in the form.
        let (mut status, mut reply) = self.post(true).await?;
        if matches!(status, StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED) {
            (status, reply) = self.post(false).await?;
        }
        let Some(token) = reply["access_token"].as_str().filter(|_| status.is_success()) else {
            // Only the code: a description may quote what was sent.
            return Err(format!(
                "HTTP {status} {}",
                crate::clipped(reply["error"].as_str().unwrap_or_default(), 60)
            ));
        };
        let seconds =
            reply["expires_in"].as_u64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
        let lifetime = seconds.map_or(ASSUMED_LIFETIME, Duration::from_secs).min(LONGEST_LIFETIME);
        Ok((token.to_owned(), asked + lifetime.mul_f32(0.8)))
    }

    async fn post(&self, in_header: bool) -> Result<(StatusCode, Value), String> {
        let ClientCredentials { client_id, client_secret, parameters, .. } = &self.credentials;
        let mut fields: Vec<_> = parameters.iter().map(|(k, v)| (k.as_str(), v.as_str())).collect();
        fields.push(("grant_type", "client_credentials"));
        let mut request = self.client.post(self.url.clone());
        if in_header {
            // RFC 6749 encodes both before it joins them.
            let encoded =
                |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(client_id), Some(encoded(client_secret)));
        } else {
            fields.extend([("client_id", client_id.as_str()), ("client_secret", client_secret)]);
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request =
            request.header("content-type", "application/x-www-form-urlencoded").body(form);
        let response =
            request.header("accept", "application/json").send().await.map_err(describe)?;
        let status = response.status();
        let body = read_body(response, MAX_REPLY_BYTES).await.map_err(|error| error.to_string())?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}
