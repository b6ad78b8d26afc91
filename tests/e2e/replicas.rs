//! A process under strain: overloaded, stopping, or without its database.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{Fleet, Home, Http, Topology, Upstream, eventually};

in_both_topologies!(ten_times_the_limit_is_shed_and_the_fleet_recovers);

async fn ten_times_the_limit_is_shed_and_the_fleet_recovers(topology: Topology) {
    let upstream = Upstream::new(true);
    let (fleet, _server) =
        Fleet::with_upstream(topology, &upstream, "[limits]\ncalls_in_flight = 20").await;
    fleet.until_catalogued("up:wait").await;
    let mcp = fleet.mcp();
    let is_running =
        |reply: &reqwest::Response| reply.headers()["content-type"] == "text/event-stream";
    let mut running = Vec::new();
    // One burst may not fill it: an adapter's batch of history holds a place for a moment.
    eventually("full", async || {
        let calls = (0..200).map(|_| mcp.begin_call("call_tool", json!({"tool_name": "up:wait"})));
        for reply in join_all(calls).await {
            if is_running(&reply) {
                running.push(reply);
            } else {
                assert_eq!(Http::read(reply).await.reason(), "OVERLOADED");
            }
        }
        running.len() >= 20
    })
    .await;
    assert_eq!((running.len(), upstream.script().calls.len()), (20, 20));
    drop(running);
    eventually("recovered", async || {
        fleet.run("up:echo", json!({})).await.result()["isError"] == false
    })
    .await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_process_that_is_stopping_still_serves_and_sends_its_clients_away() {
    let fleet = Fleet::start(Topology::Split, "shutdown.pause = '1h'").await;
    for process in [&fleet.adapter, fleet.host()] {
        process.signal("TERM").await;
        eventually("unready", async || process.get("/readyz").await.status() == 503).await;
    }
    let call = json!({"name": "list_tools", "arguments": {}});
    let reply = fleet.mcp().post("tools/call", call).send().await.unwrap();
    assert_eq!(reply.headers()["connection"], "close");
    Http::read(reply).await.structured();
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_lost_database_turns_only_its_own_process_unready() {
    let mut url: reqwest::Url = flotilla_database::testing::empty_postgres().await.parse().unwrap();
    let postgres = url.socket_addrs(|| None).unwrap()[0];
    let relay = |port| {
        crate::support::Server::start(port, move |listener| async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let mut far = tokio::net::TcpStream::connect(postgres).await.unwrap();
                tokio::spawn(
                    async move { tokio::io::copy_bidirectional(&mut near, &mut far).await },
                );
            }
        })
    };
    let link = relay(0);
    url.set_port(Some(link.address.port())).unwrap();
    let fleet = Fleet::start(Topology::Split, &format!("database_url = '{url}'")).await;
    let readiness = async || fleet.host().get("/readyz").await.status();
    let add = async || fleet.mcp().call("add_memory", json!({"text": "a"})).await;
    add().await.structured();

    let port = link.stop();
    eventually("unready", async || readiness().await == 503).await;
    assert_eq!(fleet.adapter.get("/readyz").await.status(), 200);
    assert_eq!(add().await.reason(), "DATABASE_UNAVAILABLE");
    fleet.mcp().call("list_tools", json!({})).await.structured();

    let _link = relay(port);
    eventually("ready", async || readiness().await == 200).await;
    add().await.structured();
}

#[tokio::test]
async fn a_small_request_of_very_many_values_is_refused_before_it_is_parsed() {
    let fleet = Fleet::start(Topology::OneProcess, "limits.bytes_in_flight = '1 MiB'").await;
    let status_with = async |value: serde_json::Value| {
        let call = json!({"name": "get_stats", "arguments": {"x": value}});
        fleet.mcp().post("tools/call", call).send().await.unwrap().status()
    };
    assert_eq!(status_with(json!(vec![0; 10_000])).await, 503);
    assert_eq!(status_with(json!("0,".repeat(10_000))).await, 200);
}

#[tokio::test]
async fn no_tool_runs_until_it_is_known_which_are_disabled() {
    let upstream = Upstream::new(true);
    let server = upstream.serve(0);
    let home = Home::new(&format!("registry.upstreams.up.url = '{}'", server.url()));
    std::fs::write(home.join("data"), "in the way").unwrap();
    let fleet = Fleet::in_home(Topology::OneProcess, home).await;
    assert!(
        fleet.run("up:echo", json!({})).await.error().starts_with("The database is unavailable")
    );
    assert!(upstream.script().calls.is_empty());

    std::fs::remove_file(fleet.home.join("data")).unwrap();
    assert_eq!(fleet.output("up:echo", json!({})).await, json!({}));
}
