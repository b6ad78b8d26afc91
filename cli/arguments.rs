//! The command line. Comments here are its help text.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand};

use crate::fleet::Role;

/// A fleet of gRPC services behind one MCP endpoint.
#[derive(Debug, Parser)]
#[command(name = "flotilla", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run the adapter and every service in one process
    Up {
        /// Serve MCP on standard input and output, and open no port
        #[arg(long, conflicts_with_all = ["listen", "grpc_listen"])]
        stdio: bool,
        #[command(flatten)]
        server: ServerFlags,
    },
    /// Run only some roles, and find the other services through [endpoints]
    Serve {
        /// `adapter`, or the name of a service
        #[arg(value_name = "NAME", required = true)]
        roles: Vec<Role>,
        #[command(flatten)]
        server: ServerFlags,
    },
    /// List the tools
    Tools {
        /// Print the whole definitions, as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        client: ClientFlags,
    },
    /// Call a tool
    Call(Call),
    /// Manage the servers whose tools are in the catalogue
    #[command(subcommand)]
    Upstream(UpstreamCommand),
    /// Switch a tool in the catalogue on or off
    #[command(subcommand)]
    Tool(ToolCommand),
}

#[derive(Debug, Subcommand)]
pub enum UpstreamCommand {
    /// Add an MCP, gRPC or OpenAPI server. Only the settings file can name a command
    Add(Box<NewUpstream>),
    /// Show each upstream's state, and the tools that cannot be used
    List {
        /// Print one line of JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        client: ClientFlags,
    },
    /// Remove an upstream that was added
    Remove {
        name: String,
        #[command(flatten)]
        client: ClientFlags,
    },
    /// Ask an upstream, or all of them, for their tools now
    Refresh {
        name: Option<String>,
        #[command(flatten)]
        client: ClientFlags,
    },
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("kind").required(true).args(["url", "grpc", "openapi"])))]
pub struct NewUpstream {
    /// Its tools are named NAME:<tool>
    pub name: String,
    /// An MCP server's Streamable HTTP address
    #[arg(long)]
    pub url: Option<String>,
    /// A gRPC server's address
    #[arg(long, value_name = "URL")]
    pub grpc: Option<String>,
    /// An OpenAPI document
    #[arg(long, value_name = "FILE or URL")]
    pub openapi: Option<String>,
    /// Where the API is, in place of the document's servers
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Sent with every request. Write a secret as ${NAME}, in single quotes
    #[arg(long = "header", value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// A .proto file, for a gRPC server without reflection
    #[arg(long = "proto", value_name = "FILE")]
    pub protos: Vec<String>,
    /// Where the imports of .proto files start
    #[arg(long = "import-path", value_name = "DIR")]
    pub import_paths: Vec<String>,
    /// A descriptor set, in place of .proto files
    #[arg(long = "descriptor", value_name = "FILE")]
    pub descriptors: Vec<String>,
    /// Take only the tools that match, such as 'read_*'
    #[arg(long, value_name = "PATTERN")]
    pub include: Vec<String>,
    /// Leave out the tools that match
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// Its tools' category [default: NAME]
    #[arg(long)]
    pub category: Option<String>,
    /// A tag for its tools
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// The longest call, such as 30s
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<String>,
    /// Also list its tools in tools/list
    #[arg(long)]
    pub expose: bool,
    /// What their names start with there [default: NAME_]
    #[arg(long, requires = "expose")]
    pub prefix: Option<String>,
    /// Replace an upstream of the same name
    #[arg(long)]
    pub replace: bool,
    #[command(flatten)]
    pub client: ClientFlags,
}

#[derive(Debug, Subcommand)]
pub enum ToolCommand {
    /// Let it be found and called again
    Enable(Switch),
    /// Hide it from searches and lists, and refuse its calls
    Disable(Switch),
}

#[derive(Debug, Args)]
pub struct Switch {
    /// Its name in the catalogue, such as files:write_file
    pub name: String,
    #[command(flatten)]
    pub client: ClientFlags,
}

#[derive(Debug, Args)]
pub struct Call {
    /// The tool's name
    pub tool: String,
    /// Its arguments as a JSON object, or `-` to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    pub arguments: String,
    /// Print the result, or the error, as one line of JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub client: ClientFlags,
}

#[derive(Debug, Args)]
pub struct SettingsFlags {
    /// The settings file [default: flotilla/flotilla.toml in the user's settings folder]
    #[arg(long, value_name = "FILE", env = "FLOTILLA_CONFIG")]
    pub config: Option<PathBuf>,
    /// Where services keep their data [default: flotilla in the user's data folder]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Import the servers in a file of Claude, Cursor or VS Code as upstreams
    #[arg(long = "mcp-config", value_name = "FILE")]
    pub mcp_configs: Vec<PathBuf>,
}

#[derive(Debug, Args)]
pub struct ServerFlags {
    #[command(flatten)]
    pub settings: SettingsFlags,
    /// The HTTP address, for /mcp, /healthz, /readyz and /metrics [default: 127.0.0.1:7410]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
    /// The gRPC address [default: 127.0.0.1:7411]
    #[arg(long, value_name = "ADDR")]
    pub grpc_listen: Option<SocketAddr>,
}

#[derive(Debug, Args)]
pub struct ClientFlags {
    /// A fleet's MCP or gRPC address [default: the local fleet, else run the services in process]
    #[arg(long, value_name = "URL", env = "FLOTILLA_SERVER")]
    pub server: Option<String>,
    /// A bearer token for the fleet's MCP endpoint
    #[arg(long, env = "FLOTILLA_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    #[command(flatten)]
    pub settings: SettingsFlags,
}
