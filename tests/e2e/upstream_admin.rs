//! `flotilla upstream` and `flotilla tool`.

use serde_json::{Value, json};

use crate::support::{Fleet, Home, Process, Topology, Upstream, eventually, names, tool};

async fn replica(of: &Fleet, settings: &str) -> Fleet {
    let home = Home::new(settings);
    let mut command = home.flotilla(&["up"]);
    let adapter = Process::start(command.env("FLOTILLA_DATA_DIR", of.home.join("data"))).await;
    Fleet { adapter, services: None, home }
}

async fn replicas_see_each_others_changes(settings: &str) {
    let settings = format!("{settings}\nregistry.poll_interval = '1h'");
    let one = Fleet::start(Topology::OneProcess, &settings).await;
    let other = replica(&one, &settings).await;
    let upstream = Upstream::new(true);
    let server = upstream.serve(0);

    let added =
        one.command(&["upstream", "add", "up", "--url", &server.url(), "--expose"]).await.unwrap();
    assert!(added.contains("ready"), "{added}");
    other.until_catalogued("up:echo").await;

    other.command(&["tool", "disable", "up:echo"]).await.unwrap();
    eventually("inactive", async || !one.catalogue("up").await.contains(&"up:echo".into())).await;
    assert_eq!(one.run("up:echo", json!({})).await.error(), "Tool 'up:echo' is currently inactive");
    assert!(!names(&one.mcp().tools().await.into()).contains(&"up_echo".into()));
    assert_eq!(one.mcp().call("up_echo", json!({})).await.reason(), "TOOL_INACTIVE");
    one.command(&["tool", "enable", "up:echo"]).await.unwrap();
    other.until_catalogued("up:echo").await;

    upstream.script().tools.push(tool("new", ""));
    one.command(&["upstream", "refresh", "up"]).await.unwrap();
    other.until_catalogued("up:new").await;

    other.command(&["upstream", "remove", "up"]).await.unwrap();
    eventually("removed", async || one.catalogue("up").await.is_empty()).await;
}

#[tokio::test]
async fn replicas_share_a_data_directory() {
    replicas_see_each_others_changes("").await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn replicas_share_postgres() {
    let url = flotilla_database::testing::empty_postgres().await;
    replicas_see_each_others_changes(&format!("database_url = '{url}'")).await;
}

#[tokio::test]
async fn an_upstream_from_a_file_belongs_to_the_process_that_loaded_it() {
    let (fleet, server) =
        Fleet::with_upstream(Topology::OneProcess, &Upstream::new(true), "").await;
    fleet.until_catalogued("up:echo").await;
    assert_eq!(replica(&fleet, "").await.catalogue("up").await, [""; 0]);

    for change in
        [&["upstream", "remove", "up"][..], &["upstream", "add", "up", "--url", &server.url()]]
    {
        assert!(fleet.command(change).await.unwrap_err().contains("comes from a file"));
    }
}

#[tokio::test]
async fn a_desktop_user_needs_no_server_and_a_secret_is_stored_by_its_name() {
    let (home, upstream) = (Home::new(""), Upstream::new(true));
    let server = upstream.serve(0);
    let run = async |arguments: &[&str]| {
        let output = home.flotilla(arguments).env("THE_KEY", "hunter2").output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run(&[
        "upstream",
        "add",
        "up",
        "--url",
        &server.url(),
        "--header",
        "Authorization: Bearer ${THE_KEY}",
    ])
    .await;
    let called: Value =
        run(&["call", "call_tool", r#"{"tool_name": "up:echo"}"#, "--json"]).await.parse().unwrap();
    assert_eq!(called["success"], true);
    assert_eq!(upstream.script().authorization.as_deref(), Some("Bearer hunter2"));

    let files = std::fs::read_dir(home.join("data")).unwrap();
    let stored: Vec<u8> =
        files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("${THE_KEY}") && !stored.contains("hunter2"));
}

#[tokio::test]
async fn bad_requests_say_what_is_wrong() {
    let (allowed, other) = (Upstream::new(true).serve(0), Upstream::new(true).serve(0));
    let (allowed_url, other_url) = (allowed.url(), other.url());
    let settings = format!("[registry]\nallowed_origins = ['{allowed_url}']\nallowed_secrets = []");
    let fleet = Fleet::start(Topology::Split, &settings).await;
    fleet.command(&["upstream", "add", "up", "--url", &allowed_url]).await.unwrap();
    fleet.command(&["upstream", "add", "up", "--url", &allowed_url, "--replace"]).await.unwrap();
    for (arguments, cause) in [
        (&["upstream", "add", "up", "--url", &allowed_url][..], "already"),
        (&["upstream", "add", "a:b", "--url", &allowed_url], "no colon"),
        (&["upstream", "add", "b", "--url", "nowhere"], "http://"),
        (&["upstream", "add", "b", "--url", &other_url], "allowed_origins"),
        (
            &["upstream", "add", "b", "--url", &allowed_url, "--header", "k: ${HOME}"],
            "allowed_secrets",
        ),
        (&["upstream", "add", "b", "--url", &allowed_url, "--timeout", "soon"], "'timeout'"),
        (&["upstream", "remove", "b"], "no upstream 'b'"),
        (&["tool", "disable", "up:ehco"], "Did you mean up:echo"),
    ] {
        let refusal = fleet.command(arguments).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_fleet_is_not_its_own_upstream() {
    let fleet = Fleet::start(Topology::Split, "").await;
    let added =
        fleet.command(&["upstream", "add", "me", "--url", &fleet.url(), "--expose"]).await.unwrap();
    assert!(added.contains("it is this Flotilla itself"), "{added}");
}
