//! `flotilla up` and `flotilla serve`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::ensure;
use flotilla_runtime::{Listeners, Node, Place, logging, stop_signal};
use serde_json::json;

use crate::arguments::ServerFlags;
use crate::fleet::{self, Role, Service};
use crate::settings::Settings;
use crate::terminal;

pub async fn stdio(flags: &ServerFlags) -> anyhow::Result<()> {
    let settings = load(flags)?;
    let stop = stop_signal()?;
    let node = fleet::whole(&settings, false).await?;
    let adapter = fleet::adapter(&node)?;
    let served = tokio::select! {
        served = adapter.serve_stdio() => served,
        () = stop => Ok(()),
    };
    node.close().await;
    Ok(served?)
}

pub async fn up(flags: &ServerFlags) -> anyhow::Result<()> {
    let settings = load(flags)?;
    let node = fleet::whole(&settings, settings.is_exposed()).await?;
    listen(&settings, &node, true).await
}

pub async fn only(roles: &[Role], flags: &ServerFlags) -> anyhow::Result<()> {
    let settings = load(flags)?;
    for role in roles {
        if let Role::Service(service) = role {
            let is_on = settings.services.contains(service);
            ensure!(is_on, "cannot serve {service}: the setting services leaves it out");
        }
    }
    let place = |service: Service| match settings.endpoints.get(&service) {
        _ if roles.contains(&Role::Service(service)) => Place::Here,
        Some(endpoint) => Place::At(endpoint.clone()),
        None => Place::Unknown,
    };
    let places = settings.services.iter().map(|&service| (service, place(service))).collect();
    let node = fleet::start(&settings, settings.is_exposed(), places).await?;
    listen(&settings, &node, roles.contains(&Role::Adapter)).await
}

fn load(flags: &ServerFlags) -> anyhow::Result<Settings> {
    let settings = Settings::load_for_server(flags)?;
    logging::start(&settings.log);
    Ok(settings)
}

async fn listen(settings: &Settings, node: &Node, with_adapter: bool) -> anyhow::Result<()> {
    let served = listen_until_stopped(settings, node, with_adapter).await;
    node.close().await;
    served
}

async fn listen_until_stopped(
    settings: &Settings,
    node: &Node,
    with_adapter: bool,
) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let routes = match with_adapter {
        true => fleet::adapter(node)?.routes(&settings.adapter, settings.listen.ip()),
        false => Default::default(),
    };
    let listeners = Listeners::bind(settings.listen, settings.grpc_listen).await?;
    if settings.is_exposed() {
        tracing::warn!(
            "listening beyond loopback: whoever reaches this process can call its tools"
        );
    }
    terminal::print(&greeting(listeners.http_address()?, listeners.grpc_address()?, with_adapter))?;
    Ok(listeners.serve(node, routes, &settings.shutdown, stop).await?)
}

fn greeting(http: SocketAddr, grpc: SocketAddr, with_adapter: bool) -> String {
    if !with_adapter {
        return format!("Flotilla is up.\n  HTTP  http://{http}\n  gRPC  {grpc}");
    }
    let url = format!("http://{}/mcp", from_this_machine(http));
    let client = json!({"mcpServers": {"flotilla": {"type": "http", "url": url}}});
    format!(
        "Flotilla is up.\n  MCP   http://{http}/mcp\n  gRPC  {grpc}\n\n\
         To connect an MCP client, add this to its configuration:\n\n{client:#}\n"
    )
}

/// Where a client on this machine reaches a listener.
pub fn from_this_machine(mut listener: SocketAddr) -> SocketAddr {
    match listener.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => listener.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => listener.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    listener
}
