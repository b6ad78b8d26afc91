//! Says which types a schema allows, in the spellings that every client accepts.

use serde_json::{Value, json};

use crate::Object;

/// Uses `anyOf` where OpenAPI has `nullable`, or a list in `type`.
pub fn with_types(mut schema: Object, types: &[&str], is_nullable: bool) -> Object {
    match types {
        [] => {}
        [name] => {
            schema.shift_insert(0, "type".into(), (*name).into());
        }
        _ if schema.contains_key("anyOf") => {}
        several => {
            let mut items = schema.shift_remove("items");
            let typed = |name: &&str| match items.take_if(|_| *name == "array") {
                Some(items) => json!({"type": name, "items": items}),
                None => json!({"type": name}),
            };
            schema.insert("anyOf".into(), several.iter().map(typed).collect());
        }
    }
    if is_nullable { or_null(schema) } else { schema }
}

/// Spells "anything" out, for the clients that refuse a schema with no constraint.
pub fn or_any_value(mut schema: Object) -> Object {
    if !["type", "anyOf", "enum", "required"].iter().any(|keyword| schema.contains_key(*keyword)) {
        let types = ["object", "array", "string", "number", "boolean", "null"];
        schema.insert("anyOf".into(), types.iter().map(|name| json!({"type": name})).collect());
    }
    schema
}

fn or_null(mut schema: Object) -> Object {
    let null = json!({"type": "null"});
    if schema.contains_key("type") || schema.contains_key("enum") {
        return Object::from_iter([("anyOf".into(), Value::Array(vec![schema.into(), null]))]);
    }
    if let Some(Value::Array(alternatives)) = schema.get_mut("anyOf") {
        alternatives.push(null);
    }
    schema
}
