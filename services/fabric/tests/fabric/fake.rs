//! A Fabric that answers as a test tells it to, and notes what it was asked.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::sync::mpsc;

#[derive(Clone, Debug)]
pub struct Seen {
    pub path: String,
    pub key: Option<String>,
    pub body: Value,
}

#[derive(Clone, Default)]
pub struct Fake {
    pub url: String,
    replies: Arc<Mutex<HashMap<String, VecDeque<Response>>>>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

/// The body of a reply, as it is being sent. Dropping it ends the body.
pub struct Feed(pub mpsc::UnboundedSender<io::Result<Vec<u8>>>);

impl Fake {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let fake = Self { url, ..Self::default() };
        let routes = Router::new().fallback(serve).with_state(fake.clone());
        tokio::spawn(async { axum::serve(listener, routes).await });
        fake
    }

    /// Queues one reply for `path`.
    pub fn reply(&self, path: &str, reply: impl IntoResponse) {
        let mut replies = self.replies.lock().unwrap();
        replies.entry(path.to_owned()).or_default().push_back(reply.into_response());
    }

    pub fn json(&self, path: &str, status: u16, body: Value) {
        self.reply(path, (StatusCode::from_u16(status).unwrap(), body.to_string()));
    }

    pub fn pattern(&self, name: &str, text: &str) {
        let pattern = json!({"Name": name, "Description": "", "Pattern": text});
        self.json(&format!("/patterns/{name}"), 200, pattern);
    }

    pub fn feed(&self, path: &str) -> Feed {
        let (sender, mut pieces) = mpsc::unbounded_channel();
        let body = Body::from_stream(stream::poll_fn(move |task| pieces.poll_recv(task)));
        self.reply(path, ([("content-type", "text/readystream")], body));
        Feed(sender)
    }

    /// Queues a run that sends `events`, and then `complete`.
    pub fn chat(&self, events: &[Value]) {
        self.feed("/chat").complete(events);
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    /// The body of the latest run.
    pub fn last_chat(&self) -> Value {
        self.seen().into_iter().rfind(|seen| seen.path == "/chat").unwrap().body
    }
}

impl Feed {
    pub fn send(&self, event: &Value) {
        self.0.send(Ok(format!("data: {event}\n\n").into())).unwrap();
    }

    pub fn complete(self, events: &[Value]) {
        events.iter().for_each(|event| self.send(event));
        self.send(&json!({"type": "complete", "format": "plain"}));
    }
}

pub fn content(text: &str) -> Value {
    json!({"type": "content", "format": "markdown", "content": text})
}

async fn serve(State(fake): State<Fake>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let key = headers.get("x-api-key").map(|key| key.to_str().unwrap().to_owned());
    let body = serde_json::from_slice(&body).unwrap_or_default();
    fake.seen.lock().unwrap().push(Seen { path: uri.to_string(), key, body });
    let reply = fake.replies.lock().unwrap().get_mut(uri.path()).and_then(VecDeque::pop_front);
    reply.unwrap_or_else(|| (StatusCode::NOT_FOUND, "404 page not found").into_response())
}
