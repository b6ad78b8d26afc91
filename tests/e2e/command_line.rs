//! `flotilla` as a person or a script runs it.

use std::process::{Output, Stdio};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::support::{ANALYZE, Fleet, Home, Http, MODERN, Topology, patiently, shop};

in_both_topologies!(call_takes_any_address_of_the_fleet, call_finds_the_fleet_that_is_running);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

async fn run(command: &mut Command) -> Ran {
    patiently(command.output()).await.unwrap().into()
}

fn total_usages(ran: &Ran) -> Value {
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
    ran.out.parse::<Value>().unwrap()["Summary"]["TotalUsages"].clone()
}

#[tokio::test]
async fn up_prints_a_client_configuration_that_works() {
    let home = Home::new("");
    let mut child = home.flotilla(&["up"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut greeting = String::new();
    while !greeting.ends_with("\n}\n") {
        greeting += &(patiently(lines.next_line()).await.unwrap().unwrap() + "\n");
    }
    let configuration: Value = greeting[greeting.find('{').unwrap()..].parse().unwrap();
    let url = configuration["mcpServers"]["flotilla"]["url"].as_str().unwrap();
    assert_eq!(Http::new(url, MODERN).tool(ANALYZE).await["annotations"]["readOnlyHint"], true);
}

#[tokio::test]
async fn call_needs_no_server() {
    let home = Home::new("");
    let for_people = run(&mut home.flotilla(&["call", ANALYZE, &shop().to_string()])).await;
    assert_eq!(total_usages(&for_people), 3);
    assert!(for_people.out.lines().count() > 10);

    let mut command = home.flotilla(&["call", ANALYZE, "-", "--json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let piped = format!("\u{feff}{}\r\n", shop());
    child.stdin.take().unwrap().write_all(piped.as_bytes()).await.unwrap();
    let for_scripts = Ran::from(child.wait_with_output().await.unwrap());
    assert_eq!(total_usages(&for_scripts), 3);
    assert_eq!(for_scripts.out.lines().count(), 1);
}

async fn call_takes_any_address_of_the_fleet(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    let grpc = &fleet.host().grpc;
    for server in [
        fleet.url(),
        format!("http://{}", fleet.adapter.http),
        format!("http://{grpc}"),
        grpc.clone(),
    ] {
        let arguments = ["call", ANALYZE, &shop().to_string(), "--server", &server];
        assert_eq!(
            total_usages(&run(&mut Home::new("").flotilla(&arguments)).await),
            3,
            "{server}"
        );
    }
    assert!(fleet.host().metrics().await.contains(r#"AnalyzeLoggerUsages",code="Ok"} 4"#));
}

async fn call_finds_the_fleet_that_is_running(topology: Topology) {
    let fleet = Fleet::start(topology, "").await;
    let mut command = fleet.home.flotilla(&["call", ANALYZE, &shop().to_string()]);
    assert_eq!(total_usages(&run(command.env("FLOTILLA_LISTEN", &fleet.adapter.http)).await), 3);
    assert!(fleet.host().metrics().await.contains(r#"AnalyzeLoggerUsages",code="Ok"} 1"#));
}

#[tokio::test]
async fn a_failed_call_exits_with_1_and_says_why() {
    let home = Home::new("");
    let relative = r#"{"fullPathToCsproj": "a.csproj"}"#;
    for (arguments, cause) in [
        ([ANALYZE, relative], "must be absolute"),
        ([ANALYZE, "[]"], "must be a JSON object"),
        (["no_such_tool", "{}"], "Unknown tool 'no_such_tool'"),
    ] {
        let ran = run(home.flotilla(&["call"]).args(arguments)).await;
        assert_eq!((ran.code, ran.out.as_str()), (1, ""));
        assert!(ran.err.starts_with("Error: ") && ran.err.contains(cause), "{}", ran.err);
    }

    let ran = run(&mut home.flotilla(&["call", ANALYZE, relative, "--json"])).await;
    assert_eq!(ran.code, 1);
    assert_eq!(ran.out.parse::<Value>().unwrap()["error"]["reason"], "PATH_NOT_ABSOLUTE");
}

#[tokio::test]
async fn a_server_that_has_stopped_is_an_error_not_a_reason_to_run_in_process() {
    let mut fleet = Fleet::start(Topology::OneProcess, "").await;
    fleet.adapter.kill().await;
    let ran = run(&mut fleet.home.flotilla(&["tools", "--server", &fleet.url()])).await;
    assert_eq!(ran.code, 1);
    assert!(ran.err.contains(&format!("cannot reach a fleet at http://{}", fleet.adapter.http)));
}

#[tokio::test]
async fn tools_lists_those_of_the_services_that_are_on() {
    let listed = run(&mut Home::new("").flotilla(&["tools"])).await;
    assert!(listed.out.contains(&format!("{ANALYZE}(fullPathToCsproj)\n    Lists every")));

    let none = run(&mut Home::new("services = []").flotilla(&["tools", "--json"])).await;
    assert_eq!(none.out.parse::<Value>().unwrap(), json!({"tools": []}));
}

#[tokio::test]
async fn a_failed_start_names_what_to_change() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (settings, arguments, cause) in [
        ("[analyzer]\nrots = []", &["up"][..], "unknown setting analyzer.rots"),
        ("analyzer.roots = ['gone']", &["up"], "analyzer.roots"),
        ("services = []", &["serve", "analyzer"], "services leaves it out"),
        ("", &["serve", "analyser"], "expected adapter, analyzer"),
        ("", &["up", "--config", "gone.toml"], "cannot read gone.toml"),
        ("", &["up", "--grpc-listen", &taken], "another address with --grpc-listen"),
    ] {
        let ran = run(&mut Home::new(settings).flotilla(arguments)).await;
        assert!(ran.code != 0 && ran.err.contains(cause), "{}", ran.err);
    }
}
