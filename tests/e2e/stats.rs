//! `get_stats`, `get_fleet_stats` and `flotilla status`.

use flotilla_proto::stats::v1::stats_service_client::StatsServiceClient;
use flotilla_proto::stats::v1::{CallRecord, GetStatsRequest, ReportCallsRequest};
use serde_json::{Value, json};
use tonic::transport::Channel;

use crate::memory::rig::{Agent, Engine, Model, home, printed};
use crate::support::{Home, Process, eventually};

on_both_engines!(every_figure_is_measured_and_shared_by_replicas);

fn client(process: &Process) -> StatsServiceClient<Channel> {
    let address = Channel::from_shared(format!("http://{}", process.grpc)).unwrap();
    StatsServiceClient::new(address.connect_lazy())
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap()
}

async fn every_figure_is_measured_and_shared_by_replicas(engine: Engine) {
    let model = Model::start().await;
    let settings = format!("log.level = 'debug'\nmemory.name = 'attic'\n{}", model.settings);
    let home = home(engine, &settings).await;
    let (agent, replica) = tokio::join!(Agent::start(&home), Agent::start(&home));

    let empty = agent.mcp.call("get_stats", json!({"ignored": 1})).await;
    let size = empty.structured()["database_size_mb"].as_f64().unwrap();
    let lines = "Memory System Statistics:\nTotal Memories: 0\nTotal Chunks: 0";
    assert_eq!(empty.text(), format!("{lines}\nDatabase Size: {size:.2} MB\nGraph Name: attic"));
    assert_eq!(empty.structured().as_object().unwrap().len(), 4);
    let log = agent.process.log();
    for event in ["get_stats_requested", "stats_retrieved", "get_stats_success"] {
        assert!(log.contains(event), "{log}");
    }
    assert!(!log.contains("embedding model"), "{log}");

    // The chunk and the query each miss the cache once, and the query then hits it.
    agent.add("A puppy.", json!({})).await;
    agent.until_hybrid().await;
    agent.until_hybrid().await;
    eventually("the replica knows", async || {
        let stats = replica.mcp.call("get_stats", json!({})).await;
        stats.text().contains("\nCache Hit Rate: 33.3%\nAvg Query Latency: ")
            && stats.structured()["avg_query_latency_ms"].as_f64().unwrap() > 0.0
    })
    .await;

    agent.add(&"Many more words. ".repeat(20_000), json!({})).await;
    let grown = replica.call("get_stats", json!({})).await;
    assert!(grown["database_size_mb"].as_f64().unwrap() > size + 0.3, "{grown}");
    assert_eq!(grown["total_memories"], 2);
}

#[tokio::test]
async fn a_service_that_is_down_fails_only_what_needs_it() {
    let home = Home::new("services = ['memory', 'registry', 'stats']");
    let mut others = Process::start(&mut home.flotilla(&["serve", "memory", "registry"])).await;
    let mut front = home.flotilla(&["serve", "adapter", "stats"]);
    for service in ["MEMORY", "REGISTRY"] {
        front.env(format!("FLOTILLA_ENDPOINTS__{service}"), format!("http://{}", others.grpc));
    }
    let agent = Agent::of(Process::start(&mut front).await);
    let health = async || {
        let fleet = agent.call("get_fleet_stats", json!({})).await;
        ["memory", "stats"].map(|name| named(&fleet["services"], name)["healthy"] == true)
    };
    eventually("both are healthy", async || health().await == [true, true]).await;
    assert_eq!(agent.totals().await, [0, 0]);

    #[cfg(unix)]
    {
        others.signal("STOP").await;
        assert_eq!(health().await, [false, true]);
    }
    others.kill().await;
    let fleet = agent.call("get_fleet_stats", json!({})).await;
    assert!(named(&fleet["services"], "memory")["error"].as_str().unwrap().contains("unavailable"));
    assert!(fleet["warnings"][0].as_str().unwrap().starts_with("Upstreams are missing."));

    let failed = agent.mcp.call("get_stats", json!({})).await;
    assert_eq!(failed.reason(), "SERVICE_UNAVAILABLE");
    assert!(failed.text().starts_with("Error: Failed to retrieve statistics - The memory service"));
    assert!(agent.process.log().contains("get_stats_core_error"));
    let status = client(&agent.process).get_stats(GetStatsRequest {}).await.unwrap_err();
    assert_eq!(status.code(), tonic::Code::Unavailable);
}

#[tokio::test]
async fn reported_calls_and_upstreams_appear_in_the_tool_and_the_command() {
    let home = Home::new("[registry.upstreams.lost]\ncommand = './no-such-program'");
    let agent = Agent::start(&home).await;
    let calls = (1..=100).map(|n| CallRecord {
        tool: "files:read".into(),
        outcome: if n <= 4 { "CANCELLED" } else { "OK" }.into(),
        duration_micros: n * 1000,
        tokens_saved: 7,
        ..CallRecord::default()
    });
    let batch = ReportCallsRequest { calls: calls.collect(), dropped: 3 };
    client(&agent.process).report_calls(batch).await.unwrap();

    let fleet = agent.call("get_fleet_stats", json!({"window": "15m"})).await;
    let tool = &fleet["tools"][0];
    assert_eq!([&tool["calls"], &tool["errors"], &tool["tokens_saved"]], [100, 4, 700]);
    for (key, exact) in [("p50_ms", 50.0), ("p95_ms", 95.0)] {
        assert!((tool[key].as_f64().unwrap() / exact - 1.0).abs() < 0.02, "{tool}");
    }
    assert_eq!(fleet["dropped_records"], 3);
    let bad_window = agent.mcp.call("get_fleet_stats", json!({"window": "lately"})).await;
    assert_eq!(bad_window.reason(), "INVALID_ARGUMENT");

    let status = ["status", "--server", &agent.process.http];
    eventually("the upstream has failed", async || {
        let tables = printed(&home, &status).await;
        let words = Vec::from_iter(tables.split_whitespace()).join(" ");
        ["memory healthy", "lost unavailable 0", "files:read 100 4 "]
            .iter()
            .all(|it| words.contains(it))
    })
    .await;
    let line: Value = printed(&home, &[&status[..], &["--json"]].concat()).await.parse().unwrap();
    assert_eq!(named(&line["tools"], "files:read"), tool);
}
