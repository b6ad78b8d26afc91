//! A service that only the tests define becomes a set of working tools.

use flotilla_probe::proto::Limited;
use serde_json::{Value, json};
use tonic_types::StatusExt;

use crate::support::{Fleet, ProbeFleet, Topology};

in_both_topologies!(
    annotated_methods_are_listed,
    every_kind_of_value_goes_there_and_back,
    zeros_are_present_and_unset_fields_are_null,
    marked_fields_become_text_content_and_is_error,
    streams_are_lists,
    declared_limits_hold_for_mcp_and_grpc_callers,
    the_trace_reaches_the_service,
);

async fn annotated_methods_are_listed(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let tools = fleet.mcp().tools().await;
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["echo", "check", "work", "hang", "inspect", "show", "mirror"]);

    let (echo, check) = (&tools[0], &tools[1]);
    assert_eq!(echo["title"], "Echo");
    assert_eq!(echo["description"], "Returns its arguments.");
    assert_eq!(
        echo["annotations"],
        json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false})
    );
    let properties = &echo["inputSchema"]["properties"];
    assert_eq!(properties["Text"], json!({"type": "string", "description": "Any text."}));
    assert_eq!(properties["colour"], json!({"type": "string", "enum": ["red", "blue"]}));
    assert_eq!(
        properties["labels"],
        json!({"type": "object", "additionalProperties": {"type": "string"}})
    );
    assert_eq!(properties["cat"]["description"], "Set at most one of cat, dog.");

    assert_eq!(check["annotations"]["destructiveHint"], true);
    assert_eq!(check["inputSchema"]["required"], json!(["name"]));
    assert_eq!(
        check["inputSchema"]["properties"]["limit"],
        json!({"type": "integer", "minimum": 1, "maximum": 100, "default": 10})
    );
}

#[tokio::test]
async fn every_definition_is_one_that_every_client_accepts() {
    fn assert_plain(schema: &Value) {
        assert!(schema.get("$ref").is_none() && schema.get("oneOf").is_none(), "{schema}");
        assert!(schema["type"].is_string() || schema["anyOf"].is_array(), "{schema}");
        let properties = schema["properties"].as_object().into_iter().flat_map(|p| p.values());
        let others =
            ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
        let variants = schema["anyOf"].as_array().into_iter().flatten();
        properties.chain(others).chain(variants).for_each(assert_plain);
    }

    let probe = ProbeFleet::start(Topology::OneProcess).await;
    let real = Fleet::start(Topology::OneProcess, "").await;
    for tool in [probe.mcp().tools().await, real.mcp().tools().await].concat() {
        let name = tool["name"].as_str().unwrap();
        assert!(flotilla_bridge::is_portable_name(name) && name.len() <= 40, "{name}");
        assert!((1..500).contains(&tool["description"].as_str().unwrap().len()), "{name}");
        assert!(tool["inputSchema"]["properties"].get("progressToken").is_none());
        for schema in [&tool["inputSchema"], &tool["outputSchema"]] {
            assert_eq!(schema["type"], "object");
            assert!(schema.get("anyOf").is_none());
            assert_plain(schema);
        }
    }
}

async fn echo(fleet: &ProbeFleet, arguments: Value) -> Value {
    let answer = fleet.mcp().call("echo", arguments).await;
    assert_eq!(&serde_json::from_str::<Value>(answer.text()).unwrap(), answer.structured());
    let schema = &fleet.mcp().tool("echo").await["outputSchema"];
    jsonschema::validate(schema, answer.structured()).unwrap();
    answer.structured().clone()
}

async fn every_kind_of_value_goes_there_and_back(topology: Topology) {
    let everything = json!({
        "Text": "a && b\n<ü>", "small": 0, "signed": i64::MIN, "unsigned": u64::MAX, "ratio": 0.1,
        "flag": true, "blob": "/+8=", "colour": "blue", "words": ["a", ""],
        "names": {"-1": "minus", "2": "two"},
        "tree": {"name": "a", "children": [{"name": "b", "children": []}]},
        "labels": {}, "free": {"id": 9007199254740993_u64, "three": 3, "list": [null, 1.5]},
        "at": "2026-01-02T03:04:05Z", "span": "1.500s", "cat": "Tom", "dog": null, "notes": ["n"],
    });
    let fleet = ProbeFleet::start(topology).await;
    assert_eq!(echo(&fleet, everything.clone()).await, everything);

    let spelled_otherwise = json!({"signed": "9007199254740993", "small": 3.0, "blob": "_-8"});
    let echoed = echo(&fleet, spelled_otherwise).await;
    assert_eq!(
        [&echoed["signed"], &echoed["small"], &echoed["blob"]],
        [&json!(9007199254740993_u64), &json!(3), &json!("/+8=")]
    );
}

async fn zeros_are_present_and_unset_fields_are_null(topology: Topology) {
    let expected = json!({
        "Text": "", "small": null, "signed": 0, "unsigned": 0, "ratio": 0.0, "flag": false,
        "blob": "", "colour": null, "words": [], "names": {}, "tree": null, "labels": null,
        "free": null, "at": null, "span": null, "cat": null, "dog": null,
    });
    let all_null: Value =
        expected.as_object().unwrap().keys().map(|key| (key, Value::Null)).collect();
    let fleet = ProbeFleet::start(topology).await;
    assert_eq!(echo(&fleet, json!({})).await, expected);
    assert_eq!(echo(&fleet, all_null).await, expected);
}

async fn marked_fields_become_text_content_and_is_error(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    for success in [true, false] {
        let answer = fleet.mcp().call("show", json!({"value": success})).await;
        let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
        assert_eq!(answer.result()["content"], json!([{"type": "text", "text": "Look."}, image]));
        assert_eq!(answer.result()["structuredContent"], json!({"success": success}));
        assert_eq!(answer.result()["isError"], !success);
    }
    assert_eq!(fleet.mcp().tool("show").await["outputSchema"]["required"], json!(["success"]));
}

async fn streams_are_lists(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let trees = json!({"messages": [{"name": "a", "children": []}, {"name": "b", "children": []}]});
    let answer = fleet.mcp().call_with_token("mirror", trees.clone(), json!(1)).await;
    assert_eq!(answer.structured(), &trees);
    assert_eq!(answer.steps(), [1.0, 2.0]);
}

async fn declared_limits_hold_for_mcp_and_grpc_callers(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    assert_eq!(fleet.mcp().call("check", json!({"name": "a"})).await.structured()["limit"], 10);
    for (arguments, problem) in [
        (json!({}), "'name' is required"),
        (json!({"name": "a", "limit": 0}), "'limit' must be between 1 and 100, not 0"),
        (json!({"name": "a", "trees": [{}, {}, {}]}), "'trees' must have at most 2 items"),
        (
            json!({"name": "a", "trees": [{"children": [{"name": "üüüüü"}, {"name": "sixsix"}]}]}),
            "'trees[0].children[1].name' must have at most 5 characters",
        ),
    ] {
        let answer = fleet.mcp().call("check", arguments).await;
        assert_eq!(answer.reason(), "INVALID_ARGUMENT");
        assert!(answer.text().contains(problem), "{}", answer.text());
    }

    let request = Limited { name: "a".into(), limit: Some(101), trees: vec![] };
    let status = fleet.grpc_client().check(request).await.unwrap_err();
    assert_eq!(status.code(), tonic::Code::InvalidArgument);
    assert_eq!(status.get_details_bad_request().unwrap().field_violations[0].field, "limit");
}

async fn the_trace_reaches_the_service(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let trace = json!({"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"});
    let params = json!({"name": "inspect", "arguments": {"ignored": 1}, "_meta": trace});
    let answer = fleet.mcp().request("tools/call", params).await;
    assert_eq!(answer.structured(), &json!({"caller": "local", "trace": trace, "exposed": false}));
}
