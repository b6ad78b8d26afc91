use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Path as UrlPath;
use axum::routing::get;
use tempfile::tempdir;
use tokio::net::TcpListener;

use super::*;

/// Each file contains its own name.
const RELEASE: Release = Release {
    repository: "maker/model",
    revision: "abc123",
    tokenizer: PinnedFile {
        path: "tokenizer.json",
        bytes: 14,
        sha256: "224931eb13f8d2471acd38a4a0d7417d20e8ea340160a467ceaa359d25197b87",
    },
    weights: PinnedFile {
        path: "onnx/model.onnx",
        bytes: 15,
        sha256: "2dcea1b02a543c5fcaf607f8aae9a8230844c7042fb2ef1ac054156c6ca2beff",
    },
};

/// A hub that answers with `contents(path)`, and the paths that it was asked for.
async fn hub(contents: fn(String) -> String) -> (Hub, Arc<Mutex<Vec<String>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = requests.clone();
    let serve = async move |UrlPath(path): UrlPath<String>| {
        log.lock().unwrap().push(path.clone());
        contents(path)
    };
    let app = Router::new().route("/maker/model/resolve/abc123/{*path}", get(serve));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    (Hub { endpoint }, requests)
}

async fn failure(folder: &Folder, hub: Option<&Hub>) -> String {
    folder.provide(&RELEASE, hub).await.unwrap_err().to_string()
}

fn count_entries(dir: &Path) -> usize {
    fs::read_dir(dir).unwrap().count()
}

#[tokio::test]
async fn downloads_only_what_is_missing_or_damaged() {
    let dir = tempdir().unwrap();
    let folder = Folder::Cache(dir.path().join("new"));
    let (hub, requests) = hub(|path| path).await;

    let files = folder.provide(&RELEASE, Some(&hub)).await.unwrap();
    assert_eq!(folder.provide(&RELEASE, None).await.unwrap(), files);

    fs::write(&files.weights, "damaged").unwrap();
    folder.provide(&RELEASE, Some(&hub)).await.unwrap();
    assert_eq!(fs::read(&files.weights).unwrap(), b"onnx/model.onnx");
    assert_eq!(*requests.lock().unwrap(), ["tokenizer.json", "onnx/model.onnx", "onnx/model.onnx"]);
}

#[tokio::test]
async fn racing_downloads_all_succeed_and_leave_no_litter() {
    let dir = tempdir().unwrap();
    let folder = Folder::Cache(dir.path().into());
    let (hub, _) = hub(|path| path).await;

    let provide = || folder.provide(&RELEASE, Some(&hub));
    tokio::try_join!(provide(), provide(), provide()).unwrap();
    assert_eq!(count_entries(dir.path()), 2);
    assert_eq!(count_entries(&dir.path().join("onnx")), 1);
}

#[tokio::test]
async fn keeps_nothing_of_a_bad_download() {
    let dir = tempdir().unwrap();
    let folder = Folder::Cache(dir.path().into());
    let (altered, _) = hub(|path| path.to_uppercase()).await;
    let (oversized, _) = hub(|path| path.repeat(2)).await;
    let missing = Hub { endpoint: format!("{}elsewhere", altered.endpoint) };

    for (hub, reason) in [
        (altered, "its SHA-256 is"),
        (oversized, "larger than 14 bytes"),
        (missing, "404 Not Found"),
    ] {
        let error = failure(&folder, Some(&hub)).await;
        assert!(error.contains(reason), "{error}");
        assert_eq!(count_entries(dir.path()), 0);
    }
}

#[tokio::test]
async fn fills_an_empty_chosen_folder() {
    let dir = tempdir().unwrap();
    let folder = Folder::Chosen(dir.path().into());
    let (hub, _) = hub(|path| path).await;

    let files = folder.provide(&RELEASE, Some(&hub)).await.unwrap();
    assert_eq!(files.weights, dir.path().join("onnx/model.onnx"));
}

#[tokio::test]
async fn never_replaces_a_users_files() {
    let dir = tempdir().unwrap();
    let folder = Folder::Chosen(dir.path().into());
    let (hub, requests) = hub(|path| path).await;

    fs::write(dir.path().join("tokenizer.json"), "mine").unwrap();
    let error = failure(&folder, Some(&hub)).await;
    assert!(error.contains("no other ONNX model"), "{error}");

    fs::write(dir.path().join("model.onnx"), "mine").unwrap();
    let files = folder.provide(&RELEASE, Some(&hub)).await.unwrap();
    assert_eq!(fs::read(files.tokenizer).unwrap(), b"mine");
    assert_eq!(fs::read(files.weights).unwrap(), b"mine");
    assert!(requests.lock().unwrap().is_empty());
}
