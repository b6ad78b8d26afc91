//! A local API to call.

use axum::Router;
use axum::body::Bytes;
use axum::extract::Request;
use flotilla_openapi::{CallError, Operation, Reply};
use http::HeaderMap;
use reqwest::Client;
use reqwest::redirect::Policy;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

pub const MAX_BYTES: usize = 1000;

/// Returns its URL.
pub async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub async fn call(
    operation: &Operation,
    headers: HeaderMap,
    arguments: Value,
) -> Result<Reply, CallError> {
    // Fails only if another test was first.
    #[allow(deprecated, reason = "the provider that the product uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none());
    let arguments = serde_json::from_value(arguments).unwrap();
    operation.call(&client.build().unwrap(), headers, arguments, MAX_BYTES).await
}

/// A request as it arrived.
pub struct Seen {
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// A server that hands over each request.
pub struct Recorder {
    pub url: String,
    /// Sent with each call, as the operator's.
    pub headers: HeaderMap,
    seen: mpsc::UnboundedReceiver<Seen>,
}

impl Recorder {
    pub async fn start() -> Self {
        let (sender, seen) = mpsc::unbounded_channel();
        let record = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            sender
                .send(Seen { target: head.uri.to_string(), headers: head.headers, body })
                .unwrap();
        };
        Self { url: serve(Router::new().fallback(record)).await, headers: HeaderMap::new(), seen }
    }

    pub async fn sent(&mut self, operation: &Operation, arguments: Value) -> Seen {
        call(operation, self.headers.clone(), arguments).await.unwrap();
        self.seen.try_recv().unwrap()
    }

    /// The argument for which the call is refused, with nothing sent.
    pub async fn refused(&mut self, operation: &Operation, arguments: Value) -> String {
        let outcome = call(operation, self.headers.clone(), arguments).await;
        let Err(CallError::BadArgument { field, .. }) = outcome else { panic!("{outcome:?}") };
        assert!(self.seen.is_empty());
        field
    }
}
