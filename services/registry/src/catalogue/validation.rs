//! Checks other people's schemas, and arguments against them.

use std::sync::Arc;

use flotilla_bridge::Object;
use flotilla_runtime::status::bad_argument;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use rmcp::model::Tool;
use serde_json::Value;
use tonic::Status;

use crate::clipped;

/// Refuses a definition that would make a client reject the whole list that holds it.
pub(super) fn vet(tool: &mut Tool) -> Result<(), String> {
    match tool.input_schema.get("type") {
        None => drop(Arc::make_mut(&mut tool.input_schema).insert("type".into(), "object".into())),
        Some(kind) if kind == "object" => {}
        Some(_) => return Err("its input schema is invalid: its type must be \"object\"".into()),
    }
    let schemas = [("input", Some(&tool.input_schema)), ("output", tool.output_schema.as_ref())];
    for (side, schema) in schemas {
        let Some(Err(error)) = schema.map(|schema| compile(schema)) else { continue };
        let place = error.instance_path().as_str();
        let place = if place.is_empty() { String::new() } else { format!(" at {place}") };
        return Err(clipped(&format!("its {side} schema is invalid{place}: {error}"), 400));
    }
    Ok(())
}

/// `format` is left to the tool, and a reference to another document is an error, never a fetch.
pub(super) fn compile(schema: &Object) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options().offline().should_validate_formats(false).build(&schema.clone().into())
}

pub(super) fn check(validator: &Validator, arguments: Object) -> Result<Object, Status> {
    let mut arguments = Value::Object(arguments);
    if !validator.is_valid(&arguments) {
        drop_refused_nulls(validator, &mut arguments);
        validator.validate(&arguments).map_err(|error| refusal(&error))?;
    }
    Ok(std::mem::take(arguments.as_object_mut().expect("it was made from one")))
}

/// Models write `null` for arguments that they mean to leave out. Where a schema allows it,
/// it may mean something, and stays.
fn drop_refused_nulls(validator: &Validator, arguments: &mut Value) {
    const MAX_ERRORS: usize = 256;
    let errors = validator.iter_errors(arguments).take(MAX_ERRORS);
    let refused = errors.filter(|error| error.instance().is_null());
    let pointers: Vec<_> = refused.map(|error| error.instance_path().to_string()).collect();
    for (parent, key) in pointers.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
        if let Some(Value::Object(parent)) = arguments.pointer_mut(parent) {
            parent.shift_remove(&unescaped(key));
        }
    }
}

fn refusal(error: &ValidationError<'_>) -> Status {
    let path = |key: Option<&str>| {
        let steps = error.instance_path().as_str().split('/').skip(1).map(unescaped);
        steps.chain(key.map(str::to_owned)).fold(String::new(), |path, step| {
            match step.parse::<usize>() {
                _ if path.is_empty() => step,
                Ok(index) => format!("{path}[{index}]"),
                Err(_) => format!("{path}.{step}"),
            }
        })
    };
    match error.kind() {
        ValidationErrorKind::Required { property } => {
            bad_argument(&path(property.as_str()), "is required.")
        }
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
            let key = unexpected.first().map(String::as_str);
            bad_argument(&path(key), "is unknown. get_tool_schema shows what is allowed.")
        }
        // Masked, because the value may be huge.
        _ => {
            let field = Some(path(None)).filter(|path| !path.is_empty());
            let problem = format!("is invalid: {}.", error.masked_with("the value"));
            bad_argument(field.as_deref().unwrap_or("arguments"), problem)
        }
    }
}

/// One step of a JSON Pointer.
fn unescaped(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(json: Value) -> Object {
        serde_json::from_value(json).unwrap()
    }

    fn checked(arguments: Value) -> Result<Value, String> {
        let schema = json!({
            "properties": {
                "n": {"type": "integer"},
                "maybe": {"type": ["string", "null"]},
                "items": {"items": {"required": ["id"], "properties": {"a/b": {"type": "string"}}}},
            },
            "additionalProperties": false,
        });
        let outcome = check(&compile(&object(schema)).unwrap(), object(arguments));
        outcome.map(Value::from).map_err(|status| status.message().to_owned())
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (arguments, start) in [
            (json!({"n": "7"}), "Argument 'n' is invalid: the value is not of type \"integer\""),
            (json!({"items": [{"id": 1}, {}]}), "Argument 'items[1].id' is required"),
            (json!({"m": 1}), "Argument 'm' is unknown"),
        ] {
            let message = checked(arguments).unwrap_err();
            assert!(message.starts_with(start), "{message}");
        }
    }

    #[test]
    fn null_means_absent_unless_the_schema_allows_it() {
        let arguments = json!({"n": null, "maybe": null, "items": [{"id": 1, "a/b": null}]});
        assert_eq!(checked(arguments).unwrap(), json!({"maybe": null, "items": [{"id": 1}]}));
    }

    #[test]
    fn a_bad_schema_is_told_from_a_loose_one() {
        let vetted = |schema| vet(&mut Tool::new("t", "", object(schema)));
        assert_eq!(vetted(json!({})), Ok(()));
        let reason = vetted(json!({"properties": {"a": {"type": "text"}}})).unwrap_err();
        assert!(reason.contains("at /properties/a/type"), "{reason}");
        assert!(vetted(json!({"$ref": "file:///schema.json"})).is_err());
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let validator = compile(&object(json!({"allOf": [{"$ref": "#"}], "required": ["a"]})));
        assert!(check(&validator.unwrap(), Object::new()).is_err());
    }
}
