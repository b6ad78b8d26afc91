//! The real binary as an MCP server.

use std::process::Stdio as Pipe;

use serde_json::json;
use tokio::process::Child;

use crate::support::{
    ANALYZE, Fleet, Home, Http, MODERN, REVISIONS, Stdio, Topology, patiently, shop,
};

in_both_topologies!(
    every_revision_is_served_without_a_session,
    foreign_hosts_and_origins_are_forbidden
);

async fn every_revision_is_served_without_a_session(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    for revision in REVISIONS {
        let mcp = Http::new(fleet.url(), revision);
        // Before any handshake, as if another replica had answered that.
        let response = mcp.begin_call(ANALYZE, shop()).await;
        assert!(!response.headers().contains_key("mcp-session-id"));
        let answer = Http::read(response).await;
        assert_eq!(answer.structured()["Summary"]["TotalUsages"], 3);
        assert_eq!(answer.steps(), [0.0, 1.0, 2.0, 3.0]);
        assert_eq!(answer.result().get("resultType").is_some(), revision == MODERN);

        let opened = mcp.open().await;
        assert!(opened.result()["capabilities"]["tools"].is_object());
        match revision {
            MODERN => assert!(opened.result()["supportedVersions"].to_string().contains(MODERN)),
            _ => assert_eq!(opened.result()["protocolVersion"], revision),
        }
        let bad_cursor = mcp.request("tools/list", json!({"cursor": "?"})).await;
        assert_eq!(bad_cursor.response["error"]["code"], -32602);
    }
}

async fn foreign_hosts_and_origins_are_forbidden(topology: Topology) {
    let settings =
        "[adapter]\nallowed_hosts = ['tools.example']\nallowed_origins = ['https://app.example']";
    let fleet = Fleet::start(topology, settings).await;
    for (header, value, status) in [
        ("host", "evil.example", 403),
        ("host", "localhost.evil.example", 403),
        ("host", "localhost:1", 200),
        ("host", "tools.example", 200),
        ("origin", "https://evil.example", 403),
        ("origin", "null", 403),
        ("origin", "https://app.example:8443", 403),
        ("origin", "https://app.example", 200),
        ("origin", "http://localhost:6274", 200),
    ] {
        let request = fleet.mcp().post("tools/list", json!({})).header(header, value);
        assert_eq!(request.send().await.unwrap().status(), status, "{header}: {value}");
    }
}

async fn desktop(home: &Home, revision: &'static str) -> (Child, Stdio) {
    let mut command = home.flotilla(&["up", "--stdio"]);
    let mut child =
        command.stdin(Pipe::piped()).stdout(Pipe::piped()).stderr(Pipe::null()).spawn().unwrap();
    let client =
        Stdio::open(child.stdout.take().unwrap(), child.stdin.take().unwrap(), revision).await;
    (child, client)
}

#[tokio::test]
async fn stdio_carries_only_mcp_and_ends_with_its_input() {
    let home = Home::new("log.level = 'debug'");
    for revision in REVISIONS {
        let (mut child, mut stdio) = desktop(&home, revision).await;
        let id = stdio.begin_call(ANALYZE, shop(), Some(json!("t"))).await;
        stdio.close_input();
        assert_eq!(stdio.answer(id).await.structured()["Summary"]["TotalUsages"], 3);
        assert_eq!(stdio.receive().await, None);
        assert!(patiently(child.wait()).await.unwrap().success());
    }
}

#[tokio::test]
async fn stdio_opens_no_port_and_may_end_before_a_handshake() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let home = Home::new("");
    let mut command = home.flotilla(&["up", "--stdio"]);
    command.env("FLOTILLA_LISTEN", &address).env("FLOTILLA_GRPC_LISTEN", &address);
    let output = patiently(command.output()).await.unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
}

#[tokio::test]
async fn a_bad_line_on_stdio_is_answered_and_harms_no_other() {
    let home = Home::new("");
    let (_child, mut stdio) = desktop(&home, "2025-11-25").await;
    stdio.write_line("\r\n[[[\"not json").await;
    assert_eq!(stdio.receive().await.unwrap()["error"]["code"], -32700);

    stdio.write_line(r#"{"jsonrpc": "1.0", "id": 40, "method": "ping"}"#).await;
    assert_eq!(stdio.answer(40).await.response["error"]["code"], -32600);

    stdio.write_line("\u{feff}{\"jsonrpc\": \"2.0\", \"id\": 41, \"method\": \"ping\"}\r").await;
    assert_eq!(stdio.answer(41).await.result(), &json!({}));
}
