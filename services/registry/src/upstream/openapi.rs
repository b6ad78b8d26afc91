//! The operations of an OpenAPI document as tools.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flotilla_openapi::{Api, Body, CallError, Operation, Reply};
use flotilla_outbound::{describe, http_client, read_body};
use flotilla_runtime::{Limits, status};
use http::header::AUTHORIZATION;
use http::{HeaderMap, Method, StatusCode};
use reqwest::{Client, Url};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, Tool, ToolAnnotations};
use tonic::Code;

use super::oauth::Tokens;
use super::{
    Call, Fault, Listing, Offer, Session, Target, Unusable, blocking, gone, unauthorized,
    upstream_error,
};
use crate::clipped;
use crate::config::{UpstreamSettings, parse_url};

const MAX_ERROR_BYTES: usize = 4_000;

pub(super) struct OpenApi {
    settings: UpstreamSettings,
    limits: Limits,
    headers: HeaderMap,
    tokens: Option<Tokens>,
    /// The document's address and a client for it, unless it is a file.
    source: Option<(Url, Client)>,
    operations: ArcSwap<HashMap<String, (Operation, Client)>>,
}

impl OpenApi {
    pub fn new(Target { node, settings, .. }: Target<'_>) -> Result<Self, Fault> {
        let source = settings.document_url().map(|url| {
            let url = parse_url(url).map_err(|problem| format!("openapi {problem}"))?;
            Ok((url.clone(), http_client(&url).build().map_err(describe)?))
        });
        Ok(Self {
            source: source.transpose().map_err(Fault::Setup)?,
            headers: settings.header_map().map_err(Fault::Setup)?,
            tokens: Tokens::of(&settings)?,
            limits: node.limits().clone(),
            operations: ArcSwap::default(),
            settings,
        })
    }

    /// The operator's headers, and the access token among them.
    async fn credentials(
        &self,
        refused: Option<&str>,
    ) -> Result<(HeaderMap, Option<String>), String> {
        let mut headers = self.headers.clone();
        let Some(tokens) = &self.tokens else { return Ok((headers, None)) };
        let token = tokens.get(refused).await?;
        let bearer =
            format!("Bearer {token}").parse().map_err(|_| "its token cannot be a header")?;
        headers.insert(AUTHORIZATION, bearer);
        Ok((headers, Some(token)))
    }

    async fn document(&self) -> Result<Vec<u8>, String> {
        let Some((url, client)) = &self.source else {
            let path = self.settings.folder.join(self.settings.target().1);
            let read = tokio::fs::read(&path).await;
            return read.map_err(|error| format!("cannot read {}: {error}", path.display()));
        };
        // The API's credentials do not go to a document that is kept elsewhere.
        let base_url = self.settings.base_url.as_deref().and_then(|url| parse_url(url).ok());
        let is_beside_api = base_url.is_none_or(|base_url| base_url.origin() == url.origin());
        let headers =
            if is_beside_api { self.credentials(None).await?.0 } else { HeaderMap::new() };
        let response = client.get(url.clone()).headers(headers).send().await.map_err(describe)?;
        if !response.status().is_success() {
            return Err(format!("its document answers HTTP {}", response.status()));
        }
        read_body(response, self.limits.result_bytes()).await.map_err(|error| error.to_string())
    }

    fn fault(&self, error: CallError) -> Fault {
        match error {
            CallError::BadArgument { field, problem } => {
                Fault::Refused(status::bad_argument(&field, problem))
            }
            CallError::TooLarge { .. } => Fault::Refused(self.limits.result_too_large()),
            // Each call has a connection of its own, so there is no session to give up.
            CallError::Transport(error) => {
                let outcome = if error.is_connect() { "did not run" } else { "may have run" };
                let message =
                    format!("The API is unavailable: {}. The call {outcome}.", describe(error));
                Fault::Refused(status::failure(Code::Unavailable, "UPSTREAM_UNAVAILABLE", message))
            }
            other => upstream_error(Code::Aborted, other.to_string()),
        }
    }
}

#[tonic::async_trait]
impl Session for OpenApi {
    async fn list(&self) -> Result<Listing, Fault> {
        let document = self.document().await;
        let document = document.map_err(|cause| upstream_error(Code::Unavailable, cause))?;
        let base_url = self.settings.base_url.clone();
        let source = self.source.as_ref().map(|(url, _)| url.clone());
        let (known, headers) = (self.operations.load_full(), self.headers.clone());
        let (listing, operations) = blocking(move || {
            let api = Api::parse(&document, base_url.as_deref(), source.as_ref());
            let Api { mut operations, broken, version } =
                api.map_err(|e| Fault::Setup(e.to_string()))?;
            operations.iter_mut().for_each(|operation| operation.omit_headers(&headers));
            let unusable = broken.into_iter().map(|(name, reason)| Unusable { name, reason });
            let offers = operations.iter().map(offer).collect();
            let listing = Listing { version, offers, unusable: unusable.collect() };
            Ok((listing, with_clients(operations, &known).map_err(Fault::Setup)?))
        })
        .await?;
        self.operations.store(Arc::new(operations));
        Ok(listing)
    }

    async fn call(&self, call: &Call<'_>) -> Result<CallToolResult, Fault> {
        let operations = self.operations.load_full();
        let (operation, client) = operations.get(call.tool).ok_or_else(|| gone(call.tool))?;
        let mut refused = None;
        loop {
            let (mut headers, token) =
                self.credentials(refused.as_deref()).await.map_err(Fault::NotSent)?;
            for (key, value) in call.context.trace() {
                headers
                    .extend(value.parse().map(|value| (http::HeaderName::from_static(key), value)));
            }
            let sending =
                operation.call(client, headers, call.arguments.clone(), self.limits.result_bytes());
            let reply = sending.await.map_err(|error| self.fault(error))?;
            if reply.status != StatusCode::UNAUTHORIZED {
                return Ok(result(call.tool, reply));
            }
            // A 401 means that nothing ran, so a new token gets one more try.
            if token.is_none() || std::mem::replace(&mut refused, token).is_some() {
                return Err(unauthorized());
            }
        }
    }
}

/// One client for each origin. Those that are `known` keep their connections.
fn with_clients(
    operations: Vec<Operation>,
    known: &HashMap<String, (Operation, Client)>,
) -> Result<HashMap<String, (Operation, Client)>, String> {
    let by_origin = known.values().map(|(known, client)| (known.server.origin(), client.clone()));
    let mut clients: HashMap<_, _> = by_origin.collect();
    let with_client = |operation: Operation| {
        let origin = operation.server.origin();
        if !clients.contains_key(&origin) {
            clients
                .insert(origin.clone(), http_client(&operation.server).build().map_err(describe)?);
        }
        Ok((operation.name.clone(), (operation, clients[&origin].clone())))
    };
    operations.into_iter().map(with_client).collect()
}

fn offer(operation: &Operation) -> Offer {
    let Operation { name, description, method, input_schema, output_schema, .. } = operation;
    let annotations = ToolAnnotations::new()
        .read_only(method.is_safe())
        .destructive(!method.is_safe() && method != Method::POST)
        .idempotent(method.is_idempotent())
        .open_world(true);
    let mut definition = Tool::new(name.clone(), description.clone(), input_schema.clone())
        .with_annotations(annotations);
    definition.output_schema = output_schema.clone().map(Arc::new);
    let (origin, base) = (operation.server.origin().ascii_serialization(), operation.server.path());
    let route = Some(format!("{method} {origin}{}{}", base.trim_end_matches('/'), operation.path));
    Offer { route, tags: operation.tags.clone(), ..definition.into() }
}

fn result(tool: &str, Reply { status, body }: Reply) -> CallToolResult {
    if !status.is_success() {
        let detail = match body {
            Body::Json(json) => format!(": {}", clipped(&json.to_string(), MAX_ERROR_BYTES)),
            Body::Text(text) => format!(": {}", clipped(&text, MAX_ERROR_BYTES)),
            Body::Empty | Body::Binary { .. } => String::new(),
        };
        return CallToolResult::error(vec![ContentBlock::text(format!("HTTP {status}{detail}"))]);
    }
    let block = match body {
        Body::Json(json) => return CallToolResult::structured(json),
        Body::Empty => ContentBlock::text(format!("HTTP {status}")),
        Body::Text(text) => ContentBlock::text(text),
        Body::Binary { media_type, bytes } => {
            match (media_type.split('/').next(), STANDARD.encode(bytes)) {
                (Some("image"), data) => ContentBlock::image(data, media_type),
                (Some("audio"), data) => ContentBlock::audio(data, media_type),
                (_, data) => {
                    let uri = format!("flotilla:reply/{}", crate::digest(tool));
                    ContentBlock::resource(
                        ResourceContents::blob(data, uri).with_mime_type(media_type),
                    )
                }
            }
        }
    };
    CallToolResult::success(vec![block])
}
