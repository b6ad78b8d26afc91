//! A gRPC method as a tool: its definition, and its messages to and from JSON.

use std::sync::Arc;

use bytes::Bytes;
use flotilla_proto::mcp::v1::ToolOptions;
use flotilla_proto::options;
use prost::Message as _;
use prost_reflect::{
    FieldDescriptor, MessageDescriptor, MethodDescriptor, ServiceDescriptor, Value as Proto,
};
use rmcp::model::{self, ToolAnnotations};
use serde_json::json;
use tonic::Status;

use crate::arguments::{Problem, field_named, to_proto};
use crate::comments::comment;
use crate::results::to_json;
use crate::schema::{Direction, schema};
use crate::shape::{Shape, Shapes};
use crate::{Object, Reply};

const PROGRESS: &str = "flotilla.mcp.v1.Progress";

/// An annotation that no client would accept.
#[derive(Debug, thiserror::Error)]
#[error("{method}: the tool name {name:?} must match [A-Za-z][A-Za-z0-9_-]{{0,63}}")]
pub struct ToolError {
    method: String,
    name: String,
}

/// The annotated methods of `service`.
pub fn tools_of(service: &ServiceDescriptor) -> Result<Vec<Arc<Tool>>, ToolError> {
    let annotated = service.methods().filter_map(|method| Some((options::tool(&method)?, method)));
    annotated
        .map(|(options, method)| match is_portable_name(&options.name) {
            true => Ok(Tool::new(method, options)),
            false => Err(ToolError { method: method.full_name().to_owned(), name: options.name }),
        })
        .collect()
}

/// Whether every client and model provider accepts `name`.
pub fn is_portable_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.len() <= 64
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// A method that can be called with JSON.
#[derive(Debug)]
pub struct Tool {
    pub(crate) method: MethodDescriptor,
    pub(crate) responses: Responses,
    options: ToolOptions,
    shapes: Shapes,
    input: Root,
    output: Root,
}

/// How a method's responses make up its result.
#[derive(Debug)]
pub(crate) enum Responses {
    /// The one response is the result.
    Single,
    /// Each response is a `Progress` or, last, the result.
    Events { progress: FieldDescriptor, result: FieldDescriptor },
    /// Each response is a step, and their list is the result.
    Collected,
}

/// Arguments and results are objects. Any other shape goes under a key.
#[derive(Debug)]
struct Root {
    shape: Shape,
    key: Option<&'static str>,
}

impl Root {
    fn new(shapes: &mut Shapes, message: &MessageDescriptor, is_stream: bool) -> Self {
        let shape = shapes.add(message);
        match shapes.record(&shape) {
            _ if is_stream => Self { shape: Shape::List(Box::new(shape)), key: Some("messages") },
            Some(_) => Self { shape, key: None },
            None => Self { shape, key: Some("value") },
        }
    }

    fn schema(&self, shapes: &Shapes, direction: Direction) -> Object {
        let mut schema = schema(shapes, &self.shape, direction);
        if let Some(key) = self.key {
            schema = json!({"type": "object", "properties": {key: schema}, "required": [key]});
        }
        std::mem::take(schema.as_object_mut().expect("a schema is an object"))
    }
}

impl Tool {
    /// Compiles `method`, which need not be annotated.
    pub fn new(method: MethodDescriptor, options: ToolOptions) -> Arc<Self> {
        let responses = responses_of(&method);
        let result = match &responses {
            Responses::Events { result, .. } => result.kind().as_message().cloned(),
            Responses::Single | Responses::Collected => None,
        };
        let mut shapes = Shapes::default();
        let input = Root::new(&mut shapes, &method.input(), method.is_client_streaming());
        let is_collected = matches!(responses, Responses::Collected);
        let output = Root::new(&mut shapes, &result.unwrap_or(method.output()), is_collected);
        Arc::new(Self { method, responses, options, shapes, input, output })
    }

    /// The name that it is called by.
    pub fn name(&self) -> &str {
        &self.options.name
    }

    /// What an MCP client is told about it.
    pub fn definition(&self) -> model::Tool {
        let options = &self.options;
        // MCP's defaults assume the worst, so every hint is stated.
        let annotations = ToolAnnotations::new()
            .read_only(options.read_only)
            .destructive(options.destructive)
            .idempotent(options.idempotent || options.read_only)
            .open_world(options.open_world);
        let description = comment(&self.method.parent_file(), self.method.path());
        let input_schema = self.input.schema(&self.shapes, Direction::Input);
        let mut tool = model::Tool::new(options.name.clone(), description, input_schema)
            .with_raw_output_schema(Arc::new(self.output.schema(&self.shapes, Direction::Output)))
            .with_annotations(annotations);
        tool.title = Some(options.title.clone()).filter(|title| !title.is_empty());
        tool
    }

    /// The encoded requests for `arguments`: one, unless the method takes a stream.
    pub(crate) fn requests(&self, mut arguments: Object) -> Result<Vec<Bytes>, Status> {
        let Root { shape, key } = &self.input;
        if self.options.ignore_unknown_arguments {
            let record = self.shapes.record(shape);
            let is_field = |name: &str| record.and_then(|m| field_named(m, name)).is_some();
            arguments.retain(|name, _| is_field(name) || Some(name.as_str()) == *key);
        }
        let proto = match *key {
            None => to_proto(&self.shapes, shape, arguments.into())?,
            Some(key) => {
                let json = arguments.remove(key).unwrap_or_default();
                if let Some(unknown) = arguments.keys().next() {
                    return Err(Problem::unknown(unknown, [key].into_iter()).into());
                }
                to_proto(&self.shapes, shape, json).map_err(|problem| problem.in_key(key))?
            }
        };
        let messages = proto.as_list().unwrap_or(std::slice::from_ref(&proto));
        Ok(messages
            .iter()
            .filter_map(Proto::as_message)
            .map(|m| m.encode_to_vec().into())
            .collect())
    }

    /// The reply for a result: a message, or the list of a collected stream.
    pub fn reply(&self, result: Proto) -> serde_json::Result<Reply> {
        let Root { shape, key } = &self.output;
        match (self.shapes.record(shape), result) {
            (Some(record), Proto::Message(result)) => {
                Reply::of_record(&self.shapes, record, result)
            }
            (_, result) => {
                let entry =
                    (key.unwrap_or_default().to_owned(), to_json(&self.shapes, shape, result)?);
                Ok(Reply { structured: Object::from_iter([entry]), ..Reply::default() })
            }
        }
    }
}

fn responses_of(method: &MethodDescriptor) -> Responses {
    if !method.is_server_streaming() {
        return Responses::Single;
    }
    let is_progress = |field: &FieldDescriptor| {
        field.kind().as_message().is_some_and(|message| message.full_name() == PROGRESS)
    };
    let output = method.output();
    let events = output.fields().find(is_progress).and_then(|progress| {
        let oneof = progress.containing_oneof()?;
        let result = oneof.fields().find(|f| !is_progress(f) && f.kind().as_message().is_some())?;
        Some(Responses::Events { progress, result })
    });
    events.unwrap_or(Responses::Collected)
}
