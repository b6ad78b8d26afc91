//! Sources that are uploaded, or fetched from a server that the test has started.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use flotilla_analyzer_archive::Packer;
use flotilla_proto::analyzer::v1::analyze_upload_request::Part;
use flotilla_proto::analyzer::v1::analyzer_service_client::AnalyzerServiceClient;
use flotilla_proto::analyzer::v1::{AnalyzeLoggingRequest, AnalyzeUploadRequest, UploadHeader};
use flotilla_runtime::status::reason_of;
use serde_json::{Value, json};
use tonic::transport::Channel;

use crate::real_clients::succeed;
use crate::support::{
    ANALYZE_LOGGING, Fleet, Home, Process, Secured, Server, Topology, eventually,
    generated_project, store,
};

in_both_topologies!(local_uploaded_and_archived_sources_give_the_same_result);

/// What `folder` holds, under one top folder, as a host of repositories would pack it.
fn archive_of(folder: &Path) -> Vec<u8> {
    let mut packer = Packer::new(Vec::new());
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                let name = Path::new("repo-1a2b3c").join(path.strip_prefix(folder).unwrap());
                packer.add_file(&name, &fs::read(&path).unwrap()).unwrap();
            }
        }
    }
    packer.finish().unwrap()
}

fn serving(archive: Vec<u8>) -> Server {
    Server::http(Router::new().route("/repo", get(async || archive)), 0)
}

fn redirecting_to(target: &Server) -> Server {
    let redirect = Redirect::temporary(&format!("{}/repo", target.url()));
    Server::http(Router::new().route("/repo", get(async || redirect)), 0)
}

fn allowing(servers: &[&Server]) -> String {
    format!("analyzer.archive_origins = {:?}\n", Vec::from_iter(servers.iter().map(|it| it.url())))
}

fn at(server: &Server, path: &str) -> Value {
    json!({"archive_url": format!("{}/repo?token=hidden", server.url()), "path": path})
}

/// A fleet that may read none of its own files, and whose temporary folder is `scratch`.
async fn with_scratch(settings: &str) -> Fleet {
    let home = Home::new(&format!("analyzer.roots = []\n{settings}"));
    fs::create_dir(home.join("scratch")).unwrap();
    let variables = ["TMPDIR", "TMP"].map(|name| (name, home.join("scratch")));
    let adapter = Process::start(home.flotilla(&["up"]).envs(variables)).await;
    Fleet { adapter, services: None, home }
}

fn is_tidy(fleet: &Fleet) -> bool {
    fs::read_dir(fleet.home.join("scratch")).unwrap().next().is_none()
}

async fn local_uploaded_and_archived_sources_give_the_same_result(topology: Topology) {
    let store = store();
    let folder = Path::new(&store).parent().unwrap();
    let files = serving(archive_of(folder));
    let front = redirecting_to(&files);
    let fleet = Fleet::start(topology, &allowing(&[&front, &files])).await;
    let blind = Fleet::start(topology, "analyzer.roots = []").await;

    for inside in ["Store.slnx", "Store.Web/Store.Web.csproj", "."] {
        let path = folder.join(inside).display().to_string();
        let analyze = || fleet.home.flotilla(&["analyze", &path, "--format=json"]);
        let (local, _) = succeed(&mut analyze()).await;
        let (uploaded, _) = succeed(analyze().args(["--server", &blind.host().grpc])).await;
        assert_eq!(uploaded, local);

        let local = local
            .replace(r"\\", "/")
            .replace(&format!("{}/", folder.display()).replace('\\', "/"), "");
        let local: Value = local.parse().unwrap();
        assert!(local["Findings"].as_array().unwrap().len() >= 7);
        for (view, key) in
            [("findings", "Findings"), ("usages", "Usages"), ("projects", "Projects")]
        {
            let mut arguments = at(&front, inside);
            arguments["view"] = view.into();
            let answer = fleet.mcp().call(ANALYZE_LOGGING, arguments).await;
            for key in [key, "Totals", "Warnings"] {
                assert_eq!(answer.structured()[key], local[key], "{inside}: {key}");
            }
        }
    }
}

#[tokio::test]
async fn only_listed_origins_are_asked() {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&asked);
    let count = move || std::future::ready(counter.fetch_add(1, Ordering::Relaxed).to_string());
    let unlisted = Server::http(Router::new().fallback(count), 0);
    let (front, empty) = (redirecting_to(&unlisted), Server::http(Router::new(), 0));
    let fleet = with_scratch(&allowing(&[&front, &empty])).await;

    for (arguments, reason, cause) in [
        (at(&unlisted, "."), "ORIGIN_NOT_ALLOWED", "is at"),
        (at(&front, "."), "ORIGIN_NOT_ALLOWED", "redirects to"),
        (at(&empty, "."), "ARCHIVE_NOT_FETCHED", "404"),
        (at(&empty, "../x"), "INVALID_ARGUMENT", "inside the archive"),
        (at(&empty, &store()), "INVALID_ARGUMENT", "inside the archive"),
        (json!({"archive_url": "repo.zip", "path": "."}), "INVALID_ARGUMENT", "http(s)"),
    ] {
        let answer = fleet.mcp().call(ANALYZE_LOGGING, arguments).await;
        assert_eq!(answer.reason(), reason);
        assert!(
            answer.text().contains(cause) && !answer.text().contains("hidden"),
            "{}",
            answer.text()
        );
    }
    assert_eq!(asked.load(Ordering::Relaxed), 0);

    let misset = Home::new("analyzer.archive_origins = ['https://example.test/one/repo']");
    assert!(Process::refusal(&mut misset.flotilla(&["up"])).await.contains("with no path"));
}

#[tokio::test]
async fn limits_hold_for_archives_and_uploads_and_nothing_is_left_behind() {
    let sources = Home::new("");
    generated_project(&sources.join("app"), 20, 100);
    let server = serving(archive_of(&sources.join("app")));
    for limit in ["archive_size = '100 B'", "unpacked_size = '10 KiB'", "archive_files = 20"] {
        let fleet = with_scratch(&format!("{}analyzer.{limit}", allowing(&[&server]))).await;
        let setting = format!("analyzer.{}", limit.split(' ').next().unwrap());
        let answer = fleet.mcp().call(ANALYZE_LOGGING, at(&server, ".")).await;
        assert_eq!(answer.reason(), "ARCHIVE_TOO_LARGE");
        assert!(answer.text().contains(&setting), "{}", answer.text());

        let mut upload = sources.flotilla(&["analyze", "app", "--server", &fleet.url()]);
        assert!(Process::refusal(&mut upload).await.contains(&setting));
        assert!(is_tidy(&fleet));
    }
}

#[tokio::test]
async fn a_project_in_an_archive_reaches_nothing_outside_it() {
    let sources = Home::new("");
    generated_project(&sources.join("private"), 1, 1);
    generated_project(&sources.join("app"), 1, 1);
    let outside = sources.join("private").display().to_string();
    let project = format!(
        r#"<Project Sdk="Microsoft.NET.Sdk"><Import Project="{outside}/App.csproj" /><ItemGroup>
           <Compile Include="{outside}/C0.cs;../../*.cs" /><ProjectReference Include="..\B.csproj" />
           </ItemGroup></Project>"#
    );
    fs::write(sources.join("app/App.csproj"), project).unwrap();
    let server = serving(archive_of(&sources.join("app")));
    let fleet = with_scratch(&allowing(&[&server])).await;

    let answer = fleet.mcp().call(ANALYZE_LOGGING, at(&server, "App.csproj")).await;
    let result = answer.structured();
    assert_eq!(
        (&result["Totals"]["Usages"], result["Warnings"].as_array().unwrap().len()),
        (&json!(1), 4)
    );
    let missing = fleet.mcp().call(ANALYZE_LOGGING, at(&server, "Gone.sln")).await;
    assert!(missing.text().ends_with("`Gone.sln` is not in the archive."), "{}", missing.text());
    assert!(!answer.text().contains("flotilla-analyzer-") && is_tidy(&fleet), "{}", answer.text());
}

#[tokio::test]
async fn a_caller_who_leaves_leaves_nothing() {
    let sources = Home::new("");
    generated_project(&sources.join("large"), 400, 1000);
    let server = serving(archive_of(&sources.join("large")));
    let fleet = with_scratch(&allowing(&[&server])).await;

    let call = fleet.mcp().begin_call(ANALYZE_LOGGING, at(&server, ".")).await;
    assert!(!is_tidy(&fleet));
    drop(call);
    eventually("it stops", async || fleet.host().log().contains("an analysis was stopped")).await;
    eventually("its files are gone", async || is_tidy(&fleet)).await;
}

#[tokio::test]
async fn an_upload_is_a_header_and_then_a_whole_archive() {
    let fleet = with_scratch("").await;
    let channel = Channel::from_shared(format!("http://{}", fleet.host().grpc)).unwrap();
    let mut client = AnalyzerServiceClient::new(channel.connect_lazy());
    let request = Some(AnalyzeLoggingRequest { path: ".".into(), ..Default::default() });
    let header = Part::Header(UploadHeader { request, folder: String::new() });
    let archive = archive_of(Path::new(&store()).parent().unwrap());

    for (parts, reason) in [
        (vec![Part::Chunk(archive.clone())], "INVALID_ARGUMENT"),
        (vec![header.clone(), header.clone()], "INVALID_ARGUMENT"),
        (vec![header.clone()], "INVALID_ARCHIVE"),
        (vec![header, Part::Chunk(archive[..archive.len() / 2].to_vec())], "INVALID_ARCHIVE"),
    ] {
        let messages = parts.into_iter().map(|part| AnalyzeUploadRequest { part: Some(part) });
        let answer = async {
            client
                .analyze_upload(futures_util::stream::iter(messages))
                .await?
                .get_mut()
                .message()
                .await
        };
        assert_eq!(reason_of(&answer.await.unwrap_err()), reason);
    }
    assert!(is_tidy(&fleet));
}

#[tokio::test]
async fn an_upload_takes_the_right_to_use_the_tool() {
    let keys = ["ci --tool analyze_logging", "other --tool get_stats"];
    let secured = Secured::start(Topology::OneProcess, "", &keys).await;
    let client = Home::new("");
    let upload = |key| {
        let server = ["--server", &secured.fleet.host().grpc, "--token", secured.key(key)];
        let mut command = client.flotilla(&["analyze", &store()]);
        command.args(server);
        command
    };
    assert!(succeed(&mut upload(0)).await.0.contains("2 errors"));
    assert!(Process::refusal(&mut upload(1)).await.contains("may not use the tool"));
}
