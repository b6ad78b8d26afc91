//! A memory's metadata: any JSON object, in which four keys have a meaning.

use flotilla_runtime::status::bad_argument;
use serde_json::{Map, Value};
use tonic::Status;

use crate::moment::Moment;

/// Every search result repeats its memory's metadata.
const MAX_BYTES: usize = 64 << 10;
/// Far enough below the limits of JSON parsers to leave room for a result around it.
const MAX_DEPTH: usize = 32;
const MAX_TAGS: usize = 100;

#[derive(Debug)]
pub struct Metadata {
    /// As it was given, without spaces.
    pub json: String,
    /// The same for the same object, whatever the order of its keys.
    pub canonical: String,
    pub source: Option<String>,
    pub tags: Vec<String>,
    pub timestamp: Option<Moment>,
    pub thread: Option<String>,
}

impl Metadata {
    pub fn parse(json: &str) -> Result<Self, Status> {
        if json.len() > MAX_BYTES {
            let problem = format!("must be at most 64 KiB, not {} bytes.", json.len());
            return Err(bad_argument("metadata", problem));
        }
        let object: Map<_, _> = serde_json::from_str(if json.is_empty() { "{}" } else { json })
            .map_err(|error| {
                bad_argument("metadata", format!("must be a JSON object: {error}."))
            })?;
        let mut object = Value::Object(object);
        if depth(&object) > MAX_DEPTH {
            return Err(bad_argument("metadata", format!("must nest at most {MAX_DEPTH} deep.")));
        }
        let json = object.to_string();
        object.sort_all_objects();
        Ok(Self {
            json,
            canonical: object.to_string(),
            source: name("metadata.source", &object["source"])?,
            tags: tags(&object["tags"])?,
            timestamp: timestamp(&object["timestamp"])?,
            thread: name("metadata.thread", &object["thread"])?,
        })
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn name(field: &str, value: &Value) -> Result<Option<String>, Status> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
        Value::Number(number) => Ok(Some(number.to_string())),
        _ => Err(bad_argument(field, "must be a string.")),
    }
}

fn tags(value: &Value) -> Result<Vec<String>, Status> {
    const FIELD: &str = "metadata.tags";
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    if items.len() > MAX_TAGS {
        let problem = format!("must have at most {MAX_TAGS} items, not {}.", items.len());
        return Err(bad_argument(FIELD, problem));
    }
    let tags = items.iter().filter_map(|item| name(FIELD, item).transpose());
    tags.collect::<Result<_, _>>().map_err(|_| bad_argument(FIELD, "must be a list of strings."))
}

fn timestamp(value: &Value) -> Result<Option<Moment>, Status> {
    const FIELD: &str = "metadata.timestamp";
    match value.as_f64().and_then(Moment::from_unix) {
        Some(moment) => Ok(Some(moment)),
        None => name(FIELD, value)?.map(|text| Moment::parse(FIELD, &text)).transpose(),
    }
}
