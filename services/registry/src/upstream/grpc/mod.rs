//! gRPC methods as tools: the fleet's own, and those of any server with a schema.

mod files;
mod reflection;

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use flotilla_bridge::{Extent, Tool, tools_of};
use flotilla_proto::mcp::v1::ToolOptions;
use flotilla_proto::{member_of, options};
use flotilla_runtime::status::{self, SERVICE_UNAVAILABLE};
use flotilla_runtime::{Channel, Node, offload};
use prost_reflect::{MethodDescriptor, ServiceDescriptor};
use prost_types::method_options::IdempotencyLevel;
use rmcp::model::CallToolResult;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::{
    Call, Fault, Listing, Offer, Session, Target, Unusable, blocking, gone, upstream_error,
};
use crate::config::UpstreamSettings;

type Methods = HashMap<String, (Arc<Tool>, Channel)>;

pub(crate) struct Grpc {
    node: Node,
    /// `None` for the fleet.
    server: Option<(Channel, Arc<UpstreamSettings>)>,
    methods: ArcSwap<Methods>,
}

/// The services of a server, and those that cannot be read.
#[derive(Default)]
struct Schema {
    services: Vec<ServiceDescriptor>,
    unusable: Vec<Unusable>,
}

impl Grpc {
    pub(super) fn fleet(node: &Node) -> Self {
        Self { node: node.clone(), server: None, methods: ArcSwap::default() }
    }

    pub(super) fn foreign(Target { node, name, settings, .. }: Target<'_>) -> Result<Self, Fault> {
        let endpoint = settings.grpc_url().unwrap_or_default().parse().map_err(Fault::Setup)?;
        let headers = settings.header_map().map_err(Fault::Setup)?;
        let channel = node.foreign_channel(format!("The upstream '{name}'"), &endpoint, headers);
        Ok(Self { server: Some((channel, Arc::new(settings))), ..Self::fleet(node) })
    }

    fn fleet_tools(&self) -> Result<(Listing, Methods), Fault> {
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let (mut listing, mut methods) =
            (Listing { version, ..Listing::default() }, Methods::new());
        let services = self.node.descriptors().services();
        for service in services.filter(|service| self.node.has_member(member_of(service))) {
            let member = member_of(&service);
            for tool in tools_of(&service).map_err(|error| Fault::Setup(error.to_string()))? {
                let category = Some(member.to_owned());
                listing.offers.push(Offer { category, ..tool.definition().into() });
                methods.insert(tool.name().to_owned(), (tool, self.node.channel(member)));
            }
        }
        Ok((listing, methods))
    }
}

#[tonic::async_trait]
impl Session for Grpc {
    async fn list(&self) -> Result<Listing, Fault> {
        let (listing, methods) = match self.server.clone() {
            None => self.fleet_tools()?,
            Some((channel, settings)) => {
                let schema = match settings.protos.is_empty() && settings.descriptors.is_empty() {
                    true => reflection::schema(&channel).await?,
                    false => {
                        // Files say nothing of whether it is up. Any answer of its own does.
                        if let Err(status) = channel.health_of("").await
                            && status::reason_of(&status) == SERVICE_UNAVAILABLE
                        {
                            return Err(reflection::fault(status));
                        }
                        blocking(move || files::schema(&settings).map_err(Fault::Setup)).await?
                    }
                };
                blocking(move || Ok(foreign_tools(schema, &channel))).await?
            }
        };
        self.methods.store(Arc::new(methods));
        Ok(listing)
    }

    async fn call(&self, call: &Call<'_>) -> Result<CallToolResult, Fault> {
        let methods = self.methods.load_full();
        let (tool, channel) = methods.get(call.tool).ok_or_else(|| gone(call.tool))?;
        let on_progress = |report| call.progress.send(report);
        let reply = tool.call(channel, call.context, call.arguments.clone(), on_progress).await;
        let reply = reply.map_err(|status| match self.server {
            Some(_) => foreign_fault(status),
            None => Fault::Refused(status),
        })?;
        let size = Extent::of(&reply.structured).bytes;
        offload(size, || reply.into_mcp().map_err(status::internal)).await.map_err(Fault::Refused)
    }
}

fn foreign_tools(schema: Schema, channel: &Channel) -> (Listing, Methods) {
    let mut listing = Listing { unusable: schema.unusable, ..Listing::default() };
    let mut methods = Methods::new();
    let mut namesakes = HashMap::<&str, usize>::new();
    for service in &schema.services {
        *namesakes.entry(service.name()).or_default() += 1;
    }
    for service in &schema.services {
        let qualifier =
            if namesakes[service.name()] > 1 { service.full_name() } else { service.name() };
        for method in service.methods() {
            let plain_name = format!("{qualifier}.{}", method.name());
            let Some(options) = options_of(&method, &plain_name) else { continue };
            let alias = Some(plain_name).filter(|plain_name| *plain_name != options.name);
            let fallback = format!("Calls the gRPC method {}.", method.full_name());
            let tool = Tool::new(method, options);
            let mut definition = tool.definition();
            let description = definition.description.take().filter(|text| !text.is_empty());
            definition.description = description.or(Some(fallback.into()));
            listing.offers.push(Offer { alias, ..definition.into() });
            methods.entry(tool.name().to_owned()).or_insert((tool, channel.clone()));
        }
    }
    (listing, methods)
}

/// `None` for what another Flotilla keeps from agents, such as its administration.
fn options_of(method: &MethodDescriptor, plain_name: &str) -> Option<ToolOptions> {
    if let Some(annotated) = options::tool(method) {
        let name = if annotated.name.is_empty() { plain_name.to_owned() } else { annotated.name };
        return Some(ToolOptions { name, ..annotated });
    }
    let declared = method.method_descriptor_proto().options.as_ref();
    let level = declared.map(|options| options.idempotency_level());
    let read_only = level == Some(IdempotencyLevel::NoSideEffects);
    (!method.full_name().starts_with("flotilla.")).then(|| ToolOptions {
        name: plain_name.to_owned(),
        read_only,
        destructive: !read_only,
        idempotent: level == Some(IdempotencyLevel::Idempotent),
        open_world: true,
        ..ToolOptions::default()
    })
}

/// Another server's status is its answer, even where one of ours would be a bug to hide.
fn foreign_fault(status: Status) -> Fault {
    if status::reason_of(&status) == SERVICE_UNAVAILABLE {
        return Fault::Refused(status::failure(
            status.code(),
            "UPSTREAM_UNAVAILABLE",
            status.message(),
        ));
    }
    let details = status.get_error_details();
    if details.error_info().is_some_and(|info| info.domain == status::DOMAIN) {
        return Fault::Refused(status);
    }
    let mut message = format!("{}: {}", status::code_name(status.code()), status.message());
    for violation in details.bad_request().iter().flat_map(|bad| &bad.field_violations) {
        message += &format!(" [{}: {}]", violation.field, violation.description);
    }
    let is_bad_argument = status.code() == Code::InvalidArgument;
    upstream_error(if is_bad_argument { Code::InvalidArgument } else { Code::Aborted }, message)
}

/// gRPC's own services are plumbing, not tools.
fn is_plumbing(service: &str) -> bool {
    ["grpc.reflection.", "grpc.health.", "grpc.channelz."].iter().any(|p| service.starts_with(p))
}
