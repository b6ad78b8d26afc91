//! The `[search]` table.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Where embeddings come from.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    /// Whether a missing model may be downloaded.
    pub download: bool,
    /// The model's folder. By default, one in the user's cache directory.
    pub model_dir: Option<PathBuf>,
    /// An endpoint to use instead of a local model.
    pub embeddings: Option<EndpointSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { download: true, model_dir: None, embeddings: None }
    }
}

/// An OpenAI-compatible embeddings endpoint.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
pub struct EndpointSettings {
    /// The API's base, such as `http://127.0.0.1:11434/v1`, or the whole `…/embeddings` address.
    pub url: String,
    /// The model to ask for.
    pub model: String,
    /// Sent as a bearer token.
    #[serde(default)]
    pub api_key: Option<ApiKey>,
    /// The limit for one request.
    #[serde(default = "default_timeout", with = "humantime_serde")]
    pub timeout: Duration,
}

fn default_timeout() -> Duration {
    Duration::from_secs(30)
}

/// A secret, masked both in `Debug` and when serialised.
#[derive(Clone, PartialEq)]
pub struct ApiKey(String);

impl ApiKey {
    pub(crate) const MASK: &str = "***";

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for ApiKey {
    fn from(key: String) -> Self {
        Self(key)
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::MASK)
    }
}

impl Serialize for ApiKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::MASK)
    }
}

impl<'de> Deserialize<'de> for ApiKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own complaint would quote the value.
        String::deserialize(deserializer)
            .map(Self)
            .map_err(|_| de::Error::custom("an API key must be a string"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn with_key(key: Value) -> serde_json::Result<Settings> {
        let endpoint = json!({"url": "http://127.0.0.1/v1", "model": "m", "api_key": key});
        serde_json::from_value(json!({"embeddings": endpoint}))
    }

    #[test]
    fn fills_in_defaults() {
        let settings = with_key(Value::Null).unwrap();
        assert!(settings.download);
        assert_eq!(json!(settings)["embeddings"]["timeout"], "30s");
    }

    #[test]
    fn never_shows_the_key() {
        let settings = with_key(json!("sk-12345")).unwrap();
        let error = with_key(json!(12345)).unwrap_err();
        let shown = format!("{settings:?} {} {error}", json!(settings));
        assert!(!shown.contains("12345"), "{shown}");
    }
}
