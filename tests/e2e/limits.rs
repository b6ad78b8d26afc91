//! Each limit refuses with its name and value, and allows everything below it.

use bytesize::ByteSize;
use flotilla_probe::proto::{Everything, WorkRequest};
use flotilla_runtime::Limits;
use serde_json::{Value, json};
use tonic::{Code, Status};

use crate::support::{Http, MODERN, ProbeFleet, Topology, eventually};

in_both_topologies!(
    messages_may_be_larger_than_the_libraries_allow,
    a_large_result_is_refused,
    calls_past_the_limit_are_shed,
);

fn assert_exhausted(status: &Status, limit: &str) {
    assert_eq!(status.code(), Code::ResourceExhausted, "{status}");
    assert!(status.message().contains(limit), "{status}");
}

/// rmcp and tonic each stop at 4 MiB by default.
async fn messages_may_be_larger_than_the_libraries_allow(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let text = "x".repeat(5 << 20);
    assert!(fleet.mcp().call("echo", json!({"Text": text})).await.structured()["Text"] == text);
}

#[tokio::test]
async fn a_large_request_is_refused_on_every_transport() {
    const LIMIT: &str = "limits.request_size (64.0 KiB)";
    let limits = Limits { request_size: ByteSize::kib(64), ..Limits::default() };
    let fleet = ProbeFleet::with_limits(Topology::OneProcess, limits).await;
    let text = "x".repeat(1 << 20);

    let params = json!({"name": "echo", "arguments": {"Text": text}});
    let response = fleet.mcp().post("tools/call", params).send().await.unwrap();
    assert_eq!(response.status(), 413);
    assert!(response.text().await.unwrap().contains(LIMIT));

    let mut stdio = fleet.stdio(MODERN).await;
    let refused = stdio.call("echo", json!({"Text": text}), None).await.response;
    assert!(refused["error"]["message"].as_str().unwrap().contains(LIMIT));
    stdio.call("echo", json!({}), None).await.structured();

    let request = Everything { text, ..Default::default() };
    assert_exhausted(&fleet.grpc_client().echo(request).await.unwrap_err(), LIMIT);
}

#[tokio::test]
async fn deep_arguments_are_refused_however_deep() {
    let fleet = ProbeFleet::start(Topology::OneProcess).await;
    // The arguments and `free` are two levels.
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth - 2), "]".repeat(depth - 2));
    let message = |depth| {
        let params =
            format!(r#"{{"name":"echo","arguments":{{"free":{{"a":{}}}}}}}"#, nested(depth));
        format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":99}}"#)
    };
    let http = Http::new(&fleet.url, "2025-11-25");
    let mut stdio = fleet.stdio("2025-11-25").await;
    for depth in [100, 101, 100_000] {
        let response = http.post("", json!({})).body(message(depth)).send().await.unwrap();
        stdio.write_line(&message(depth)).await;
        for answer in [Http::read(response).await, stdio.answer(99).await] {
            if depth == 100 {
                assert_eq!(
                    answer.structured()["free"]["a"],
                    nested(depth).parse::<Value>().unwrap()
                );
            } else {
                assert_eq!(answer.reason(), "NESTED_TOO_DEEPLY");
                assert!(answer.text().contains("limits.json_depth (100)"));
            }
        }
    }
}

async fn a_large_result_is_refused(topology: Topology) {
    const LIMIT: &str = "limits.result_size (64.0 KiB)";
    let limits = Limits { result_size: ByteSize::kib(64), ..Limits::default() };
    let fleet = ProbeFleet::with_limits(topology, limits).await;
    fleet.mcp().call("work", json!({"resultLength": 65_000})).await.structured();

    let answer = fleet.mcp().call("work", json!({"resultLength": 66_000})).await;
    assert_eq!(answer.reason(), "RESULT_TOO_LARGE");
    assert!(answer.text().contains(LIMIT));

    let request = WorkRequest { result_length: 66_000, ..Default::default() };
    let mut events = fleet.grpc_client().work(request).await.unwrap().into_inner();
    assert_exhausted(&events.message().await.unwrap_err(), LIMIT);
}

async fn calls_past_the_limit_are_shed(topology: Topology) {
    const LIMIT: &str = "limits.calls_in_flight (1)";
    let limits = Limits { calls_in_flight: 1, ..Limits::default() };
    let fleet = ProbeFleet::with_limits(topology, limits).await;
    // It passes adapter and service, yet counts once.
    let arguments = json!({"steps": [0], "ending": "WAIT_FOR_CANCELLATION"});
    let running = fleet.mcp().begin_call("work", arguments).await;
    assert_eq!(fleet.probe.started(), 1);

    let shed = fleet.mcp().call("echo", json!({})).await;
    assert_eq!(shed.reason(), "OVERLOADED");
    assert!(shed.text().contains(LIMIT));
    assert_exhausted(&fleet.grpc_client().administer(()).await.unwrap_err(), LIMIT);

    drop(running);
    let is_served = async || fleet.mcp().call("echo", json!({})).await.result()["isError"] == false;
    eventually("capacity returns", is_served).await;
}

#[tokio::test]
async fn bytes_past_the_limit_are_shed() {
    const LIMIT: &str = "limits.bytes_in_flight (1.0 KiB)";
    let limits = Limits { bytes_in_flight: ByteSize::kib(1), ..Limits::default() };
    let fleet = ProbeFleet::with_limits(Topology::OneProcess, limits).await;
    let text = "x".repeat(2000);

    let params = json!({"name": "echo", "arguments": {"Text": text}});
    let response = fleet.mcp().post("tools/call", params).send().await.unwrap();
    assert_eq!(response.status(), 503);
    assert!(response.text().await.unwrap().contains(LIMIT));

    let shed = fleet.stdio(MODERN).await.call("echo", json!({"Text": text}), None).await;
    assert!(shed.text().contains(LIMIT));
    let request = Everything { text, ..Default::default() };
    assert_exhausted(&fleet.grpc_client().echo(request).await.unwrap_err(), LIMIT);
}
