//! `flotilla memory`.

use std::fs;

use serde_json::{Value, json};

use super::rig::{Agent, Engine, command, home, printed};

on_both_engines!(export_then_import_restores_everything);

async fn export_then_import_restores_everything(engine: Engine) {
    let (old, new) = (home(Engine::Sqlite, "").await, home(engine, "").await);
    let lines = (0..1200).map(|n| json!({"text": format!("Note {n}"), "workspace_id": "notes"}));
    fs::write(old.join("notes"), String::from_iter(lines.map(|line| format!("{line}\n")))).unwrap();
    printed(&old, &["memory", "import", "notes"]).await;
    let agent = Agent::start(&old).await;
    let text = " Line\0 one.\r\n\u{2028}".repeat(500);
    let id = agent.add(&text, json!({"tags": ["x"], "z": {"n": u64::MAX}, "a": null})).await;

    let file = new.join("all.jsonl").display().to_string();
    let export = ["memory", "export", &file, "--server", &agent.process.grpc];
    assert_eq!(printed(&old, &export).await, "Memories exported: 1201.\n");
    let import = ["memory", "import", &file];
    assert_eq!(printed(&new, &import).await, "Memories added: 1201. Already there: 0.\n");
    assert_eq!(printed(&new, &import).await, "Memories added: 0. Already there: 1201.\n");
    assert!(printed(&new, &["memory", "export"]).await == fs::read_to_string(&file).unwrap());

    let restored = Agent::start(&new).await;
    assert_eq!(restored.totals().await, agent.totals().await);
    assert_eq!(restored.call("get_memory", json!({"memory_id": id})).await["text"], text);
    assert_eq!(restored.find(json!({"query": "77", "workspace_id": "notes"})).await, ["Note 77"]);

    let listed = printed(&new, &["memory", "list", "--workspace", "notes"]).await;
    assert!(listed.lines().count() == 1200 && listed.ends_with("  Note 1199\n"));
    assert!(!command(&new, &["memory", "delete-workspace", "default"]).await.status.success());
    printed(&new, &["memory", "delete-workspace", "default", "--confirm"]).await;
    let left: Value = printed(&new, &["memory", "workspaces", "--json"]).await.parse().unwrap();
    assert_eq!(
        left["workspaces"],
        json!([{"workspace_id": "notes", "memories": 1200, "chunks": 1200}])
    );
}

#[tokio::test]
async fn a_file_saved_on_windows_is_the_same_file() {
    let home = home(Engine::Sqlite, "").await;
    fs::write(home.join("plain"), r#"{"text": "Café"}"#).unwrap();
    printed(&home, &["memory", "import", "plain"]).await;

    let saved = "\u{feff}{\"text\": \"Café\"}\r\n\r\n";
    for bytes in [saved.into(), Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes))] {
        fs::write(home.join("saved"), bytes).unwrap();
        let summary = printed(&home, &["memory", "import", "saved"]).await;
        assert_eq!(summary, "Memories added: 0. Already there: 1.\n");
    }
}

#[tokio::test]
async fn a_bad_line_is_named() {
    let home = home(Engine::Sqlite, "").await;
    for (line, cause) in [
        (&br#"{"text": "b", "tags": []}"#[..], "unknown field `tags`"),
        (br#"{"text": "b", "metadata": {"timestamp": "soon"}}"#, "metadata.timestamp"),
        (b"{\"text\": \"caf\xe9\"}", "UTF-8"),
    ] {
        fs::write(home.join("bad"), [b"{\"text\": \"a\"}\n\n", line].concat()).unwrap();
        let output = command(&home, &["memory", "import", "bad"]).await;
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success());
        assert!(complaint.contains("line 3") && complaint.contains(cause), "{complaint}");
    }
}

#[tokio::test]
async fn a_failed_export_leaves_the_last_one() {
    let home = home(Engine::Sqlite, "").await;
    fs::write(home.join("backup"), "precious").unwrap();
    let output = command(&home, &["memory", "export", "backup", "--workspace", "typo"]).await;
    assert!(String::from_utf8(output.stderr).unwrap().contains("no workspace 'typo'"));
    assert_eq!(fs::read_to_string(home.join("backup")).unwrap(), "precious");
}
