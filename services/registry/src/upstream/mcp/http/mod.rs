//! The Streamable HTTP transport to an upstream.

mod reply;
mod shortcut;

use std::collections::HashMap;
use std::io;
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

pub(super) use self::shortcut::Shortcut;
use crate::config::parse_url;
use crate::upstream::oauth::Tokens;
use crate::upstream::{Fault, Target};

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// How often a broken stream is asked for again, with pauses that double.
const RESUMPTIONS: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);

pub(super) fn transport(
    target: &Target<'_>,
) -> Result<(StreamableHttpClientTransport<Client>, Arc<Shortcut>), Fault> {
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
    (resuming.max_times, resuming.base_duration) = (Some(RESUMPTIONS), FIRST_PAUSE);
    config.retry_config = Arc::new(resuming);
    let shortcut = Arc::new(Shortcut::new(client.clone(), url));
    let tokens = Tokens::of(&target.settings)?.map(Arc::new);
    let client = Client { http: client, tokens, shortcut: Arc::clone(&shortcut) };
    Ok((StreamableHttpClientTransport::with_client(client, config), shortcut))
}

/// Mends two answers that servers built on the official SDKs' examples give: 400 in place of
/// 404 for a forgotten session, and errors without an id, on which rmcp would wait for ever.
#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    tokens: Option<Arc<Tokens>>,
    shortcut: Arc<Shortcut>,
}

impl Client {
    /// Sends with an access token, if there are any. A 401 means that nothing ran, so the
    /// request is sent once more, with a new one.
    async fn authorized<T, Sent>(&self, send: impl Fn(Option<String>) -> Sent) -> Outcome<T>
    where
        Sent: Future<Output = Outcome<T>>,
    {
        let Some(tokens) = &self.tokens else { return send(None).await };
        let no_token = |cause| StreamableHttpError::Io(io::Error::other(cause));
        let token = tokens.get(None).await.map_err(no_token)?;
        match send(Some(token.clone())).await {
            Err(error) if is_unauthorized(&error) => {
                send(Some(tokens.get(Some(&token)).await.map_err(no_token)?)).await
            }
            outcome => outcome,
        }
    }
}

fn names_session(refusal: &str) -> bool {
    refusal.to_lowercase().contains("session id")
}

pub(super) fn is_unauthorized(error: &StreamableHttpError<reqwest::Error>) -> bool {
    match error {
        StreamableHttpError::UnexpectedServerResponse(answer) => answer.starts_with("HTTP 401"),
        other => matches!(other, StreamableHttpError::AuthRequired(_)),
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Outcome<StreamableHttpPostResponse> {
        let (id, is_about_tools) = match &message {
            JsonRpcMessage::Request(sent) => {
                (Some(sent.id.clone()), sent.request.method().starts_with("tools/"))
            }
            _ => (None, false),
        };
        let has_session = session.is_some();
        let is_forgotten = |text: &str| has_session && names_session(text);
        let post = |token| {
            let (uri, message) = (uri.clone(), message.clone());
            let (session, headers) = (session.clone(), headers.clone());
            self.http
                .post_message_with_response_limits(uri, message, session, token, headers, limits)
        };
        match self.authorized(post).await {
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
            Ok(
                answer @ (StreamableHttpPostResponse::Json(..)
                | StreamableHttpPostResponse::Sse(..)),
            ) if is_about_tools && self.tokens.is_none() => {
                self.shortcut.follow(session.as_deref(), headers);
                Ok(answer)
            }
            other => other,
        }
    }

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        self.post_message_with_response_limits(
            uri,
            message,
            session,
            None,
            headers,
            Default::default(),
        )
        .await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.authorized(|token| {
            self.http.delete_session(uri.clone(), session.clone(), token, headers.clone())
        })
        .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxStream<'static, Result<Sse, SseError>>> {
        let max_size = StreamableHttpResponseLimits::default().max_sse_event_size;
        self.get_stream_with_max_sse_event_size(uri, session, last_event, None, headers, max_size)
            .await
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
        max_size: usize,
    ) -> Outcome<BoxStream<'static, Result<Sse, SseError>>> {
        let send = |token| {
            let (uri, session, last_event) = (uri.clone(), session.clone(), last_event.clone());
            self.http.get_stream_with_max_sse_event_size(
                uri,
                session,
                last_event,
                token,
                headers.clone(),
                max_size,
            )
        };
        self.authorized(send).await
    }
}
