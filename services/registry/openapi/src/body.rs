//! The body of a request: which arguments make it up, and how it is written.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use indexmap::IndexMap;
use serde_json::Value;

use crate::Object;
use crate::document::{entries, prose};
use crate::error::{CallError, Defect};
use crate::form::Form;
use crate::media::{self, Format};
use crate::schema::{self, Property, Schemas, Shape};
use crate::style::text;

/// The argument that holds a body whose properties are not arguments themselves.
const BODY: &str = "body";

pub struct RequestBody {
    media_type: String,
    format: Format,
    form: Form,
    /// The arguments that are its properties, or `None` if it is the one argument [`BODY`].
    properties: Option<Vec<String>>,
    is_required: bool,
}

pub struct Content {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

type Arguments<'a> = IndexMap<&'a str, Property<'a>>;

/// Reads a `requestBody`. `is_free` tells whether a property may be an argument of the same name.
pub fn declared<'a>(
    schemas: &mut Schemas<'a>,
    declaration: &'a Value,
    is_free: impl Fn(&str) -> bool,
) -> Result<Option<(RequestBody, Arguments<'a>)>, Defect> {
    let document = schemas.document;
    let declaration = document.resolve(declaration)?;
    let Some((media_type, content)) = entries(&declaration["content"])
        .min_by_key(|(media_type, _)| (Format::of(media_type), !media::is_concrete(media_type)))
    else {
        return Ok(None);
    };
    let shape = Shape::of(document, &[&content["schema"]])?;
    let (media_type, format) = settle(media_type, &shape);
    let is_required = declaration["required"] == true;

    let is_structured = format <= Format::Multipart;
    let properties =
        if is_structured { shape.properties(document, "readOnly")? } else { [].into() };
    schemas.total_bytes +=
        properties.keys().map(|name| name.len() + size_of::<Property>()).sum::<usize>();
    let form = match format {
        Format::Form | Format::Multipart => {
            Form::read(document, &properties, &content["encoding"])?
        }
        _ => Form::default(),
    };

    let is_flat = is_structured
        && shape.lists_all_properties(document)
        && properties.keys().all(|n| is_free(n));
    let (names, arguments) = if is_flat {
        let names = properties.keys().map(|name| name.to_string()).collect();
        (Some(names), if is_required { properties } else { all_optional(properties) })
    } else {
        let schema = match format {
            Format::Text => &schema::TEXT,
            Format::Binary => &schema::BYTES,
            _ => &content["schema"],
        };
        let description = prose(&declaration["description"]);
        let note = (format == Format::Text).then(|| note_on_text(&media_type));
        (None, [(BODY, Property { schemas: vec![schema], description, is_required, note })].into())
    };
    Ok(Some((RequestBody { media_type, format, form, properties: names, is_required }, arguments)))
}

impl RequestBody {
    /// Takes its arguments out of `arguments`. An optional body that was given none is not sent.
    pub fn write(&self, arguments: &mut Object) -> Result<Option<Content>, CallError> {
        let value = match &self.properties {
            Some(names) => {
                let given: Object =
                    names.iter().filter_map(|n| arguments.remove_entry(n)).collect();
                (self.is_required || !given.is_empty()).then_some(Value::Object(given))
            }
            None => arguments.remove(BODY).filter(|body| self.is_required || !body.is_null()),
        };
        let Some(value) = value else { return Ok(None) };
        let fields = || value.as_object().ok_or(CallError::bad_argument(BODY, "must be an object"));
        let bytes = match self.format {
            Format::Json => value.to_string().into_bytes(),
            Format::Form => self.form.urlencoded(fields()?).into_bytes(),
            Format::Multipart => return self.form.multipart(fields()?).map(Some),
            Format::Text => text(&value).into_owned().into_bytes(),
            Format::Binary => decode_base64(BODY, &value)?,
        };
        Ok(Some(Content { media_type: self.media_type.clone(), bytes }))
    }
}

pub fn decode_base64(field: &str, value: &Value) -> Result<Vec<u8>, CallError> {
    // The `base64` command wraps its lines.
    let encoded: String = text(value).split_ascii_whitespace().collect();
    STANDARD_PAD_INDIFFERENT
        .decode(encoded)
        .map_err(|_| CallError::bad_argument(field, "must be a file's bytes in base64"))
}

/// Picks a type to send where the document gives a range, as generators do with `*/*`.
fn settle(media_type: &str, shape: &Shape) -> (String, Format) {
    let media_type = match Format::of(media_type) {
        _ if media::is_concrete(media_type) => media_type,
        Format::Text => "text/plain",
        Format::Binary if shape.is_binary() || media_type != "*/*" => "application/octet-stream",
        _ => "application/json",
    };
    (media_type.to_owned(), Format::of(media_type))
}

/// A body that may be left out cannot require any argument.
fn all_optional(mut properties: Arguments) -> Arguments {
    for property in properties.values_mut().filter(|property| property.is_required) {
        property.is_required = false;
        property.note = Some("Required, unless the request has no body at all.");
    }
    properties
}

fn note_on_text(media_type: &str) -> &'static str {
    match media::essence(media_type).ends_with("xml") {
        true => "An XML document, sent as it is.",
        false => "Text, sent as it is.",
    }
}
