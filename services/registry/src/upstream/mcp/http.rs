//! The Streamable HTTP transport to an upstream.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flotilla_outbound::{describe, http_client};
use futures_util::stream::BoxStream;
use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::Sse;

use crate::config::parse_url;
use crate::upstream::{Fault, Target};

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;

pub(super) fn transport(
    target: &Target<'_>,
) -> Result<StreamableHttpClientTransport<Client>, Fault> {
    let url =
        parse_url(target.settings.target().1).map_err(|p| Fault::Setup(format!("url {p}")))?;
    let headers = target.settings.header_map().map_err(Fault::Setup)?;
    let client = http_client(&url).default_headers(headers).build();
    let client = client.map_err(|error| Fault::Setup(describe(error)))?;

    let limits = target.node.limits();
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .max_sse_event_size(limits.result_bytes())
        .max_json_response_size(limits.result_bytes());
    config.max_concurrent_requests = limits.calls_in_flight;
    // By default a broken stream is resumed for ever, and its call hangs until the deadline.
    let mut resuming = ExponentialBackoff::default();
    (resuming.max_times, resuming.base_duration) = (Some(3), Duration::from_millis(200));
    config.retry_config = Arc::new(resuming);
    Ok(StreamableHttpClientTransport::with_client(Client(client), config))
}

/// Mends two answers that servers built on the official SDKs' examples give: 400 in place of
/// 404 for a forgotten session, and errors without an id, on which rmcp would wait for ever.
#[derive(Clone)]
pub(super) struct Client(reqwest::Client);

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Outcome<StreamableHttpPostResponse> {
        let id = match &message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let has_session = session.is_some();
        let is_forgotten = |text: &str| has_session && text.to_lowercase().contains("session id");
        let posting =
            self.0.post_message_with_response_limits(uri, message, session, token, headers, limits);
        match posting.await {
            Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(mut refusal), session))
                if refusal.id != id =>
            {
                if is_forgotten(&refusal.error.message) {
                    return Err(StreamableHttpError::SessionExpired);
                }
                refusal.id = id;
                Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), session))
            }
            Err(StreamableHttpError::UnexpectedServerResponse(answer))
                if answer.starts_with("HTTP 400") && is_forgotten(&answer) =>
            {
                Err(StreamableHttpError::SessionExpired)
            }
            other => other,
        }
    }

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        self.0.post_message(uri, message, session, token, headers).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxStream<'static, Result<Sse, SseError>>> {
        self.0.get_stream(uri, session, last_event, token, headers).await
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
        max_size: usize,
    ) -> Outcome<BoxStream<'static, Result<Sse, SseError>>> {
        let client = &self.0;
        client
            .get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, max_size)
            .await
    }
}
