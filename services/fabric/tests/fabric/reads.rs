//! The tools that only read, and their retries.

use serde_json::json;

use crate::{Rig, assert_fails};

#[tokio::test]
async fn results_have_the_shapes_of_fabric_mcp_and_null_is_empty() {
    let rig = Rig::new().await;
    let strategies = json!([{"name": "cot", "description": "Steps", "prompt": "Think."}]);
    let models = json!({"models": ["m"], "vendors": {"V": ["m"]}});
    for (tool, path, sent, result) in [
        ("patterns", "/patterns/names", json!(["a", "b"]), json!({"patterns": ["a", "b"]})),
        ("patterns", "/patterns/names", json!(null), json!({"patterns": []})),
        ("strategies", "/strategies", strategies.clone(), json!({"strategies": strategies})),
        ("models", "/models/names", models.clone(), models),
        (
            "models",
            "/models/names",
            json!({"models": null, "vendors": {"V": null}}),
            json!({"models": [], "vendors": {"V": []}}),
        ),
    ] {
        rig.fake.json(path, 200, sent);
        assert_eq!(rig.call(&format!("fabric_list_{tool}"), json!({})).await.unwrap(), result);
    }
    rig.fake.pattern("greet", "Greet {{who}}.");
    assert_eq!(
        rig.call("fabric_get_pattern_details", json!({"pattern_name": "greet"})).await.unwrap(),
        json!({"name": "greet", "description": "", "system_prompt": "Greet {{who}}."})
    );
}

#[tokio::test]
async fn a_fabric_without_strategies_lists_none() {
    let rig = Rig::new().await;
    rig.fake.json("/strategies", 500, json!({"error": "Failed to read strategies directory"}));
    assert_eq!(
        rig.call("fabric_list_strategies", json!({})).await.unwrap(),
        json!({"strategies": []})
    );
}

#[tokio::test]
async fn a_passing_fault_is_retried_twice() {
    let rig = Rig::new().await;
    for status in [503, 500, 200, 429, 502, 504] {
        rig.fake.json("/patterns/names", status, json!(["a"]));
    }
    assert_eq!(
        rig.call("fabric_list_patterns", json!({})).await.unwrap()["patterns"],
        json!(["a"])
    );
    assert_fails(rig.call("fabric_list_patterns", json!({})).await, "FABRIC_ERROR", "HTTP 504");
    assert_eq!(rig.fake.seen().len(), 6);
}

#[tokio::test]
async fn an_unknown_pattern_is_not_retried_and_gets_near_names() {
    let rig = Rig::new().await;
    let details =
        async |name| rig.call("fabric_get_pattern_details", json!({"pattern_name": name})).await;
    let known = json!(["extract_wisdom", "summarize", "summarize_paper"]);
    for (name, complaint, reason, words) in [
        (
            "sumarize",
            "pattern 'sumarize' not found",
            "PATTERN_NOT_FOUND",
            "Did you mean summarize?",
        ),
        (
            "Wisdom",
            "open x: no such file or directory",
            "PATTERN_NOT_FOUND",
            "mean extract_wisdom?",
        ),
        ("zzz", "pattern 'zzz' not found", "PATTERN_NOT_FOUND", "fabric_list_patterns"),
        ("summarize", "open x: no such file or directory", "FABRIC_ERROR", "lists the pattern"),
    ] {
        rig.fake.json(&format!("/patterns/{name}"), 500, json!(complaint));
        rig.fake.json("/patterns/names", 200, known.clone());
        assert_fails(details(name).await, reason, words);
    }
    assert_eq!(rig.fake.seen().len(), 8);

    rig.fake.json("/patterns/names", 200, json!(["a", "b", "c"]));
    assert_fails(details("names").await, "PATTERN_NOT_FOUND", "'names'");
    assert_fails(details("on_another_server").await, "FABRIC_ERROR", "HTTP 404");
}

#[tokio::test]
async fn a_read_that_stalls_names_the_timeout() {
    let rig = Rig::with(json!({"timeout": "50ms"})).await;
    let _never_ending = rig.fake.feed("/models/names");
    assert_fails(
        rig.call("fabric_list_models", json!({})).await,
        "FABRIC_TIMEOUT",
        "fabric.timeout",
    );
}
