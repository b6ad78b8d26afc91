use std::fs;
use std::path::Path;

use flotilla_search::{Embedder, Settings};
use tempfile::tempdir;

use crate::toy_model;

const EAST: [f32; 2] = [1.0, 0.0];
const NORTH: [f32; 2] = [0.0, 1.0];

fn embedder(dir: &Path) -> Embedder {
    Embedder::new(Settings { download: false, model_dir: Some(dir.into()), embeddings: None })
}

#[tokio::test]
async fn an_embedding_is_the_mean_of_its_tokens() {
    let dir = tempdir().unwrap();
    toy_model::write(dir.path(), [3.0, 0.0], [0.0, 2.0]);

    let embeddings = embedder(dir.path()).embed_documents(&["Cat", "dog cat dog"]).await.unwrap();
    assert_eq!(embeddings[0].values(), EAST);
    assert_eq!(embeddings[1].values(), [0.6, 0.8]);
}

#[tokio::test]
async fn loads_once_the_folder_is_put_right() {
    let dir = tempdir().unwrap();
    let embedder = embedder(dir.path());
    let failure = async || embedder.load().await.unwrap_err().to_string();
    assert!(failure().await.contains("search.download is false"));

    toy_model::write(dir.path(), EAST, NORTH);
    fs::write(dir.path().join("model.onnx"), "not a model").unwrap();
    assert!(failure().await.contains("model.onnx for embeddings"));
    assert!(!embedder.is_ready());

    toy_model::write(dir.path(), EAST, NORTH);
    embedder.clone().load().await.unwrap();
    assert!(embedder.is_ready());
}

#[tokio::test]
async fn the_id_follows_the_contents_not_the_folder() {
    let id = async |cat, dog| {
        let dir = tempdir().unwrap();
        toy_model::write(dir.path(), cat, dog);
        embedder(dir.path()).model_id().await.unwrap().to_owned()
    };
    assert_eq!(id(EAST, NORTH).await, id(EAST, NORTH).await);
    assert_ne!(id(EAST, NORTH).await, id(NORTH, EAST).await);
}

#[tokio::test]
async fn a_query_overtakes_a_batch() {
    let dir = tempdir().unwrap();
    toy_model::write(dir.path(), EAST, NORTH);
    let embedder = embedder(dir.path());
    embedder.load().await.unwrap();

    let batch = vec!["cat"; 100_000];
    tokio::select! {
        biased;
        _ = embedder.embed_documents(&batch) => panic!("the query waited for the batch"),
        query = embedder.embed_query("dog") => assert_eq!(query.unwrap().values(), NORTH),
    }
}
