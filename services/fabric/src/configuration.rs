//! Fabric's configuration without its secrets. Old releases send whole keys.

use std::collections::HashMap;

use flotilla_proto::fabric::v1::GetConfigurationResponse;
use serde_json::{Map, Value};

use crate::Address;

/// As fabric-mcp spells it.
const REDACTED: &str = "[REDACTED_BY_MCP_SERVER]";

pub fn masked(entries: Map<String, Value>) -> GetConfigurationResponse {
    let mut other: HashMap<_, _> =
        entries.into_iter().map(|(name, value)| (name.clone(), shown(&name, value))).collect();
    GetConfigurationResponse {
        anthropic: other.remove("anthropic"),
        deepseek: other.remove("deepseek"),
        gemini: other.remove("gemini"),
        grokai: other.remove("grokai"),
        groq: other.remove("groq"),
        lmstudio: other.remove("lmstudio"),
        mistral: other.remove("mistral"),
        ollama: other.remove("ollama"),
        openai: other.remove("openai"),
        openrouter: other.remove("openrouter"),
        silicon: other.remove("silicon"),
        other,
    }
}

/// Everything is taken for a secret, unless it is known to be an address.
fn shown(name: &str, value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.is_empty() => text,
        Value::String(text) if matches!(name, "lmstudio" | "ollama") => {
            // With a raw `/`, `?` or `#` in a password, a part of it would pass for the host.
            let is_misread = |it: &Address| it.0.username().is_empty() && text.contains('@');
            let address = Address::try_from(text.clone()).ok().filter(|it| !is_misread(it));
            address.map_or_else(|| REDACTED.to_owned(), |address| address.to_string())
        }
        _ => REDACTED.to_owned(),
    }
}
