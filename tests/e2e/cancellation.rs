//! Whatever ends a call also ends its work.

use std::time::Duration;

use flotilla_probe::proto::{Ending, WorkRequest};
use flotilla_runtime::Limits;
use serde_json::{Value, json};
use tonic::Code;

use crate::support::{Http, ProbeFleet, REVISIONS, Topology, eventually};

in_both_topologies!(
    a_disconnect_stops_the_work,
    a_cancellation_on_stdio_stops_the_work,
    the_end_of_stdio_stops_the_work,
    the_call_timeout_stops_the_work,
    calls_in_flight_finish_at_shutdown,
);

fn endless() -> Value {
    json!({"steps": [0], "ending": "WAIT_FOR_CANCELLATION"})
}

async fn started(fleet: &ProbeFleet, calls: usize) {
    eventually("the work starts", async || fleet.probe.started() == calls).await;
}

async fn stopped(fleet: &ProbeFleet) {
    eventually("the work stops", async || fleet.probe.ended() == fleet.probe.started()).await;
}

async fn a_disconnect_stops_the_work(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    for revision in REVISIONS {
        let mcp = Http::new(&fleet.url, revision);
        let before = fleet.probe.started();
        let streaming = mcp.begin_call("work", endless()).await;
        let silent = tokio::spawn(async move { mcp.call("hang", json!({})).await });
        started(&fleet, before + 2).await;

        drop(streaming);
        silent.abort();
        stopped(&fleet).await;
    }
}

async fn a_cancellation_on_stdio_stops_the_work(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    for (earlier, revision) in REVISIONS.into_iter().enumerate() {
        let mut stdio = fleet.stdio(revision).await;
        let id = stdio.begin_call("work", endless(), None).await;
        started(&fleet, earlier + 1).await;

        stdio.notify("notifications/cancelled", json!({"requestId": id})).await;
        stopped(&fleet).await;
        // This would fail on an answer to the cancelled call.
        stdio.call("echo", json!({}), None).await.structured();
    }
}

#[tokio::test]
async fn over_http_nobody_can_cancel_a_call_by_its_id() {
    let fleet = ProbeFleet::start(Topology::OneProcess).await;
    let mcp = Http::new(&fleet.url, "2025-11-25");
    let call =
        mcp.begin_call("work", json!({"steps": [0], "ending": "RESULT_WHEN_RELEASED"})).await;

    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    let response = mcp.post("", json!({})).body(cancel.to_string()).send().await.unwrap();
    assert_eq!(response.status(), 202);
    fleet.probe.release();
    Http::read(call).await.structured();
}

async fn the_end_of_stdio_stops_the_work(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let mut stdio = fleet.stdio("2025-11-25").await;
    stdio.begin_call("work", endless(), None).await;
    started(&fleet, 1).await;
    stdio.close_input();
    stopped(&fleet).await;
}

async fn the_call_timeout_stops_the_work(topology: Topology) {
    let limits = Limits { call_timeout: Duration::from_millis(700), ..Limits::default() };
    let fleet = ProbeFleet::with_limits(topology, limits).await;
    for (tool, arguments) in [("work", endless()), ("hang", json!({}))] {
        let answer = fleet.mcp().call(tool, arguments).await;
        assert_eq!(answer.reason(), "DEADLINE_EXCEEDED");
        assert!(answer.text().contains("limits.call_timeout (700ms)"), "{}", answer.text());
        stopped(&fleet).await;
    }
}

#[tokio::test]
async fn a_grpc_deadline_ends_a_stream_too() {
    let fleet = ProbeFleet::start(Topology::OneProcess).await;
    let mut client = fleet.grpc_client();
    client.administer(()).await.unwrap();
    let work = WorkRequest { ending: Ending::WaitForCancellation.into(), ..Default::default() };
    let mut request = tonic::Request::new(work);
    request.set_timeout(Duration::from_secs(1));

    let mut events = client.work(request).await.unwrap().into_inner();
    assert_eq!(events.message().await.unwrap_err().code(), Code::DeadlineExceeded);
    stopped(&fleet).await;
}

async fn calls_in_flight_finish_at_shutdown(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let arguments = json!({"steps": [0], "ending": "RESULT_WHEN_RELEASED", "resultLength": 1});
    let call = fleet.mcp().begin_call("work", arguments).await;

    fleet.begin_shutdown();
    let is_refused = async || fleet.mcp().post("tools/list", json!({})).send().await.is_err();
    eventually("new calls are refused", is_refused).await;
    fleet.probe.release();
    assert_eq!(Http::read(call).await.structured(), &json!({"text": "r"}));
}
