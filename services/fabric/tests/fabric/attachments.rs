//! What is appended to the input, and what only earns a warning.

use std::fs;

use axum::response::Redirect;
use reqwest::Url;
use serde_json::json;

use crate::Rig;
use crate::fake::{Fake, content};

impl Rig {
    /// The input that Fabric receives with these attachments, and the warnings.
    async fn attach(&self, names: &[&str]) -> (String, Vec<String>) {
        self.fake.chat(&[content("Read.")]);
        let mut result =
            self.run(json!({"input_text": "Look:", "attachments": names})).await.unwrap();
        let prompt = &self.fake.last_chat()["prompts"][0];
        assert_eq!(prompt["attachments"], json!(names));
        let warnings = serde_json::from_value(result["warnings"].take()).unwrap();
        (prompt["userInput"].as_str().unwrap().to_owned(), warnings)
    }

    async fn assert_appends(&self, name: &str, text: &str) {
        let input = format!("Look:\n\n--- Attachment: {name} ---\n{text}");
        assert_eq!(self.attach(&[name]).await, (input, vec![]));
    }

    async fn assert_skips(&self, name: &str, why: &str) {
        let (input, warnings) = self.attach(&[name]).await;
        assert_eq!((input.as_str(), warnings.len()), ("Look:", 1), "{name}");
        assert!(warnings[0].contains(name) && warnings[0].contains(why), "{warnings:?}");
    }
}

#[tokio::test]
async fn by_default_nothing_is_read() {
    let (rig, web) = (Rig::new().await, Fake::start().await);
    let file = tempfile::NamedTempFile::new().unwrap();
    rig.assert_skips(file.path().to_str().unwrap(), "fabric.attachment_roots").await;
    rig.assert_skips(&format!("{}/a", web.url), "fabric.attachment_origins").await;
    rig.assert_skips("data:text/plain,hello", "only paths").await;
    assert!(web.seen().is_empty());
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_is_named_or_saved() {
    let (empty, root) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let rig = Rig::with(json!({"attachment_roots": [empty.path(), root.path()]})).await;
    let path = root.path().join("my notes.txt");
    let utf16 = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [Vec::from("é\nb"), Vec::from("\u{feff}é\r\nb"), utf16] {
        fs::write(&path, bytes).unwrap();
        for name in
            [path.to_str().unwrap(), Url::from_file_path(&path).unwrap().as_str(), "my notes.txt"]
        {
            rig.assert_appends(name, "é\nb").await;
        }
    }
    for bytes in [&b"\x89PNG"[..], b"a\0b"] {
        fs::write(&path, bytes).unwrap();
        rig.assert_skips("my notes.txt", "not text").await;
    }
    rig.assert_skips("missing.txt", "does not exist").await;
    rig.assert_skips(root.path().to_str().unwrap(), "not a regular file").await;
}

#[tokio::test]
async fn no_path_leads_out_of_the_roots() {
    let folder = tempfile::tempdir().unwrap();
    let (root, outside) = (folder.path().join("docs"), folder.path().join("docs-private"));
    fs::create_dir(&root).unwrap();
    fs::write(&outside, "private").unwrap();
    let rig = Rig::with(json!({"attachment_roots": [root]})).await;
    for name in [outside.to_str().unwrap(), "../docs-private", "../missing"] {
        rig.assert_skips(name, "fabric.attachment_roots").await;
    }
    #[cfg(unix)]
    for (link, target) in [("link", "../docs-private"), ("dangling", "../missing")] {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        rig.assert_skips(link, "fabric.attachment_roots").await;
    }
}

#[tokio::test]
async fn the_size_limit_is_for_all_attachments_together() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("six"), "123456").unwrap();
    fs::write(root.path().join("four"), "abcd").unwrap();
    let rig =
        Rig::with(json!({"attachment_roots": [root.path()], "attachment_size": "10 B"})).await;
    let (input, warnings) = rig.attach(&["six", "six", "four"]).await;
    assert_eq!(input, "Look:\n\n--- Attachment: six ---\n123456\n\n--- Attachment: four ---\nabcd");
    assert!(
        warnings.len() == 1 && warnings[0].contains("fabric.attachment_size (10 B)"),
        "{warnings:?}"
    );
}

#[tokio::test]
async fn urls_and_redirects_stay_within_the_origins() {
    let (web, mirror, stranger) = (Fake::start().await, Fake::start().await, Fake::start().await);
    let origins = [&web.url, &mirror.url];
    let settings =
        json!({"attachment_origins": origins, "attachment_size": "10 B", "api_key": "sesame"});
    let (rig, url) = (Rig::with(settings).await, format!("{}/a", web.url));

    web.reply("/a", Redirect::temporary("/b"));
    web.reply("/b", Redirect::temporary(&mirror.url));
    mirror.reply("/", ([("content-type", "text/plain; charset=ISO-8859-1")], &b"caf\xe9"[..]));
    rig.assert_appends(&url, "café").await;

    web.reply("/a", Redirect::temporary(&stranger.url));
    rig.assert_skips(&url, &format!("redirects to {}", stranger.url)).await;
    rig.assert_skips(&stranger.url, "fabric.attachment_origins").await;
    assert!(stranger.seen().is_empty());

    rig.assert_skips(&url, "404").await;
    web.reply("/a", "eleven long");
    rig.assert_skips(&url, "fabric.attachment_size").await;
    (0..6).for_each(|_| web.reply("/a", Redirect::temporary("/a")));
    rig.assert_skips(&url, "more than 5 times").await;
    assert!(web.seen().iter().all(|seen| seen.key.is_none()));
}

#[tokio::test]
async fn a_server_that_stalls_does_not_fail_the_run() {
    let web = Fake::start().await;
    let rig = Rig::with(json!({"attachment_origins": [web.url], "timeout": "50ms"})).await;
    let _never_ending = web.feed("/");
    rig.assert_skips(&web.url, "fabric.timeout").await;
}
