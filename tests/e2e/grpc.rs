//! The real binary's gRPC side: health, reflection, outages and shutdown.

use futures_util::stream;
use tonic::transport::Channel;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::support::{
    ANALYZE, Fleet, Home, Http, MODERN, Process, Topology, generated_project, shop,
};

const ANALYZER: &str = "flotilla.analyzer.v1.AnalyzerService";

in_both_topologies!(probes_and_health_answer, both_versions_of_reflection_list_the_services);

fn channel(process: &Process) -> Channel {
    Channel::from_shared(format!("http://{}", process.grpc)).unwrap().connect_lazy()
}

async fn probes_and_health_answer(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    for (process, service) in [(&fleet.adapter, ""), (fleet.host(), ""), (fleet.host(), ANALYZER)] {
        let request = HealthCheckRequest { service: service.into() };
        let health = HealthClient::new(channel(process)).check(request).await.unwrap();
        assert_eq!(health.get_ref().status(), ServingStatus::Serving);
        for path in ["/healthz", "/readyz", "/metrics"] {
            assert_eq!(process.get(path).await.status(), 200);
        }
    }
    fleet.mcp().call(ANALYZE, shop()).await.structured();
    let counted =
        format!(r#"grpc_calls_total{{method="{ANALYZER}.AnalyzeLoggerUsages",code="Ok"}} 1"#);
    assert!(fleet.host().metrics().await.contains(&counted));
}

async fn both_versions_of_reflection_list_the_services(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    macro_rules! services_by {
        ($version:ident) => {{
            use tonic_reflection::pb::$version::server_reflection_request::MessageRequest;
            use tonic_reflection::pb::$version::*;
            let message_request = Some(MessageRequest::ListServices(String::new()));
            let requests =
                stream::iter([ServerReflectionRequest { message_request, ..Default::default() }]);
            let mut client =
                server_reflection_client::ServerReflectionClient::new(channel(fleet.host()));
            let mut responses = client.server_reflection_info(requests).await.unwrap().into_inner();
            format!("{:?}", responses.message().await.unwrap().unwrap().message_response)
        }};
    }
    for listed in [services_by!(v1), services_by!(v1alpha)] {
        assert!(listed.contains(ANALYZER) && listed.contains("grpc.health.v1.Health"), "{listed}");
    }
}

#[tokio::test]
async fn a_service_that_is_down_says_so_and_works_again_when_it_returns() {
    let mut fleet = Fleet::start(Topology::Split, "").await;
    let mut analyzer = fleet.services.take().unwrap();
    let tools = fleet.mcp().tools().await;
    let large = generated_project(&fleet.home.join("large"), 400, 1000);
    let in_flight = fleet.mcp().begin_call(ANALYZE, large).await;

    analyzer.kill().await;
    for answer in [Http::read(in_flight).await, fleet.mcp().call(ANALYZE, shop()).await] {
        assert_eq!(answer.reason(), "SERVICE_UNAVAILABLE");
        let subject = format!("The analyzer service at http://{} is unavailable", analyzer.grpc);
        assert!(answer.text().contains(&subject), "{}", answer.text());
    }
    assert_eq!(fleet.mcp().tools().await, tools);
    assert_eq!(fleet.adapter.get("/readyz").await.status(), 200);

    let mut again = fleet.home.flotilla(&["serve", "analyzer", "--grpc-listen", &analyzer.grpc]);
    let _analyzer = Process::start(&mut again).await;
    assert_eq!(fleet.mcp().call(ANALYZE, shop()).await.structured()["Summary"]["TotalUsages"], 3);
}

#[tokio::test]
async fn a_service_without_an_address_names_the_setting() {
    let home = Home::new("");
    let adapter = Process::start(&mut home.flotilla(&["serve", "adapter"])).await;
    let answer =
        Http::new(format!("http://{}/mcp", adapter.http), MODERN).call(ANALYZE, shop()).await;
    assert_eq!(answer.reason(), "SERVICE_UNAVAILABLE");
    assert!(answer.text().contains("endpoints.analyzer"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_frozen_service_fails_its_calls_and_recovers() {
    let fleet = Fleet::start(Topology::Split, "").await;
    fleet.mcp().call(ANALYZE, shop()).await.structured();
    fleet.host().signal("STOP").await;
    assert_eq!(fleet.mcp().call(ANALYZE, shop()).await.reason(), "SERVICE_UNAVAILABLE");
    fleet.host().signal("CONT").await;
    fleet.mcp().call(ANALYZE, shop()).await.structured();
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_turns_it_unready_and_no_health_watch_holds_it_up() {
    let home = Home::new("shutdown.drain = '1h'");
    let mut process = Process::start(&mut home.flotilla(&["up"])).await;
    let watch = HealthClient::new(channel(&process)).watch(HealthCheckRequest::default()).await;
    let mut watch = watch.unwrap().into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::Serving);

    process.signal("TERM").await;
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
    assert!(process.exit().await.success());
}
