//! Which arguments a tool has.

use http::HeaderMap;
use serde_json::{Value, json};

use crate::support::{
    UNUSED_URL, accepts, argument_names, input_schema, only, parse, tool, with_body,
};

fn pet() -> Value {
    json!({"type": "object", "required": ["id", "name"], "properties": {
        "id": {"type": "integer", "readOnly": true},
        "name": {"type": "string"},
    }})
}

#[test]
fn parameters_and_body_properties_stand_side_by_side() {
    let paths = json!({"/shops/{shop}/pets": {
        "parameters": [
            {"name": "limit", "in": "query", "schema": {"type": "string"}},
            {"$ref": "#/components/parameters/a~1b%20c"},
        ],
        "post": {
            "parameters": [{"name": "limit", "in": "query", "schema": {"type": "integer"}}],
            "requestBody": {"$ref": "#/components/requestBodies/pet"},
        },
    }});
    let components = json!({
        "parameters": {"a/b c": {"name": "shop", "in": "path", "description": "Whose."}},
        "requestBodies": {"pet": with_body("application/json", pet())["requestBody"]},
    });
    let expected = json!({
        "type": "object",
        "properties": {
            "shop": {"type": "string", "description": "Whose."},
            "limit": {"type": "integer"},
            "name": {"type": "string"},
        },
        "required": ["shop", "name"],
        "additionalProperties": false,
    });
    assert_eq!(input_schema(&only(parse(paths, components, UNUSED_URL))), expected);
}

#[test]
fn any_other_body_is_one_argument() {
    for schema in [
        json!({"type": "array", "items": pet()}),
        json!({"type": "string"}),
        json!({"type": "object"}),
        json!({"properties": {"a": {}}, "additionalProperties": true}),
        json!({"oneOf": [pet(), {"type": "object"}]}),
        json!({"properties": {"shop": {}}}),
        json!({"properties": {"@type": {}}}),
    ] {
        let tool = tool("/{shop}", with_body("application/json", schema), UNUSED_URL);
        assert_eq!(argument_names(&tool), ["shop", "body"]);
    }
}

#[test]
fn an_optional_body_requires_nothing() {
    let operation = json!({"requestBody": {"content": {"application/json": {"schema": pet()}}}});
    let tool = tool("/pets", operation, UNUSED_URL);
    assert!(accepts(&tool, json!({})) && accepts(&tool, json!({"name": "Rex"})));
}

#[test]
fn awkward_and_shared_names_are_changed() {
    let mut operation = with_body("text/plain", json!({}));
    operation["parameters"] = json!([
        {"name": "id", "in": "query"},
        {"name": "$top", "in": "query"},
        {"name": "filter[name]", "in": "query"},
        {"name": "filter_name", "in": "query"},
        {"name": "body", "in": "cookie"},
    ]);
    let expected =
        ["id", "id__query", "top", "filter_name__query", "filter_name", "body__cookie", "body"];
    assert_eq!(argument_names(&tool("/{id}", operation, UNUSED_URL)), expected);
}

#[test]
fn what_the_operator_supplies_is_not_asked_for() {
    let required = |name, place| json!({"name": name, "in": place, "required": true});
    let parameters = [
        required("api_key", "query"),
        required("X-Key", "header"),
        required("Authorization", "header"),
        required("Host", "header"),
    ];
    let base_url = format!("{UNUSED_URL}?api_key=secret");
    let mut tool = tool("/pets", json!({"parameters": parameters}), &base_url);
    assert_eq!(argument_names(&tool), ["X-Key"]);
    assert!(!format!("{tool:?}").contains("secret"));

    tool.omit_headers(&HeaderMap::from_iter([("x-key".parse().unwrap(), 1.into())]));
    assert!(argument_names(&tool).is_empty() && accepts(&tool, json!({})));
}
