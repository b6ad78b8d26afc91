//! Reads the options of `flotilla.mcp.v1` from descriptors.
//!
//! Extensions are found by name, so descriptors that arrive at run time work too.

use prost_reflect::{
    DynamicMessage, EnumValueDescriptor, FieldDescriptor, MessageDescriptor, MethodDescriptor,
    Value,
};

use crate::mcp::v1::{Access, FieldOptions, ToolOptions};

/// The method's tool definition, if it is offered as a tool.
pub fn tool(method: &MethodDescriptor) -> Option<ToolOptions> {
    message(&method.options(), "flotilla.mcp.v1.tool")
}

/// Whether the method's request may be as large as a tool's result.
pub fn takes_result(method: &MethodDescriptor) -> bool {
    extension(&method.options(), "flotilla.mcp.v1.takes_result") == Some(&Value::Bool(true))
}

/// Who may call the method, if it is not a tool.
pub fn access(method: &MethodDescriptor) -> Access {
    let number =
        extension(&method.options(), "flotilla.mcp.v1.access").and_then(Value::as_enum_number);
    number.and_then(|number| number.try_into().ok()).unwrap_or_default()
}

/// The field's limits and JSON form.
pub fn field(field: &FieldDescriptor) -> FieldOptions {
    message(&field.options(), "flotilla.mcp.v1.field").unwrap_or_default()
}

/// Whether the message stands for its only field in JSON.
pub fn is_transparent(message: &MessageDescriptor) -> bool {
    extension(&message.options(), "flotilla.mcp.v1.transparent") == Some(&Value::Bool(true))
}

/// The enum value's name in JSON, if it has one of its own.
pub fn label(value: &EnumValueDescriptor) -> Option<String> {
    let options = value.options();
    Some(extension(&options, "flotilla.mcp.v1.label")?.as_str()?.to_owned())
}

fn message<M: prost::Message + Default>(options: &DynamicMessage, name: &str) -> Option<M> {
    extension(options, name)?.as_message()?.transcode_to().ok()
}

fn extension<'a>(options: &'a DynamicMessage, name: &str) -> Option<&'a Value> {
    options
        .extensions()
        .find_map(|(extension, value)| (extension.full_name() == name).then_some(value))
}
