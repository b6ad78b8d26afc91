//! Protobuf results to JSON for models: zero values present, unset fields `null`,
//! integers as numbers.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost_reflect::{DynamicMessage, MapKey, Value as Proto};
use serde_json::Value as Json;

use crate::Object;
use crate::shape::{Field, Shape, Shapes};

pub(crate) fn to_json(shapes: &Shapes, shape: &Shape, proto: Proto) -> serde_json::Result<Json> {
    Ok(match (shape, proto) {
        (Shape::Json(_), Proto::String(text)) if text.is_empty() => Json::Null,
        (Shape::Json(_), Proto::String(text)) => serde_json::from_str(&text)?,
        (Shape::Enum(values), Proto::EnumNumber(number)) => {
            values.iter().find(|(_, known)| *known == number).map(|(name, _)| &**name).into()
        }
        (Shape::WellKnown(..), Proto::Message(message)) => serde_json::to_value(message)?,
        (Shape::Message(id), Proto::Message(mut message)) => match shapes[*id].wrapped() {
            Some(field) => field_to_json(shapes, field, &mut message)?,
            None => record(shapes, shapes[*id].fields.iter(), &mut message)?.into(),
        },
        (Shape::List(item), Proto::List(items)) => {
            items.into_iter().map(|proto| to_json(shapes, item, proto)).collect::<Result<_, _>>()?
        }
        (Shape::Map { value, .. }, Proto::Map(entries)) => {
            // Sorted, so that the same result is always the same text.
            let sorted = entries.into_iter().collect::<BTreeMap<_, _>>().into_iter();
            let convert = |(key, proto)| Ok((key_text(key), to_json(shapes, value, proto)?));
            sorted.map(convert).collect::<serde_json::Result<Object>>()?.into()
        }
        (_, scalar) => scalar_to_json(scalar),
    })
}

pub(crate) fn record<'a>(
    shapes: &Shapes,
    fields: impl Iterator<Item = &'a Field>,
    message: &mut DynamicMessage,
) -> serde_json::Result<Object> {
    let mut object = Object::new();
    for field in fields {
        if message.has_field(&field.descriptor) || !field.options.omit_empty {
            object.insert(field.name().to_owned(), field_to_json(shapes, field, message)?);
        }
    }
    Ok(object)
}

fn field_to_json(
    shapes: &Shapes,
    field: &Field,
    message: &mut DynamicMessage,
) -> serde_json::Result<Json> {
    match message.take_field(&field.descriptor) {
        Some(proto) => to_json(shapes, &field.shape, proto),
        None if field.descriptor.supports_presence() => Ok(Json::Null),
        None => to_json(shapes, &field.shape, Proto::default_value_for_field(&field.descriptor)),
    }
}

fn scalar_to_json(proto: Proto) -> Json {
    match proto {
        Proto::Bool(value) => value.into(),
        Proto::I32(number) => number.into(),
        Proto::I64(number) => number.into(),
        Proto::U32(number) => number.into(),
        Proto::U64(number) => number.into(),
        // Through its shortest text, so that 0.1 does not become 0.10000000149.
        Proto::F32(number) => number.to_string().parse::<f64>().ok().into(),
        Proto::F64(number) => number.into(),
        Proto::String(text) => text.into(),
        Proto::Bytes(bytes) => STANDARD.encode(bytes).into(),
        Proto::EnumNumber(_) | Proto::Message(_) | Proto::List(_) | Proto::Map(_) => {
            unreachable!("a shape is made from the descriptor that its values are decoded with")
        }
    }
}

fn key_text(key: MapKey) -> String {
    match key {
        MapKey::String(text) => text,
        other => scalar_to_json(other.into()).to_string(),
    }
}
