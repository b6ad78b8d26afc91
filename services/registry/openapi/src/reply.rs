//! Reads a response.

use encoding_rs::{Encoding, UTF_8};
use http::StatusCode;
use http::header::{CONTENT_TYPE, LOCATION};
use reqwest::Response;
use serde_json::Value;

use crate::error::CallError;
use crate::media::{self, Format};

/// An API's answer, whether or not it is a success.
#[derive(Debug)]
pub struct Reply {
    /// Any status but that of a redirect.
    pub status: StatusCode,
    /// Its content.
    pub body: Body,
}

/// The content of a response, by its `Content-Type`.
#[derive(Debug, PartialEq)]
pub enum Body {
    /// No bytes.
    Empty,
    /// JSON. Integers of up to 64 bits are exact.
    Json(Value),
    /// Text, or what claims to be JSON and is not.
    Text(String),
    /// Anything else.
    Binary {
        /// In lower case and without parameters, such as `image/png`.
        media_type: String,
        /// The content.
        bytes: Vec<u8>,
    },
}

impl Reply {
    pub(crate) async fn read(mut response: Response, limit: usize) -> Result<Self, CallError> {
        let status = response.status();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        if let Some(location) = header(LOCATION).filter(|_| status.is_redirection()) {
            let origin =
                response.url().join(location).map(|url| url.origin().ascii_serialization());
            let origin = origin.unwrap_or("an invalid URL".to_owned());
            return Err(CallError::Redirect { status, origin });
        }
        let media_type = header(CONTENT_TYPE).map(str::to_owned);

        if response.content_length().is_some_and(|length| length > limit as u64) {
            return Err(CallError::TooLarge { limit });
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if bytes.len() + chunk.len() > limit {
                return Err(CallError::TooLarge { limit });
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Self { status, body: Body::decode(media_type.as_deref(), bytes) })
    }
}

impl Body {
    fn decode(media_type: Option<&str>, bytes: Vec<u8>) -> Self {
        let media_type = media_type.unwrap_or(match str::from_utf8(&bytes) {
            Ok(_) => "application/json",
            Err(_) => "application/octet-stream",
        });
        let charset = charset(media_type);
        let text = || charset.unwrap_or(UTF_8).decode(&bytes).0;
        match Format::of(media_type) {
            _ if bytes.is_empty() => Self::Empty,
            Format::Json => {
                let text = text();
                serde_json::from_str(&text).map_or_else(|_| Self::Text(text.into()), Self::Json)
            }
            Format::Text | Format::Form => Self::Text(text().into()),
            // A vendor's own kind of text. Some frameworks add a charset to images too.
            Format::Binary if charset.is_some() && str::from_utf8(&bytes).is_ok() => {
                Self::Text(text().into())
            }
            Format::Binary | Format::Multipart => {
                Self::Binary { media_type: media::essence(media_type), bytes }
            }
        }
    }
}

fn charset(media_type: &str) -> Option<&'static Encoding> {
    let media_type: mime::Mime = media_type.parse().ok()?;
    Encoding::for_label(media_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}
