//! The address of a gRPC server.

use std::fmt;
use std::str::FromStr;

use http::Uri;
use serde::{Deserialize, Serialize};

/// A gRPC address, such as `http://127.0.0.1:7411`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Endpoint(pub(super) Uri);

impl Endpoint {
    pub(super) fn is_tls(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub(super) fn host_and_port(&self) -> (&str, u16) {
        let host = self.0.host().unwrap_or_default().trim_matches(['[', ']']);
        (host, self.0.port_u16().unwrap_or(if self.is_tls() { 443 } else { 80 }))
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_origin = |uri: &Uri| {
            let has_host = uri.authority().is_some_and(|host| !host.as_str().contains('@'));
            matches!(uri.scheme_str(), Some("http" | "https")) && has_host && uri.path() == "/"
        };
        let uri = text.parse().ok().filter(is_origin);
        uri.map(Self).ok_or_else(|| "expected a gRPC address such as http://127.0.0.1:7411".into())
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Endpoint> for String {
    fn from(endpoint: Endpoint) -> Self {
        endpoint.to_string()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.to_string().trim_end_matches('/'))
    }
}
