//! Fabric's REST API. Go writes an empty list or map as `null`, hence the `Option`s.

mod chat;
mod error;

use std::collections::HashMap;
use std::time::Duration;

use flotilla_outbound::{BodyError, describe, http_client, read_body};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub use self::chat::{Chat, ChatRequest, Event, Prompt, Usage};
pub use self::error::{Error, says_not_found};
use crate::{Address, Settings, SetupError};

const USUAL_URL: &str = "http://127.0.0.1:8080";
const PAUSES_BEFORE_RETRIES: [Duration; 2] =
    [Duration::from_millis(100), Duration::from_millis(300)];
const MAX_COMPLAINT_BYTES: usize = 64 << 10;

pub struct Api {
    pub address: Address,
    client: Client,
    timeout: Duration,
    max_reply_bytes: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Pattern {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub pattern: String,
}

#[derive(Deserialize)]
pub struct Models {
    pub models: Option<Vec<String>>,
    pub vendors: Option<HashMap<String, Option<Vec<String>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Strategy {
    pub name: String,
    pub description: String,
    pub prompt: String,
}

impl Api {
    pub fn new(settings: &Settings, max_reply_bytes: usize) -> Result<Self, SetupError> {
        let usual = || Address(USUAL_URL.parse().expect("a valid URL"));
        let address = settings.url.clone().unwrap_or_else(usual);
        let mut headers = HeaderMap::new();
        if let Some(key) = settings.api_key.as_ref().filter(|key| !key.expose().is_empty()) {
            let mut key = HeaderValue::from_str(key.expose())
                .map_err(|_| SetupError("fabric.api_key must be one line of text".to_owned()))?;
            key.set_sensitive(true);
            headers.insert("x-api-key", key);
        }
        let client = http_client(&address.0).default_headers(headers).build();
        let client = client.map_err(|e| SetupError(format!("fabric.url: {}", describe(e))))?;
        Ok(Self { address, client, timeout: settings.timeout, max_reply_bytes })
    }

    /// The names in `store`, which is `patterns` or `contexts`.
    pub async fn names(&self, store: &str) -> Result<Vec<String>, Error> {
        self.get(&[store, "names"]).await.map(Option::unwrap_or_default)
    }

    pub async fn pattern(&self, name: &str) -> Result<Pattern, Error> {
        if name == "names" {
            // That route is the list's.
            return Err(Error::Refused { status: 404, complaint: "pattern not found".to_owned() });
        }
        self.get(&["patterns", name]).await
    }

    /// Fills a pattern in, without asking a model.
    pub async fn apply(&self, prompt: &Prompt) -> Result<Pattern, Error> {
        let url = self.url(&["patterns", &prompt.pattern_name, "apply"]);
        let body = json!({"input": "", "variables": prompt.variables});
        self.read(|| self.client.post(url.clone()).json(&body)).await
    }

    pub async fn models(&self) -> Result<Models, Error> {
        self.get(&["models", "names"]).await
    }

    pub async fn strategies(&self) -> Result<Vec<Strategy>, Error> {
        match self.get(&["strategies"]).await {
            Err(error) if error.means_no_strategies() => Ok(Vec::new()),
            listed => listed.map(Option::unwrap_or_default),
        }
    }

    /// Holds secrets.
    pub async fn configuration(&self) -> Result<Map<String, Value>, Error> {
        // Not read as a map, because serde would quote anything else in its complaint.
        match self.get(&["config"]).await? {
            Value::Object(entries) => Ok(entries),
            _ => Err(Error::Malformed("it is not an object".to_owned())),
        }
    }

    /// Never retried: a run costs money, and may have begun.
    pub async fn chat(&self, request: &ChatRequest) -> Result<Chat, Error> {
        let response = send(self.client.post(self.url(&["chat"])).json(request)).await?;
        Ok(Chat::new(response, self.max_reply_bytes))
    }

    fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.address.0.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(segments);
        url
    }

    async fn get<T: DeserializeOwned>(&self, segments: &[&str]) -> Result<T, Error> {
        self.read(|| self.client.get(self.url(segments))).await
    }

    async fn read<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<T, Error> {
        let attempts = async {
            for pause in PAUSES_BEFORE_RETRIES {
                match self.body_of(request()).await {
                    Err(error) if error.may_pass() => tokio::time::sleep(pause).await,
                    outcome => return outcome,
                }
            }
            self.body_of(request()).await
        };
        let body = tokio::time::timeout(self.timeout, attempts).await;
        let body = body.map_err(|_| Error::Silent(self.timeout))??;
        Ok(serde_json::from_slice(&body)?)
    }

    async fn body_of(&self, request: RequestBuilder) -> Result<Vec<u8>, Error> {
        read_body(send(request).await?, self.max_reply_bytes).await.map_err(|error| match error {
            BodyError::TooLarge(_) => Error::TooLarge,
            BodyError::Broken(cause) => Error::Interrupted(cause),
        })
    }
}

async fn send(request: RequestBuilder) -> Result<Response, Error> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body = read_body(response, MAX_COMPLAINT_BYTES).await.unwrap_or_default();
    Err(Error::refusal(status.as_u16(), &body))
}
