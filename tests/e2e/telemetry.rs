//! Audit lines, metrics and traces.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

use crate::support::{
    ANALYZE, Fleet, Home, Http, MODERN, Process, Secured, Server, Topology, Upstream, eventually,
    shop, tool,
};

in_both_topologies!(each_call_and_each_refusal_has_one_audit_line);

async fn each_call_and_each_refusal_has_one_audit_line(topology: Topology) {
    let server = Upstream::new(true).serve(0);
    let settings = format!(
        "log.format = 'json'\nregistry.upstreams.up = {{ url = '{}', expose = true }}",
        server.url()
    );
    let secured = Secured::start(topology, &settings, &["agent --tool analyze* --tool up:*"]).await;
    let agent = secured.holder(0);
    agent.call(ANALYZE, shop()).await.structured();
    agent.call("up_echo", json!({"text": "private words"})).await.result();
    agent.call("get_stats", json!({})).await;
    agent.request("tools/call", json!({"name": "no\"such", "arguments": {}})).await;
    assert_eq!(secured.http_status("flk_wrong").await, 401);

    let log = secured.fleet.adapter.log()
        + &secured.fleet.services.as_ref().map(Process::log).unwrap_or_default();
    assert!(!log.contains("private words") && !log.contains("flk_"));
    let lines = log
        .lines()
        .map(|line| line.parse::<Value>().unwrap())
        .filter(|line| line["target"] == "audit");
    let mut lines: Vec<_> = lines
        .map(|line| json!([line["outcome"], line["tool"], line["caller"]]).to_string())
        .collect();
    lines.sort();
    let expected = [
        json!(["OK", ANALYZE, "key:agent"]),
        json!(["OK", "up:echo", "key:agent"]),
        json!(["PERMISSION_DENIED", "get_stats", "key:agent"]),
        json!(["UNAUTHENTICATED", null, null]),
        json!(["UNKNOWN_TOOL", "no\"such", "key:agent"]),
    ];
    assert_eq!(lines, expected.map(|line| line.to_string()));
}

#[tokio::test]
async fn callers_and_upstreams_cannot_shape_the_metrics() {
    let upstream = Upstream::new(true);
    upstream.script().tools.push(tool("a\"}\nb", ""));
    let (fleet, _server) = Fleet::with_upstream(Topology::OneProcess, &upstream, "").await;
    for name in ["made-up-1", "made-up-2", "up:a\"}\nb"] {
        fleet.run(name, json!({})).await;
    }
    let counted = r#"flotilla_tool_calls_total{tool="up:a_}_b",outcome="OK"} 1"#;
    eventually("counted", async || fleet.adapter.metrics().await.contains(counted)).await;
    let metrics = fleet.adapter.metrics().await;
    assert!(
        metrics.contains(r#"{tool="(unknown)",outcome="TOOL_NOT_FOUND"} 2"#)
            && !metrics.contains("made-up")
    );
}

#[tokio::test]
async fn calls_go_on_while_stats_is_down_and_the_drops_are_counted() {
    let home =
        Home::new(&format!("endpoints.stats = '{}'", Server::http(axum::Router::new(), 0).url()));
    let process = Process::start(&mut home.flotilla(&["serve", "adapter", "analyzer"])).await;
    Http::new(format!("http://{}/mcp", process.http), MODERN)
        .call(ANALYZE, shop())
        .await
        .structured();
    eventually("counted", async || {
        process.metrics().await.contains("flotilla_history_dropped_calls_total 1")
    })
    .await;
}

#[tokio::test]
async fn one_trace_runs_from_the_client_through_every_process_to_the_upstream() {
    let spans = Arc::new(Mutex::new(Vec::<Span>::new()));
    let received = Arc::clone(&spans);
    let collect = async move |body: Bytes| {
        let scopes = ExportTraceServiceRequest::decode(body)
            .unwrap()
            .resource_spans
            .into_iter()
            .flat_map(|it| it.scope_spans);
        received.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
    };
    let collector =
        Server::http(axum::Router::new().route("/v1/traces", axum::routing::post(collect)), 0);
    let upstream = Upstream::new(true);
    let server = upstream.serve(0);
    let home = Home::new(&format!("registry.upstreams.up.url = '{}'", server.url()));
    let traced = |role| {
        let mut command = home.flotilla(&["serve", role]);
        command
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url())
            .env("OTEL_BSP_SCHEDULE_DELAY", "50");
        command
    };
    let registry = Process::start(&mut traced("registry")).await;
    let adapter = Process::start(
        traced("adapter").env("FLOTILLA_ENDPOINTS__REGISTRY", format!("http://{}", registry.grpc)),
    )
    .await;

    let (trace, mut parent) = ("11".repeat(16), "22".repeat(8));
    let call = json!({"name": "call_tool", "arguments": {"tool_name": "up:echo"}, "_meta": {"traceparent": format!("00-{trace}-{parent}-01")}});
    Http::new(format!("http://{}/mcp", adapter.http), MODERN)
        .request("tools/call", call)
        .await
        .structured();
    eventually("exported", async || spans.lock().unwrap().len() == 3).await;

    let hex = |id: &[u8]| id.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    for name in ["call_tool", "flotilla.registry.v1.RegistryService.CallTool", "up:echo"] {
        let span = spans.lock().unwrap().iter().find(|span| span.name == name).unwrap().clone();
        assert_eq!([hex(&span.trace_id), hex(&span.parent_span_id)], [trace.clone(), parent]);
        parent = hex(&span.span_id);
    }
    assert_eq!(
        upstream.script().calls[0]["_meta"]["traceparent"],
        format!("00-{trace}-{parent}-01")
    );
}
