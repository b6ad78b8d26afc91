//! Other people's clients against the real binary. `.ci/run` installs them and runs these.

use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{
    ANALYZE, Fleet, Home, MODERN, ProbeFleet, Topology, in_repository, patiently, shop,
};

const FLOTILLA: &str = env!("CARGO_BIN_EXE_flotilla");
const TOPOLOGIES: [Topology; 2] = [Topology::OneProcess, Topology::Split];

/// Standard output and standard error of a command that must succeed.
pub async fn succeed(command: &mut Command) -> (String, String) {
    let output = patiently(command.output()).await.unwrap_or_else(|e| panic!("{command:?}: {e}"));
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}\n{out}\n{err}");
    (out, err)
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn the_python_sdk_works_in_both_eras_on_both_transports() {
    let fleet = Fleet::start(Topology::OneProcess, "").await;
    let split = Fleet::start(Topology::Split, "").await;
    for (mode, revision) in [("legacy", "2025-11-25"), ("auto", MODERN)] {
        for target in [&[fleet.url().as_str()][..], &[&split.url()], &[FLOTILLA, "up", "--stdio"]] {
            let mut python = fleet.home.command("python");
            python.arg(in_repository("tests/clients/python_sdk.py"));
            python.args([mode, ANALYZE, &shop().to_string()]).args(target);
            let seen: Value = succeed(&mut python).await.0.parse().unwrap();

            assert_eq!(seen["revision"], revision);
            assert!(seen["tools"].as_array().unwrap().contains(&json!(ANALYZE)));
            assert_eq!(seen["progress"][0], json!([0.0, 3.0, "Starting analysis"]));
            assert_eq!(seen["progress"][3], json!([3.0, 3.0, null]));
            assert_eq!(seen["result"]["structuredContent"]["Summary"]["TotalUsages"], 3);
        }
    }
}

#[tokio::test]
#[ignore = "needs the TypeScript SDK"]
async fn the_typescript_sdk_accepts_results_and_errors_and_sees_the_last_step_on_stdio() {
    let home = Home::new("");
    let mut node = home.command("node");
    node.arg(in_repository("tests/clients/typescript_sdk.cjs"));
    node.args([ANALYZE, &shop().to_string(), FLOTILLA, "up", "--stdio"]);
    let seen: Value = succeed(&mut node).await.0.parse().unwrap();
    assert_eq!(seen, json!({"totalUsages": 3, "errorAccepted": true, "sawEveryStep": true}));
}

#[tokio::test]
#[ignore = "needs Inspector"]
async fn inspector_has_no_complaint_about_any_definition() {
    let fleet = Fleet::start(Topology::OneProcess, "").await;
    let probe = ProbeFleet::start(Topology::OneProcess).await;
    for (url, era, tool) in [
        (fleet.url(), "modern", ANALYZE),
        (fleet.url(), "legacy", ANALYZE),
        (probe.url.clone(), "modern", "echo"),
    ] {
        let mut inspector = fleet.home.command("mcp-inspector");
        inspector.env("HOME", fleet.home.join(""));
        inspector.args([
            "--cli",
            &url,
            "--protocol-era",
            era,
            "--method",
            "tools/list",
            "--strict",
        ]);
        let (listing, complaints) = succeed(&mut inspector).await;
        assert!(listing.contains(tool), "{listing}");
        assert_eq!(complaints, "");
    }
}

#[tokio::test]
#[ignore = "needs grpcurl"]
async fn grpcurl_needs_no_proto_files() {
    for topology in TOPOLOGIES {
        let fleet = Fleet::start(topology, "").await;
        let grpcurl = |data: Value, verb: &[&str]| {
            let mut command = Command::new("grpcurl");
            command.args(["-plaintext", "-d", &data.to_string(), &fleet.host().grpc]).args(verb);
            command
        };
        let method = "flotilla.analyzer.v1.AnalyzerService/AnalyzeLoggerUsages";
        let (described, _) = succeed(&mut grpcurl(json!({}), &["describe"])).await;
        assert!(described.contains(ANALYZE), "{described}");

        let (health, _) = succeed(&mut grpcurl(json!({}), &["grpc.health.v1.Health/Check"])).await;
        assert!(health.contains("SERVING"));

        let (events, _) = succeed(&mut grpcurl(shop(), &[method])).await;
        assert!(
            events.contains("Starting analysis") && events.contains("\"TotalUsages\": 3"),
            "{events}"
        );

        let refused = grpcurl(json!({}), &[method]).output().await.unwrap();
        let refused = String::from_utf8(refused.stderr).unwrap();
        assert!(
            refused.contains("InvalidArgument") && refused.contains("fieldViolations"),
            "{refused}"
        );
    }
}

#[tokio::test]
#[ignore = "needs grpcio"]
async fn the_python_client_of_the_manual_shows_progress_and_errors() {
    let fleet = Fleet::start(Topology::Split, "").await;
    let mut protoc = fleet.home.command("python");
    protoc.args(["-m", "grpc_tools.protoc", "--python_out=.", "--grpc_python_out=.", "-I"]);
    protoc.arg(in_repository("proto"));
    let files = ["analyzer/v1/analyzer", "mcp/v1/annotations", "mcp/v1/progress"];
    succeed(protoc.args(files.map(|file| format!("flotilla/{file}.proto")))).await;

    let client = |csproj: &str| {
        let mut python = fleet.home.command("python");
        python.env("PYTHONPATH", ".").arg(in_repository("examples/python/analyze.py"));
        python.args([&fleet.host().grpc, csproj]);
        python
    };
    let (usages, progress) =
        succeed(&mut client(shop()["fullPathToCsproj"].as_str().unwrap())).await;
    assert!(progress.starts_with("0/3 Starting analysis\n"), "{progress}");
    assert!(usages.contains("Checkout.cs:10 LogInformation"), "{usages}");

    let failed = client("Shop.csproj").output().await.unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert!(String::from_utf8(failed.stderr).unwrap().starts_with("PATH_NOT_ABSOLUTE: "));
}
