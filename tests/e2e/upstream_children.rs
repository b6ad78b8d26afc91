//! Upstreams that are child processes, and the clients' files that name them.

use serde_json::{Value, json};

use crate::support::{
    Fleet, Home, Process, child_command, child_upstream, eventually, serve_if_child,
};

const SECRET: &str = "hunter2-of-the-test";

async fn fleet_with_child(traits: &str) -> Fleet {
    let keys = child_upstream(traits, ", KEY = '${THE_KEY}'");
    let home = Home::new(&format!("[registry.upstreams.up]\nexpose = true\n{keys}"));
    let mut command = home.flotilla(&["up"]);
    command.env("THE_KEY", SECRET).env("OTHER_KEY", "x").env("FLOTILLA_LOG__LEVEL", "debug");
    Fleet { adapter: Process::start(&mut command).await, services: None, home }
}

/// This test is also the child: see `child_upstream`.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_child_gets_a_minimal_environment_and_its_secrets() {
    serve_if_child().await;
    let fleet = fleet_with_child("").await;
    let env = &fleet.output("up:about", json!({})).await["env"];
    assert_eq!(env["KEY"], SECRET);
    assert!(
        env["PATH"].is_string() && env["OTHER_KEY"].is_null() && env["THE_KEY"].is_null(),
        "{env}"
    );
}

#[tokio::test]
async fn children_of_both_eras_work_however_noisy() {
    for traits in ["noisy", "modern noisy", "slow"] {
        let fleet = fleet_with_child(traits).await;
        fleet.mcp().tool("up_echo").await;
        assert_eq!(fleet.run("up:steps", json!({})).await.steps(), [1.0, 2.0, 3.0]);
        fleet.output("up:grow", json!({})).await;
        fleet.until_catalogued("up:grown10").await;
    }
}

#[tokio::test]
async fn a_child_that_dies_is_restarted_and_its_secret_is_shown_nowhere() {
    let fleet = fleet_with_child("").await;
    let pid = async || fleet.output("up:about", json!({})).await["pid"].clone();
    let first = pid().await;
    assert_eq!(pid().await, first);

    let failed = fleet.run("up:exit", json!({})).await;
    assert!(
        failed.error().contains("giving up with ${THE_KEY}. The call may have run"),
        "{}",
        failed.error()
    );
    assert_ne!(pid().await, first);

    let stored = std::fs::read_dir(fleet.home.join("data")).unwrap();
    let stored = stored.map(|file| std::fs::read(file.unwrap().path()).unwrap_or_default());
    let shown =
        [fleet.adapter.log(), fleet.command(&["upstream", "list", "--json"]).await.unwrap()];
    for text in stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain(shown) {
        assert!(!text.contains(SECRET));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_child_is_left_behind() {
    let is_running = |pid: &Value| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    };
    for signal in ["TERM", "KILL"] {
        let mut fleet = fleet_with_child("stubborn").await;
        let pid = fleet.output("up:about", json!({})).await["pid"].clone();
        assert!(is_running(&pid));
        fleet.adapter.signal(signal).await;
        fleet.adapter.exit().await;
        eventually("gone", async || !is_running(&pid)).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_clients_file_is_imported_and_flotilla_does_not_start_itself_for_ever() {
    let (flotilla, home) = (env!("CARGO_BIN_EXE_flotilla"), Home::new(""));
    let (program, arguments) = child_command();
    let script =
        "exec \"$0\" up --stdio --mcp-config mcp.json --config flotilla.toml --data-dir data";
    let servers = json!({"mcpServers": {
        "my server": {"command": program, "args": arguments, "env": {"FIXTURE_UPSTREAM": "${UNSET:-modern}"}},
        "off": {"command": program, "disabled": true},
        "direct": {"command": flotilla, "args": ["up", "--stdio", "--mcp-config", "mcp.json"]},
        "hidden": {"command": "sh", "args": ["-c", script, flotilla], "env": {"FLOTILLA_SEARCH__DOWNLOAD": false}},
    }});
    std::fs::write(home.join("mcp.json"), servers.to_string()).unwrap();
    let adapter = Process::start(&mut home.flotilla(&["up", "--mcp-config", "mcp.json"])).await;
    let fleet = Fleet { adapter, services: None, home };

    assert_eq!(fleet.output("my server:echo", json!({})).await, json!({}));
    let listed = fleet.command(&["upstream", "list"]).await.unwrap();
    assert!(
        listed.contains("it is disabled") && listed.contains("it is Flotilla itself"),
        "{listed}"
    );
    let nested =
        fleet.output("hidden:list_tools", json!({"limit": 1000})).await["tools"].to_string();
    assert!(nested.contains("find_tools") && !nested.contains("hidden:"), "{nested}");
}
