//! Bodies made of fields: `application/x-www-form-urlencoded` and `multipart/form-data`.

use std::collections::HashMap;
use std::slice;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use indexmap::IndexMap;
use ring::digest;
use serde_json::Value;

use crate::Object;
use crate::body::{Content, decode_base64};
use crate::document::Document;
use crate::error::{CallError, Defect};
use crate::media::{self, Format};
use crate::schema::{Property, Shape};
use crate::style::{Kind, Style, percent_encoded, text};

#[derive(Default)]
pub struct Form {
    fields: HashMap<String, Field>,
}

struct Field {
    style: Option<Style>,
    media_type: Option<String>,
    is_file: bool,
}

/// A field that the document does not list.
const PLAIN: &Field = &Field { style: None, media_type: None, is_file: false };

impl Form {
    pub fn read(
        document: &Document,
        properties: &IndexMap<&str, Property>,
        encodings: &Value,
    ) -> Result<Self, Defect> {
        let mut fields = HashMap::new();
        for (&name, property) in properties {
            let encoding = &encodings[name];
            let has_style = encoding.get("style").or(encoding.get("explode")).is_some();
            let style = has_style.then(|| Style::read(encoding, Kind::Form)).transpose()?;
            let media_type = encoding["contentType"].as_str().and_then(|types| {
                types.split(',').map(str::trim).find(|t| media::is_concrete(t)).map(str::to_owned)
            });
            let shape = Shape::of(document, &property.schemas)?;
            let is_file = holds_files(document, &shape)?;
            fields.insert(name.to_owned(), Field { style, media_type, is_file });
        }
        Ok(Self { fields })
    }

    pub fn urlencoded(&self, values: &Object) -> String {
        let mut pairs = Vec::new();
        for (name, field, value) in self.given(values) {
            match field.style {
                Some(style) => pairs.extend(style.pairs(name, value, percent_encoded)),
                None => pairs.extend(field.split(value).iter().map(|item| {
                    (percent_encoded(name).into(), percent_encoded(&text(item)).into())
                })),
            }
        }
        let pairs: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}={value}")).collect();
        pairs.join("&")
    }

    /// reqwest's multipart is a stream, which it cannot send again after a 307 or a 308.
    pub fn multipart(&self, values: &Object) -> Result<Content, CallError> {
        let mut parts = Vec::new();
        for (name, field, value) in self.given(values) {
            for item in field.split(value) {
                parts.push(field.part(name, item)?);
            }
        }
        // No content can be made to hold its own hash.
        let mut hash = digest::Context::new(&digest::SHA256);
        parts.iter().for_each(|part| hash.update(part));
        let boundary = BASE64_URL_SAFE_NO_PAD.encode(hash.finish());

        let mut bytes = Vec::new();
        for part in parts {
            bytes.extend(format!("--{boundary}\r\n").bytes().chain(part).chain(*b"\r\n"));
        }
        bytes.extend(format!("--{boundary}--\r\n").bytes());
        Ok(Content { media_type: format!("multipart/form-data; boundary={boundary}"), bytes })
    }

    fn given<'a>(&self, values: &'a Object) -> impl Iterator<Item = (&'a str, &Field, &'a Value)> {
        let present = values.iter().filter(|(_, value)| !value.is_null());
        present.map(|(name, value)| (name.as_str(), self.fields.get(name).unwrap_or(PLAIN), value))
    }
}

impl Field {
    /// A list repeats its field, unless it is to be one JSON text.
    fn split<'a>(&self, value: &'a Value) -> &'a [Value] {
        let is_json = self.media_type.as_deref().map(Format::of) == Some(Format::Json);
        match value {
            Value::Array(items) if self.is_file || !is_json => items,
            _ => slice::from_ref(value),
        }
    }

    fn part(&self, name: &str, value: &Value) -> Result<Vec<u8>, CallError> {
        // As browsers escape it.
        let quoted = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let mut head = format!("Content-Disposition: form-data; name=\"{quoted}\"");
        let (default_type, content) = if self.is_file {
            head += &format!("; filename=\"{quoted}\"");
            (Some("application/octet-stream"), decode_base64(name, value)?)
        } else {
            let is_structured = value.is_object() || value.is_array();
            (is_structured.then_some("application/json"), text(value).into_owned().into_bytes())
        };
        if let Some(media_type) = self.media_type.as_deref().or(default_type) {
            head += &format!("\r\nContent-Type: {media_type}");
        }
        Ok([head.as_bytes(), b"\r\n\r\n", &content].concat())
    }
}

/// A file or a list of files, or either as an alternative to null.
fn holds_files(document: &Document, shape: &Shape) -> Result<bool, Defect> {
    let is_file_or_list = |shape: &Shape| {
        Ok(shape.is_binary() || Shape::of(document, &shape.all("items"))?.is_binary())
    };
    match shape.alternatives(document) {
        [first, second] if second["type"] == "null" => {
            is_file_or_list(&Shape::of(document, &[first])?)
        }
        _ => is_file_or_list(shape),
    }
}
