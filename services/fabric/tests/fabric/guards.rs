//! What is refused before Fabric hears of it.

use serde_json::json;

use crate::{Rig, assert_fails};

#[tokio::test]
async fn a_bad_argument_is_named_and_nothing_is_sent() {
    let rig = Rig::new().await;
    for (arguments, field) in [
        (json!({"variables": ["a"]}), "variables"),
        (json!({"variables": {"n": 1}}), "variables.n"),
        (json!({"attachments": "a.txt"}), "attachments"),
        (json!({"attachments": ["a", 2]}), "attachments[1]"),
        (json!({"temperature": 2.1}), "temperature"),
        (json!({"top_p": -0.1}), "top_p"),
        (json!({"presence_penalty": 3}), "presence_penalty"),
        (json!({"frequency_penalty": "1"}), "frequency_penalty"),
        (json!({"config": {"temperature": 9}}), "config.temperature"),
        (json!({"pattern_name": " "}), "pattern_name"),
        (json!({"pattern_name": "a".repeat(256)}), "pattern_name"),
        (json!({"variables": {"a": "x {{a}}"}}), "variables.a"),
        (json!({"config": {"variables": {"a": "{{b}}"}}}), "variables.a"),
        (json!({"variables": {"a": "x{", "b": "{c}}"}}), "variables.a"),
        (json!({"variables": {"a": "{plugin:text:upper:x}"}}), "variables.a"),
    ] {
        let failure = rig.run(arguments).await.unwrap_err();
        assert!(failure.is_bad_argument && failure.field.as_deref() == Some(field), "{failure:?}");
    }
    assert!(rig.fake.seen().is_empty());
}

#[tokio::test]
async fn a_name_may_not_be_a_path() {
    let rig = Rig::new().await;
    for path in
        ["/notes", " /notes", "\\notes", "~notes", ".notes", "..", "a/../b", "C:notes", "a\0b"]
    {
        for arguments in [
            json!({"pattern_name": path}),
            json!({"context_name": path}),
            json!({"strategy_name": path}),
            json!({"config": {"strategy_name": path}}),
        ] {
            assert_fails(rig.run(arguments).await, "INVALID_ARGUMENT", "not a path");
        }
        let details = rig.call("fabric_get_pattern_details", json!({"pattern_name": path})).await;
        assert_fails(details, "INVALID_ARGUMENT", "not a path");
    }
    assert!(rig.fake.seen().is_empty());
}

#[tokio::test]
async fn a_name_stays_one_segment_of_the_url() {
    let rig = Rig::new().await;
    rig.call("fabric_get_pattern_details", json!({"pattern_name": "a%2F?b#c"})).await.unwrap_err();
    assert_eq!(rig.fake.seen()[0].path, "/patterns/a%252F%3Fb%23c");
}

#[tokio::test]
async fn the_pattern_that_writes_files_runs_only_once_it_is_unblocked() {
    let rig = Rig::new().await;
    for name in ["create_coding_feature", " Create_Coding_Feature", "create_coding_feature."] {
        let outcome = rig.run(json!({"pattern_name": name})).await;
        assert_fails(outcome, "PATTERN_BLOCKED", "fabric.blocked_patterns");
    }
    assert!(rig.fake.seen().is_empty());

    let rig = Rig::with(json!({"blocked_patterns": []})).await;
    let sent = rig.sent_for(json!({"pattern_name": "create_coding_feature"})).await;
    assert_eq!(sent["prompts"][0]["patternName"], "create_coding_feature");
}

#[tokio::test]
async fn the_configuration_shows_no_secret() {
    let (rig, hidden) = (Rig::new().await, "[REDACTED_BY_MCP_SERVER]");
    let sent = json!({"openai": "sk-whole", "mistral": "****wxyz", "groq": "", "gemini": null,
        "ollama": "http://me:pass@llm.invalid:11434/v1?key=k", "lmstudio": "http://me:12/34@llm.invalid",
        "newcomer": {"key": "k"}});
    rig.fake.json("/config", 200, sent);
    let shown = json!({"openai": hidden, "mistral": hidden, "groq": "", "gemini": "",
        "ollama": "http://llm.invalid:11434/v1", "lmstudio": hidden, "other": {"newcomer": hidden}});
    assert_eq!(rig.call("fabric_get_configuration", json!({})).await.unwrap(), shown);

    rig.fake.json("/config", 200, json!("sk-whole"));
    let failure = rig.call("fabric_get_configuration", json!({})).await.unwrap_err();
    assert!(
        failure.reason == "FABRIC_BAD_REPLY" && !failure.message.contains("sk-"),
        "{failure:?}"
    );
}
