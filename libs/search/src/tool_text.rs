//! The text by which a tool is found.

use std::collections::VecDeque;

use serde_json::Value;

use crate::split_identifier;

const MAX_TEXT_BYTES: usize = 4096;
/// Leaves room for the parameters, however long the tool's description is.
const MAX_DESCRIPTION_BYTES: usize = 2048;
/// For a name or a parameter's description, so that none crowds out the others.
const MAX_PHRASE_BYTES: usize = 256;
const MAX_SCHEMAS_VISITED: usize = 512;

/// Keywords whose value is a schema or a list of schemas.
const APPLICATORS: [&str; 6] =
    ["items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"];
/// Keywords that hold the targets of `$ref`. Reading them once spares following cycles.
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

/// A tool's name and description, then each parameter's, in at most 4 KiB.
///
/// Outer parameters come before nested ones, so a huge schema loses its least telling parts.
pub fn tool_text(name: &str, description: &str, input_schema: &Value) -> String {
    let mut text = String::new();
    push_name(&mut text, name);
    // Without the colon, the model reads the name as the start of the first sentence.
    text.push(':');
    push(&mut text, clip(description, MAX_DESCRIPTION_BYTES));

    for (name, schema) in parameters(input_schema) {
        if text.len() >= MAX_TEXT_BYTES {
            break;
        }
        push_name(&mut text, name);
        if let Some(description) = schema["description"].as_str() {
            push(&mut text, clip(description, MAX_PHRASE_BYTES));
        }
    }
    clip(&text, MAX_TEXT_BYTES).to_owned()
}

/// The properties of `root` and of the schemas inside it, breadth first.
fn parameters(root: &Value) -> Vec<(&str, &Value)> {
    let mut parameters = Vec::new();
    let mut queue = VecDeque::from([root]);
    let mut budget = MAX_SCHEMAS_VISITED;
    while let Some(schema) = queue.pop_front() {
        for (name, child) in children(schema).take(budget) {
            budget -= 1;
            parameters.extend(name.map(|name| (name, child)));
            queue.push_back(child);
        }
    }
    parameters
}

/// The schemas directly inside `schema`, with a name for those that are properties.
fn children(schema: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let members = |keyword| schema[keyword].as_object().into_iter().flatten();
    let properties = members("properties").map(|(name, child)| (Some(name.as_str()), child));
    let defined = DEFINITIONS.into_iter().flat_map(members).map(|(_, child)| child);
    let applied = APPLICATORS.into_iter().flat_map(|keyword| match &schema[keyword] {
        Value::Array(children) => children.as_slice(),
        child @ Value::Object(_) => std::slice::from_ref(child),
        _ => &[],
    });
    properties.chain(applied.chain(defined).map(|child| (None, child)))
}

/// Embedding models read `get weather` far better than `getWeather`.
fn push_name(text: &mut String, name: &str) {
    for word in split_identifier(clip(name, MAX_PHRASE_BYTES)) {
        push(text, word);
    }
}

fn push(text: &mut String, phrase: &str) {
    if !text.is_empty() && !phrase.is_empty() {
        text.push(' ');
    }
    text.push_str(phrase);
}

fn clip(text: &str, max_bytes: usize) -> &str {
    text[..text.floor_char_boundary(max_bytes)].trim()
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, json};

    use super::*;

    #[test]
    fn lists_outer_parameters_before_nested_ones() {
        let schema = json!({
            "properties": {
                "line_items": {"items": {"properties": {"sku": {"description": "Stock code"}}}},
                "shipTo": {"$ref": "#/$defs/Address", "description": "Where it goes"},
            },
            "$defs": {"Address": {"anyOf": [{"properties": {"zip": true}}]}},
        });
        assert_eq!(
            tool_text("shop:placeOrder", "Orders goods.", &schema),
            "shop place Order: Orders goods. line items ship To Where it goes sku Stock code zip"
        );
    }

    #[test]
    fn ignores_what_is_not_a_schema() {
        for schema in [json!(null), json!([1]), json!({"properties": 7, "items": "x"})] {
            assert_eq!(tool_text("ping", "", &schema), "ping:");
        }
    }

    #[test]
    fn bounds_a_huge_tool_and_keeps_its_first_parameters() {
        let long = "é".repeat(3000);
        let properties: Map<_, _> =
            (0..1000).map(|n| (format!("field{n}"), json!({"description": long}))).collect();
        let text = tool_text("big", &long, &json!({"properties": properties}));
        assert!(text.len() <= MAX_TEXT_BYTES);
        assert!(text.contains(" field0 ") && text.contains(" field5 "));
    }
}
