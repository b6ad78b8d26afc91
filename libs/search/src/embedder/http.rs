//! What the download and the endpoint share of HTTP.

use std::error::Error;
use std::iter;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn client() -> ClientBuilder {
    // This fails only if the process already has a provider, which serves as well.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is far quicker to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("flotilla/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
}

/// Reads the body, but gives up once it is longer than `max_bytes`.
pub async fn body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, String> {
    let announced = response.content_length().unwrap_or(0);
    let mut body = Vec::with_capacity(announced.min(max_bytes as u64) as usize);
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        if body.len() + chunk.len() > max_bytes {
            return Err(format!("the reply is larger than {max_bytes} bytes"));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The error with its causes, and without its URL, which may hold credentials.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
