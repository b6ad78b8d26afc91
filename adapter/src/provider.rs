//! The tools that a member provides at run time.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use flotilla_bridge::Object;
use flotilla_proto::mcp::v1::call_provided_tool_response::Event;
use flotilla_proto::mcp::v1::tool_provider_service_client::ToolProviderServiceClient;
use flotilla_proto::mcp::v1::{
    CallProvidedToolRequest, DescribeProviderRequest, ListProvidedToolsRequest,
    WatchProvidedToolsRequest,
};
use flotilla_runtime::progress::Progress;
use flotilla_runtime::status::{self, UNKNOWN_TOOL};
use flotilla_runtime::{Channel, Context, Node, Noted, offload};
use rmcp::model::{CallToolResult, MetaObject, Tool};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tonic::{Code, Status};

/// A handshake does not wait longer for a provider that is in trouble.
const INTRODUCTION_PATIENCE: Duration = Duration::from_secs(2);
const PAUSE_BEFORE_WATCHING_AGAIN: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) struct Provider {
    node: Node,
    client: ToolProviderServiceClient<Channel>,
    /// Every caller's tools, with their names in the policy. They are served while the
    /// provider is down, so that an outage removes none.
    last_listed: ArcSwap<Vec<(Tool, String)>>,
    changes: OnceLock<watch::Receiver<()>>,
}

/// What the provider adds to the server's description of itself.
#[derive(Default)]
pub(crate) struct Introduction {
    pub instructions: Option<String>,
    pub meta: Option<MetaObject>,
}

impl Provider {
    pub fn new(node: &Node, channel: Channel) -> Self {
        let client = ToolProviderServiceClient::new(channel)
            .max_decoding_message_size(node.limits().result_bytes());
        Self {
            node: node.clone(),
            client,
            last_listed: ArcSwap::default(),
            changes: OnceLock::new(),
        }
    }

    pub async fn introduction(&self, mut context: Context) -> Result<Introduction, Status> {
        context.shorten(INTRODUCTION_PATIENCE);
        let request = context.request(DescribeProviderRequest {});
        let described = self.client.clone().describe_provider(request).await?.into_inner();
        let meta = parse(described.meta).await?;
        Ok(Introduction { instructions: Some(described.instructions), meta })
    }

    pub async fn tools(&self, context: &Context) -> Vec<Tool> {
        let listing = async {
            let request = context.for_the_fleet().request(ListProvidedToolsRequest {});
            let listed = self.client.clone().list_provided_tools(request).await?.into_inner();
            let tools: Vec<Tool> = parse(listed.tools).await?;
            Ok::<_, Status>(tools.into_iter().zip(listed.policy_names).collect())
        };
        match listing.await {
            Ok(tools) => self.last_listed.store(Arc::new(tools)),
            Err(status) => tracing::warn!(cause = status.message(), "listing the last known tools"),
        }
        let listed = self.last_listed.load();
        let permitted = listed.iter().filter(|(_, name)| context.caller.may_use(name));
        permitted.map(|(tool, _)| tool.clone()).collect()
    }

    pub fn last_listed(&self, name: &str) -> Option<Tool> {
        self.last_listed
            .load()
            .iter()
            .find(|(tool, _)| tool.name == name)
            .map(|(tool, _)| tool.clone())
    }

    /// Once the provider has taken the call, it is `noted` there.
    pub async fn call(
        &self,
        context: &Context,
        name: &str,
        arguments: Object,
        noted: &mut Noted,
        mut on_progress: impl FnMut(Progress),
    ) -> Result<CallToolResult, Status> {
        let arguments = serde_json::to_string(&arguments).map_err(status::internal)?;
        let request = context.request(CallProvidedToolRequest { name: name.to_owned(), arguments });
        let started = self.client.clone().call_provided_tool(request).await;
        let mut events = started.map_err(|status| self.not_started(name, status))?.into_inner();
        *noted = Noted::Elsewhere;
        let mut result = None;
        while let Some(next) = events.message().await.map_err(|e| self.node.limits().explain(e))? {
            match next.event {
                Some(Event::Progress(report)) => on_progress(report),
                Some(Event::Result(json)) => result = Some(json),
                None => {}
            }
        }
        parse(result.ok_or_else(|| status::internal("a call ended without a result"))?).await
    }

    /// Every unknown name comes here, so an outage must not turn a typo into another error.
    fn not_started(&self, name: &str, status: Status) -> Status {
        if status.code() != Code::Unavailable || self.last_listed(name).is_some() {
            return status;
        }
        let message = format!("Unknown tool '{name}'. {}", status.message());
        status::failure(Code::NotFound, UNKNOWN_TOOL, message)
    }

    /// Marked whenever the list changes from now on. One watch serves all clients.
    pub fn changes(&self) -> watch::Receiver<()> {
        let changes = self.changes.get_or_init(|| {
            let (changed, changes) = watch::channel(());
            self.node.spawn(watch_for_changes(self.node.clone(), self.client.clone(), changed));
            changes
        });
        let mut changes = changes.clone();
        changes.mark_unchanged();
        changes
    }
}

async fn watch_for_changes(
    node: Node,
    mut client: ToolProviderServiceClient<Channel>,
    changed: watch::Sender<()>,
) {
    // Unset until the first attempt. If that fails, whatever comes later is news.
    let mut known = None;
    loop {
        let request = node.context().request(WatchProvidedToolsRequest {});
        if let Ok(mut stream) = client.watch_provided_tools(request).await {
            while let Ok(Some(next)) = stream.get_mut().message().await {
                if known.as_ref().is_some_and(|known| *known != next.fingerprint) {
                    changed.send_replace(());
                }
                known = Some(next.fingerprint);
            }
        }
        known.get_or_insert_default();
        tokio::time::sleep(PAUSE_BEFORE_WATCHING_AGAIN).await;
    }
}

async fn parse<T: DeserializeOwned + Send + 'static>(json: String) -> Result<T, Status> {
    offload(json.len(), move || serde_json::from_str(&json).map_err(status::internal)).await
}
