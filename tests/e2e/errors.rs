//! What each kind of failure looks like to an MCP client.

use serde_json::json;

use crate::support::{Http, ProbeFleet, REVISIONS, Topology, probe_log};

in_both_topologies!(
    a_bad_argument_is_told_as_the_revision_wants,
    an_expected_failure_keeps_its_wording,
    a_bug_is_logged_and_the_process_lives_on,
);

async fn a_bad_argument_is_told_as_the_revision_wants(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let details = json!({"code": -32602, "reason": "INVALID_ARGUMENT", "field": "limit"});
    let message = "Argument 'limit' must be between 1 and 100, not 101.";
    for revision in REVISIONS {
        let arguments = json!({"name": "a", "limit": 101});
        let over_http = Http::new(&fleet.url, revision).call("check", arguments.clone()).await;
        let over_stdio = fleet.stdio(revision).await.call("check", arguments, None).await;
        for answer in [over_http, over_stdio] {
            if revision <= "2025-06-18" {
                let error = json!({"code": -32602, "message": message, "data": details});
                assert_eq!(answer.response["error"], error);
            } else {
                assert_eq!(answer.text(), format!("Error: {message}"));
                assert_eq!(answer.result()["_meta"]["flotilla/error"], details);
            }
        }
    }
}

#[tokio::test]
async fn a_malformed_argument_is_named_with_what_is_allowed() {
    let fleet = ProbeFleet::start(Topology::OneProcess).await;
    for (arguments, problem) in [
        (json!({"txet": 1}), "'txet' is unknown. Allowed: Text, small,"),
        (json!({"tree": {"children": [{"age": 1}]}}), "'tree.children[0].age' is unknown"),
        (json!({"Text": 1}), "'Text' must be a string, not 1."),
        (json!({"small": "1"}), "'small' must be an integer, not a string."),
        (json!({"small": 1.5}), "'small' must be an integer, not 1.5."),
        (json!({"small": 1_u64 << 31}), "'small' must be at most 2147483647"),
        (json!({"unsigned": -1}), "'unsigned' must be at least 0, not -1."),
        (json!({"flag": "yes"}), "'flag' must be true or false"),
        (json!({"blob": "?"}), "'blob' must be base64."),
        (json!({"colour": "green"}), "'colour' must be one of red, blue."),
        (json!({"words": ["a", null]}), "'words[1]' must be a string, not null."),
        (json!({"names": {"one": "a"}}), "'names.one' as a key must be an integer"),
        (json!({"labels": {"a": 1}}), "'labels.a' must be a string"),
        (json!({"free": []}), "'free' must be an object, not an array."),
        (json!({"at": "noon"}), "'at' is not a valid Timestamp"),
        (json!({"cat": "a", "dog": "b"}), "'dog' cannot be given together with 'cat'."),
    ] {
        let answer = fleet.mcp().call("echo", arguments).await;
        assert_eq!(answer.reason(), "INVALID_ARGUMENT");
        assert!(answer.text().contains(problem), "{}", answer.text());
    }
}

#[tokio::test]
async fn an_unknown_tool_or_malformed_call_is_a_protocol_error() {
    let fleet = ProbeFleet::start(Topology::OneProcess).await;
    for revision in REVISIONS {
        let mcp = Http::new(&fleet.url, revision);
        let unknown = mcp.call("administer", json!({})).await.response;
        assert_eq!(unknown["error"]["code"], -32602);
        assert!(unknown["error"]["message"].as_str().unwrap().contains("'administer'"));
        assert_eq!(mcp.call("echo", json!([])).await.response["error"]["code"], -32602);

        let without_arguments = mcp.request("tools/call", json!({"name": "echo"})).await;
        assert_eq!(without_arguments.structured()["Text"], "");
    }
}

async fn an_expected_failure_keeps_its_wording(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let arguments = json!({"steps": [1, 2], "ending": "NOT_FOUND"});
    let answer = fleet.mcp().call_with_token("work", arguments, json!(1)).await;
    assert_eq!((answer.reason(), answer.text()), ("NO_SUCH_PET", "Error: No such pet."));
    assert_eq!(answer.steps(), [1.0, 2.0]);
}

async fn a_bug_is_logged_and_the_process_lives_on(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    for ending in ["PANIC_IN_HANDLER", "PANIC_IN_JOB", "PANIC_IN_STREAM", "BARE_INTERNAL"] {
        let answer = fleet.mcp().call("work", json!({"ending": ending})).await;
        assert_eq!(answer.reason(), "INTERNAL", "{ending}");
        assert!(!answer.response.to_string().contains("secret"), "{}", answer.response);
        assert_eq!(fleet.mcp().call("echo", json!({"small": 1})).await.structured()["small"], 1);
    }
    assert!(probe_log().contains("secret in a status"));
}
