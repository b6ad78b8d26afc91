//! Flattens JSON into paths and values. Numbers keep their spelling, for they are never parsed.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashSet;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::shorten::clip;

/// Each level reads its text again, so what lies deeper stays one value.
pub const MAX_DEPTH: usize = 10;
/// A key is repeated in the path of everything under it.
const MAX_KEY_BYTES: usize = 80;

pub type Member<'a> = (Cow<'a, str>, &'a RawValue);

pub fn is_object(value: &RawValue) -> bool {
    value.get().starts_with('{')
}

pub fn is_array(value: &RawValue) -> bool {
    value.get().starts_with('[')
}

/// A string's text, nothing for `null`, and the JSON of anything else.
pub fn text_of(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => "".into(),
        json if !json.starts_with('"') => json.into(),
        json if !json.contains('\\') => json[1..json.len() - 1].into(),
        json => serde_json::from_str(json).map_or(json.into(), Cow::Owned),
    }
}

/// The elements of an array; of anything else, none.
pub fn elements(value: &RawValue) -> Vec<&RawValue> {
    if is_array(value) { serde_json::from_str(value.get()).unwrap_or_default() } else { Vec::new() }
}

/// The members of an object, in order; of anything else, none.
pub fn members(value: &RawValue) -> Vec<Member<'_>> {
    struct Members;
    impl<'de> Visitor<'de> for Members {
        type Value = Vec<Member<'de>>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let entries = std::iter::from_fn(|| map.next_entry().transpose());
            entries.map(|entry| entry.map(|(key, value)| (text_of(key), value))).collect()
        }
    }
    if !is_object(value) || value.get() == "{}" {
        return Vec::new();
    }
    serde_json::Deserializer::from_str(value.get()).deserialize_map(Members).unwrap_or_default()
}

pub fn push_key(path: &mut String, key: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(&clip(key, MAX_KEY_BYTES));
}

/// Visits the path, depth and text of each value under `value`, which lies `depth` levels down.
pub fn flatten<'a>(
    value: &'a RawValue,
    path: &mut String,
    depth: usize,
    visit: &mut impl FnMut(&str, usize, Cow<'a, str>),
) {
    if depth >= MAX_DEPTH || !(is_object(value) || is_array(value)) {
        return visit(path, depth.saturating_sub(1), text_of(value));
    }
    if is_object(value) {
        return flatten_members(members(value), path, depth, visit);
    }
    let elements = elements(value);
    if depth > 0 && !elements.iter().any(|item| is_object(item) || is_array(item)) {
        let texts: Vec<_> = elements.into_iter().map(text_of).collect();
        return visit(path, depth - 1, texts.join(", ").into());
    }
    let objects: Vec<Vec<Member>> = elements.iter().map(|element| members(element)).collect();
    let types = types_of(&objects);
    let parent = path.len();
    for (index, (element, mut members)) in elements.into_iter().zip(objects).enumerate() {
        let key = match &types {
            Some(types) => clip(&types[index], 40),
            None => index.to_string().into(),
        };
        path.extend(["[", &key, "]"]);
        members.retain(|(key, _)| types.is_none() || !is_type(key));
        match is_object(element) {
            true => flatten_members(members, path, depth + 1, visit),
            false => flatten(element, path, depth + 1, visit),
        }
        path.truncate(parent);
    }
}

fn flatten_members<'a>(
    members: Vec<Member<'a>>,
    path: &mut String,
    depth: usize,
    visit: &mut impl FnMut(&str, usize, Cow<'a, str>),
) {
    let parent = path.len();
    for (key, member) in members {
        push_key(path, &key);
        flatten(member, path, depth + 1, visit);
        path.truncate(parent);
    }
}

fn is_type(key: &str) -> bool {
    matches!(key, "type" | "Key")
}

/// Where each element has a type of its own, that is a better name for it than its index, which
/// differs from record to record: `conditions[Ready].status`.
fn types_of<'a>(objects: &[Vec<Member<'a>>]) -> Option<Vec<Cow<'a, str>>> {
    let type_of = |members: &Vec<Member<'a>>| {
        let (_, value) = members.iter().find(|(key, _)| is_type(key))?;
        (members.len() > 1).then(|| text_of(value))
    };
    let types: Vec<_> = objects.iter().map(type_of).collect::<Option<_>>()?;
    (types.len() > 1 && types.iter().collect::<HashSet<_>>().len() == types.len()).then_some(types)
}
