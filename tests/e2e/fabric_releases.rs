//! Three generations of Fabric, as the stand-in reproduces them, and a Fabric of your own.

use std::env;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::{Fleet, Home, Http, MODERN, Process, Topology, in_repository, patiently};

const RUN: &str = "fabric_run_pattern";
const KEY: &str = "sesame";

async fn stand_in(release: u32) -> (Child, String) {
    let mut python = Command::new("python3");
    python.arg(in_repository("tests/benchmarks/fabric_standin.py"));
    python.args(["--release", &release.to_string(), "--api-key", KEY, "--chunk-delay", "0.002"]);
    let mut child = python.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, patiently(lines.next_line()).await.unwrap().unwrap())
}

/// What holds for every Fabric. It runs the first pattern that takes no variables.
async fn check_any_fabric(mcp: &Http) {
    let read = async |tool: &str, arguments| mcp.call(tool, arguments).await.structured().clone();
    assert_ne!(read("fabric_list_models", json!({})).await["models"], json!([]));
    assert!(read("fabric_list_strategies", json!({})).await["strategies"].is_array());
    let key = &read("fabric_get_configuration", json!({})).await["openai"];
    assert!(key == "" || key == "[REDACTED_BY_MCP_SERVER]");

    let patterns = read("fabric_list_patterns", json!({})).await["patterns"].take();
    let mut names = patterns.as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    let name = loop {
        let name = names.next().expect("a pattern without variables");
        let details = read("fabric_get_pattern_details", json!({"pattern_name": name})).await;
        if !details["system_prompt"].as_str().unwrap().contains("{{") {
            break name;
        }
    };
    let arguments =
        json!({"pattern_name": name, "input_text": "Ships sail at dawn.", "stream": true});
    let answer = mcp.call_with_token(RUN, arguments, json!(1)).await;
    let chunks: String = answer.progress.iter().map(|it| it["message"].as_str().unwrap()).collect();
    assert_eq!(answer.structured()["output_text"], chunks);

    for tool in [RUN, "fabric_get_pattern_details"] {
        let misspelt = mcp.call(tool, json!({"pattern_name": format!("{name}zz")})).await;
        assert_eq!(misspelt.reason(), "PATTERN_NOT_FOUND");
        assert!(misspelt.text().contains(&format!("Did you mean {name}")), "{}", misspelt.text());
    }
}

/// Set `FABRIC_TEST_URL`, and `FABRIC_TEST_KEY` if need be. It makes one call of the default model.
#[tokio::test]
#[ignore = "needs Python, or a Fabric at FABRIC_TEST_URL"]
async fn your_own_fabric() {
    let (_stand_in, url, key) = match env::var("FABRIC_TEST_URL") {
        Ok(url) => (None, url, env::var("FABRIC_TEST_KEY").unwrap_or_default()),
        Err(_) => {
            let (child, url) = stand_in(470).await;
            (Some(child), url, KEY.to_owned())
        }
    };
    let home = Home::new("");
    let variables = [("FABRIC_BASE_URL", url), ("FABRIC_API_KEY", key)];
    let flotilla = Process::start(home.flotilla(&["up"]).envs(variables)).await;
    check_any_fabric(&Http::new(format!("http://{}/mcp", flotilla.http), MODERN)).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn every_generation_behaves_alike() {
    for release in [366, 465, 470] {
        let (_stand_in, url) = stand_in(release).await;
        let settings =
            format!("[fabric]\nurl = '{url}'\napi_key = '{KEY}'\nattachment_roots = ['.']");
        let fleet = Fleet::start(Topology::OneProcess, &settings).await;
        std::fs::write(fleet.home.join("note.txt"), "要 🚢").unwrap();
        check_any_fabric(&fleet.mcp()).await;
        check_results(&fleet.mcp(), release).await;
        check_failures(&fleet.mcp(), release).await;

        let locked_out = Fleet::start(Topology::OneProcess, &settings.replace(KEY, "wrong")).await;
        let answer = locked_out.mcp().call(RUN, json!({"pattern_name": "brief"})).await;
        assert_eq!(answer.reason(), "FABRIC_KEY_REFUSED");
    }
}

async fn check_results(mcp: &Http, release: u32) {
    let arguments = json!({"pattern_name": "greet", "variables": {"who": "Zoë", "tone": "warm"},
        "attachments": ["note.txt", "gone.txt"], "strategy_name": "steps", "context_name": "harbour"});
    let result = mcp.call(RUN, arguments).await.structured().clone();
    assert_eq!(
        result["output_text"].as_str().unwrap().trim_end(),
        "Number each step.\nSetting: a small harbour.\nGreet Zoë in a warm voice ☺\n\
         <note>--- Attachment: note.txt ---\n要 🚢</note>\nEnd."
    );
    assert_eq!(result["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(result["usage"].is_null(), release < 367);

    let sketch = mcp.call(RUN, json!({"pattern_name": "sketch"})).await;
    assert_eq!(sketch.structured()["output_format"], "mermaid");
    let configuration = mcp.call("fabric_get_configuration", json!({})).await;
    assert_eq!(configuration.structured()["ollama"], "http://ollama.invalid");
    assert!(!["FAKE", "wxyz", "abcd"].iter().any(|part| configuration.text().contains(part)));
}

async fn check_failures(mcp: &Http, release: u32) {
    let mut cases: Vec<(&str, Value, _, _)> = vec![
        ("pattern_name", json!("greet"), "MISSING_VARIABLE", "'who', 'tone'"),
        ("context_name", json!("harbor"), "CONTEXT_NOT_FOUND", "harbour"),
        ("strategy_name", json!("step"), "STRATEGY_NOT_FOUND", "steps"),
        ("model_name", json!("nothing"), "FABRIC_ERROR", "fabric_list_models"),
        ("model_name", json!("echo-drop"), "FABRIC_INTERRUPTED", "broke off"),
        ("variables", json!({"a": "{{a}}"}), "INVALID_ARGUMENT", "variables.a"),
        ("pattern_name", json!("./brief"), "INVALID_ARGUMENT", "not a path"),
    ];
    // 465 swallows a vendor's error, and once text has come nothing shows that there was one.
    if release != 465 {
        cases.push(("model_name", json!("echo-fail"), "FABRIC_ERROR", "the vendor gave up"));
    }
    if release == 366 {
        cases.push(("model_name", json!("echo-short"), "EMPTY_OUTPUT", "Fabric's log"));
    }
    for (argument, value, reason, words) in cases {
        let mut arguments = json!({"pattern_name": "brief"});
        arguments[argument] = value;
        let answer = mcp.call(RUN, arguments).await;
        assert!(
            answer.reason() == reason && answer.text().contains(words),
            "{release}: {answer:?}"
        );
    }
}
