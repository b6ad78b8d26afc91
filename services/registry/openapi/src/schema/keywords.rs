//! The keywords that hold no schema. Each is kept only in a form that JSON Schema 2020-12 allows.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Shape;
use crate::document::items;
use crate::style::text;
use crate::{Object, limits};

const COUNTS: [&str; 6] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
const BOUNDS: [(&str, &str); 2] =
    [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")];

/// Which patterns compile. Documents also have Java's and .NET's dialects.
#[derive(Default)]
pub struct Patterns<'a>(HashMap<&'a str, bool>);

impl<'a> Patterns<'a> {
    fn is_valid(&mut self, pattern: &'a str) -> bool {
        let compiles = || jsonschema::draft202012::new(&json!({"pattern": pattern})).is_ok();
        *self.0.entry(pattern).or_insert_with(compiles)
    }
}

/// What a value must satisfy, and what helps a model to choose one.
pub fn constraints<'a>(shape: &Shape<'a>, types: &[&str], patterns: &mut Patterns<'a>) -> Object {
    let mut schema = Object::new();
    let mut keep = |keyword: &str, value: &Value| {
        if !value.is_null() && is_small(value) {
            schema.insert(keyword.to_owned(), value.clone());
        }
    };

    keep("enum", &allowed_values(shape, types));
    for keyword in COUNTS.into_iter().filter(|keyword| shape.get(keyword).is_u64()) {
        keep(keyword, shape.get(keyword));
    }
    for (inclusive, exclusive) in BOUNDS {
        let bound = shape.get(inclusive);
        if bound.is_number() {
            // In 3.0 the exclusive keyword is a flag on the inclusive one.
            keep(if shape.get(exclusive) == true { exclusive } else { inclusive }, bound);
        }
        if shape.get(exclusive).is_number() {
            keep(exclusive, shape.get(exclusive));
        }
    }
    if shape.get("multipleOf").as_f64().is_some_and(|factor| factor > 0.0) {
        keep("multipleOf", shape.get("multipleOf"));
    }
    for keyword in ["uniqueItems", "deprecated"].into_iter().filter(|k| shape.get(k) == true) {
        keep(keyword, shape.get(keyword));
    }
    let pattern = shape.get("pattern");
    if is_small(pattern) && pattern.as_str().is_some_and(|pattern| patterns.is_valid(pattern)) {
        keep("pattern", pattern);
    }
    for keyword in ["format", "contentEncoding"].into_iter().filter(|k| shape.get(k).is_string()) {
        keep(keyword, shape.get(keyword));
    }

    keep("default", shape.get("default"));
    let example = items(shape.get("examples")).first().unwrap_or(shape.get("example"));
    // An example of a whole object only repeats its properties, at length.
    if (example.is_string() || example.is_number()) && is_small(example) {
        keep("examples", &json!([example]));
    }
    schema
}

/// The `enum` or `const`, or null. YAML reads an unquoted `[1, 2]` as numbers whatever the type
/// says, and generators quote numbers; taken at their word, no value would pass.
fn allowed_values(shape: &Shape, types: &[&str]) -> Value {
    let (constant, list) = (shape.get("const"), shape.get("enum"));
    let values = match constant {
        _ if !is_small(constant) || !is_small(list) => &[],
        Value::Null => items(list),
        constant => std::slice::from_ref(constant),
    };
    let as_declared = |value: &Value| match (types, value) {
        (["string"], Value::Number(_) | Value::Bool(_)) => text(value).into(),
        (["integer" | "number" | "boolean"], Value::String(quoted)) => {
            serde_json::from_str(quoted).unwrap_or(value.clone())
        }
        _ => value.clone(),
    };
    match types {
        // Generators put here what they mean for the items.
        ["array"] if !values.iter().any(Value::is_array) => Value::Null,
        _ if values.is_empty() => Value::Null,
        _ => values.iter().map(as_declared).collect(),
    }
}

fn is_small(value: &Value) -> bool {
    room_after(value, limits::KEYWORD_BYTES).is_some()
}

/// What is left of `room` once `value` is written as JSON, roughly. Gives up as soon as none is.
pub fn room_after(value: &Value, room: usize) -> Option<usize> {
    let room = room.checked_sub(4)?;
    match value {
        Value::String(text) => room.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(room, |room, item| room_after(item, room)),
        Value::Object(fields) => fields
            .iter()
            .try_fold(room, |room, (key, value)| room_after(value, room.checked_sub(key.len())?)),
        _ => Some(room),
    }
}
