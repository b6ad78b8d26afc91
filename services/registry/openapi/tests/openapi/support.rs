//! Builds documents, and checks every schema that comes of them.

use flotilla_openapi::{Api, Operation};
use serde_json::{Value, json};

/// For documents whose operations are never called.
pub const UNUSED_URL: &str = "http://api.invalid";

pub fn parse(paths: Value, components: Value, base_url: &str) -> Api {
    let document = json!({"openapi": "3.0.3", "paths": paths, "components": components});
    let api = Api::parse(document.to_string().as_bytes(), Some(base_url), None).unwrap();
    for operation in &api.operations {
        assert_portable(&input_schema(operation));
        operation.output_schema.iter().for_each(|schema| assert_portable(&schema.clone().into()));
    }
    api
}

/// The tool for `POST path`.
pub fn tool(path: &str, operation: Value, base_url: &str) -> Operation {
    only(parse(json!({path: {"post": operation}}), json!({}), base_url))
}

pub fn only(mut api: Api) -> Operation {
    assert_eq!((api.operations.len(), api.broken), (1, vec![]));
    api.operations.remove(0)
}

pub fn with_body(media_type: &str, schema: Value) -> Value {
    json!({"requestBody": {"required": true, "content": {media_type: {"schema": schema}}}})
}

pub fn input_schema(operation: &Operation) -> Value {
    operation.input_schema.clone().into()
}

pub fn argument_names(operation: &Operation) -> Vec<&str> {
    operation.input_schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}

pub fn accepts(operation: &Operation, arguments: Value) -> bool {
    jsonschema::draft202012::is_valid(&input_schema(operation), &arguments)
}

fn assert_portable(schema: &Value) {
    jsonschema::draft202012::new(schema).unwrap();
    assert_eq!(schema["type"], "object");
    assert!(schema["anyOf"].is_null());
    let text = schema.to_string();
    for banned in [r#""$ref""#, r#""type":["#, r#""oneOf""#, r#""allOf""#, r#""nullable""#] {
        assert!(!text.contains(banned), "{banned} in {text}");
    }
}
