//! The ways in which a server on Streamable HTTP may answer a call, or fail to.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde_json::{Value, json};

use crate::support::{Fleet, Server, Topology, tool};

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";
const ANSWER: &str =
    r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"done"}]}}"#;
const PROGRESS: &str = r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":TOKEN,"progress":1}}"#;

/// Its tool replies with the `status`, `type` and `body` that it is given, in which `COUNT` is
/// the number of calls so far. A stream that is asked for after the event `7` has the `rest`.
fn puppet() -> Server {
    let rest = Arc::new(Mutex::new(String::new()));
    let kept = Arc::clone(&rest);
    let calls = Arc::new(AtomicUsize::new(0));
    let answer = async move |headers: HeaderMap, body: String| {
        // The `me:secret` of its URL.
        if headers.get("authorization").is_none_or(|it| it != "Basic bWU6c2VjcmV0") {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        let message: Value = body.parse().unwrap();
        let (id, params) = (&message["id"], &message["params"]);
        let server = json!({"name": "puppet", "version": "1"});
        let outcome = match message["method"].as_str().unwrap() {
            _ if id.is_null() => return StatusCode::ACCEPTED.into_response(),
            "initialize" => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server})
            }
            "tools/list" => json!({"tools": [tool("reply", "Replies as it is told")]}),
            "tools/call" => {
                let count = (calls.fetch_add(1, SeqCst) + 1).to_string();
                let given = |key: &str| {
                    let text = params["arguments"][key].as_str().unwrap_or_default();
                    let token = params["_meta"]["progressToken"].to_string();
                    text.replace("ID", &id.to_string())
                        .replace("TOKEN", &token)
                        .replace("COUNT", &count)
                };
                *kept.lock().unwrap() = given("rest");
                return reply(given("status").parse().unwrap(), &given("type"), given("body"));
            }
            _ => return StatusCode::BAD_REQUEST.into_response(),
        };
        let answer = json!({"jsonrpc": "2.0", "id": id, "result": outcome});
        ([("mcp-session-id", "1")], reply(200, JSON, answer.to_string())).into_response()
    };
    let resume = async move |headers: HeaderMap| match headers.get("last-event-id") {
        Some(last) if last == "7" => reply(200, EVENTS, rest.lock().unwrap().clone()),
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    };
    Server::http(Router::new().route("/", post(answer).get(resume)), 0)
}

fn reply(status: u16, kind: &str, body: String) -> Response {
    (StatusCode::from_u16(status).unwrap(), [("content-type", kind.to_owned())], body)
        .into_response()
}

async fn fleet() -> (Fleet, Server) {
    let server = puppet();
    let url = server.url().replace("//", "//me:secret@");
    let settings = format!("limits.result_size = '64 KiB'\nregistry.upstreams.up.url = '{url}'");
    (Fleet::start(Topology::OneProcess, &settings).await, server)
}

#[tokio::test]
async fn an_answer_is_found_among_whatever_else_comes() {
    let (fleet, _server) = fleet().await;
    let log =
        r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":1}}"#;
    let noise =
        format!(": hello\r\n\r\ndata:\r\n\r\nevent: ping\r\ndata: 1\r\n\r\ndata: {log}\r\n\r\n");
    let stray = r#"{"jsonrpc":"2.0","id":5,"error":{"code":-32000,"message":"Not yours."}}"#;
    for (kind, body, steps) in [
        (JSON, ANSWER.replace("ID", r#""ID""#), 0),
        (EVENTS, format!("data: {stray}\n\ndata: {ANSWER}\n\n"), 0),
        ("application/json; charset=utf-8", ANSWER.to_owned(), 0),
        ("Text/Event-Stream; charset=utf-8", format!("event: message\ndata: {ANSWER}\n\n"), 0),
        (EVENTS, format!("{noise}data: {PROGRESS}\r\n\r\ndata: {ANSWER}\r\n\r\n"), 1),
        (EVENTS, format!("id: 7\nretry: 10\ndata: {PROGRESS}\n\n"), 1),
    ] {
        let rest = format!("id: 8\ndata: {ANSWER}\n\n");
        let answer = fleet
            .run("up:reply", json!({"status": "200", "type": kind, "body": body, "rest": rest}))
            .await;
        assert_eq!(answer.structured()["output"], "done", "{body}");
        assert_eq!(answer.steps().len(), steps, "{body}");
    }
}

#[tokio::test]
async fn a_failure_is_named() {
    let (fleet, _server) = fleet().await;
    let refusal = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Out of ink."}}"#;
    let huge = ANSWER.replace("done", &"x".repeat(100_000));
    for (status, kind, body, cause) in [
        ("200", JSON, refusal.replace("null", "ID"), "Out of ink."),
        ("500", JSON, refusal.to_owned(), "Out of ink."),
        ("200", EVENTS, format!("data: {}\n\n", refusal.replace("null", "ID")), "Out of ink."),
        ("503", "text/html", "<h1>Busy</h1>".to_owned(), "HTTP 503"),
        ("413", "text/plain", "Too long".to_owned(), "HTTP 413 Payload Too Large: Too long"),
        ("401", JSON, String::new(), "HTTP 401"),
        ("200", JSON, ANSWER.replace("ID", "1"), "may have run"),
        ("200", "text/html", "<h1>Sign in</h1>".to_owned(), "may have run"),
        ("200", EVENTS, format!("data: {PROGRESS}\n\n"), "may have run"),
        ("200", EVENTS, format!("id: 6\ndata: {PROGRESS}\n\n"), "may have run"),
        ("200", JSON, huge.clone(), "limits.result_size"),
        ("200", EVENTS, format!("data: {huge}\n\n"), "limits.result_size"),
    ] {
        let answer =
            fleet.run("up:reply", json!({"status": status, "type": kind, "body": body})).await;
        assert!(answer.error().contains(cause), "{status} {body:.80}: {}", answer.error());
    }
}

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again() {
    let about_a_session = r#"{"jsonrpc":"2.0","id":ID,"error":{"code":-32602,"message":"No session id in call COUNT."}}"#;
    for (status, kind, body) in
        [("400", JSON, about_a_session), ("403", "text/plain", "call COUNT.")]
    {
        let (fleet, _server) = fleet().await;
        let answer =
            fleet.run("up:reply", json!({"status": status, "type": kind, "body": body})).await;
        assert!(answer.error().contains("call 1."), "{}", answer.error());
    }
}
