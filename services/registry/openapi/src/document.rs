//! Reads a document into a tree, and follows references within it.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::error::{Defect, DocumentError};
use crate::limits;

pub struct Document {
    pub root: Value,
    /// The API's own version.
    pub version: String,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, DocumentError> {
        if bytes.len() > limits::DOCUMENT_BYTES {
            return Err(DocumentError::TooLarge {
                limit: limits::DOCUMENT_BYTES >> 20,
                what: "MiB",
            });
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let root = match text.trim_start().chars().next() {
            Some('{') => from_json(&text)?,
            Some('<') | None => return Err(DocumentError::NotOpenApi),
            Some(_) => from_yaml(&text)?,
        };
        check_format(&root)?;
        let version = match &root["info"]["version"] {
            Value::Number(number) => version_as_written(&text).unwrap_or(number.to_string()),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        Ok(Self { root, version })
    }

    /// What a value stands for: itself, or the end of its chain of `$ref`s.
    pub fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, Defect> {
        for _ in 0..limits::REFERENCES {
            match self.target(value)? {
                Some(target) => value = target,
                None => return Ok(value),
            }
        }
        Err(Defect::TooManyReferences)
    }

    /// Where a value's `$ref` points, if it has one.
    pub fn target(&self, value: &Value) -> Result<Option<&Value>, Defect> {
        let Some(reference) = value["$ref"].as_str() else { return Ok(None) };
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(Defect::ExternalReference(reference.to_owned()));
        };
        match self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()) {
            Some(target) => Ok(Some(target)),
            None => Err(Defect::DanglingReference(reference.to_owned())),
        }
    }
}

/// The items of a list, or none if it is anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a map, or none if it is anything else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Text for a model to read, if there is any, trimmed and of bounded length.
pub fn prose(value: &Value) -> Option<&str> {
    let text = value.as_str()?;
    Some(text[..text.floor_char_boundary(limits::KEYWORD_BYTES)].trim()).filter(|t| !t.is_empty())
}

fn from_json(text: &str) -> Result<Value, DocumentError> {
    serde_json::from_str(text)
        .map_err(|error| DocumentError::Syntax { format: "JSON", problem: error.to_string() })
}

fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, DocumentError> {
    let options = serde_saphyr::options! {
        // The defaults suit small settings files.
        budget: serde_saphyr::budget! {
            max_events: limits::DOCUMENT_BYTES,
            max_nodes: limits::DOCUMENT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: limits::ALIASED_VALUES + text.len() / 4,
        },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // OpenAPI asks for YAML 1.2, where the country code `NO` is not `false`.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| DocumentError::Syntax { format: "YAML", problem: error.to_string() })
}

fn check_format(root: &Value) -> Result<(), DocumentError> {
    let version = match &root["openapi"] {
        Value::String(version) => version.clone(),
        Value::Number(version) => version.to_string(),
        _ if root.get("swagger").is_some() => return Err(DocumentError::Swagger),
        _ => return Err(DocumentError::NotOpenApi),
    };
    let mut numbers = version.split('.');
    match (numbers.next(), numbers.next()) {
        (Some("3"), None | Some("0" | "1")) => Ok(()),
        _ => Err(DocumentError::Version(version)),
    }
}

/// In the tree, an unquoted `1.10` has become the number 1.1.
fn version_as_written(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Root {
        info: Info,
    }
    #[derive(Deserialize)]
    struct Info {
        version: String,
    }
    from_yaml(text).ok().map(|root: Root| root.info.version)
}
