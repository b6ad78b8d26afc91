//! `RegistryAdminService`.

use std::sync::Arc;

use flotilla_proto::registry::v1::registry_admin_service_server::RegistryAdminService;
use flotilla_proto::registry::v1::{
    AddUpstreamRequest, AddUpstreamResponse, ApproveToolRequest, ApproveToolResponse,
    GetToolChangeRequest, GetToolChangeResponse, ListUpstreamsRequest, ListUpstreamsResponse,
    RefreshUpstreamsRequest, RefreshUpstreamsResponse, RemoveUpstreamRequest,
    RemoveUpstreamResponse, SetToolActiveRequest, SetToolActiveResponse, UnusableTool,
    UpstreamState, UpstreamStatus,
};
use flotilla_runtime::Caller;
use flotilla_runtime::status::{bad_argument, failure};
use futures_util::future::join_all;
use tonic::{Code, Request, Response, Status};

use super::{implementation_type, json_text};
use crate::Registry;
use crate::config::{ClientCredentials, Skipped, UpstreamSettings};
use crate::link::{Link, Origin};
use crate::store::Pin;

#[tonic::async_trait]
impl RegistryAdminService for Registry {
    async fn add_upstream(
        &self,
        request: Request<AddUpstreamRequest>,
    ) -> Result<Response<AddUpstreamResponse>, Status> {
        let (name, replace) = (request.get_ref().name.clone(), request.get_ref().replace);
        let settings = settings_of(request.into_inner())?;
        let refused =
            |code, reason, problem| failure(code, reason, format!("Cannot add it: {problem}."));
        let surroundings = &self.roster.surroundings;
        settings.check(&name).map_err(|p| refused(Code::InvalidArgument, "INVALID_ARGUMENT", p))?;
        let allowed = surroundings.allowance_at_run_time.reveal(&settings);
        allowed.map_err(|problem| {
            refused(Code::FailedPrecondition, "UPSTREAM_NOT_ALLOWED", problem)
        })?;
        self.refuse_if_from_a_file(&name).await?;

        if !surroundings.store.add_upstream(&name, &json_text(&settings), replace).await? {
            let problem = format!("there is an upstream '{name}' already; remove or replace it");
            return Err(refused(Code::AlreadyExists, "UPSTREAM_EXISTS", problem));
        }
        self.roster.sync().await?;
        let link = self.known_upstream(&name).await?;
        link.try_connecting().await;
        Ok(Response::new(AddUpstreamResponse { upstream: self.statuses(&[link]).await.pop() }))
    }

    async fn list_upstreams(
        &self,
        _: Request<ListUpstreamsRequest>,
    ) -> Result<Response<ListUpstreamsResponse>, Status> {
        let links = self.roster.upstreams().await;
        join_all(links.iter().map(|link| link.await_first_attempt())).await;
        let skipped = self.roster.skipped.iter().map(|Skipped { name, reason }| UpstreamStatus {
            name: name.clone(),
            state: UpstreamState::Skipped.into(),
            error: Some(reason.clone()),
            ..UpstreamStatus::default()
        });
        let upstreams = self.statuses(&links).await.into_iter().chain(skipped).collect();
        Ok(Response::new(ListUpstreamsResponse { upstreams }))
    }

    async fn remove_upstream(
        &self,
        request: Request<RemoveUpstreamRequest>,
    ) -> Result<Response<RemoveUpstreamResponse>, Status> {
        let name = request.into_inner().name;
        if name.contains('\0') || !self.roster.surroundings.store.remove_upstream(&name).await? {
            self.refuse_if_from_a_file(&name).await?;
            return Err(unknown_upstream(&name));
        }
        self.roster.sync().await?;
        Ok(Response::new(RemoveUpstreamResponse {}))
    }

    async fn refresh_upstreams(
        &self,
        request: Request<RefreshUpstreamsRequest>,
    ) -> Result<Response<RefreshUpstreamsResponse>, Status> {
        let links = match request.into_inner().name.as_str() {
            "" => self.roster.upstreams().await,
            name => vec![self.known_upstream(name).await?],
        };
        join_all(links.iter().map(|link| link.refresh())).await;
        let names: Vec<_> = links.iter().map(|link| link.name.as_str()).collect();
        self.roster.surroundings.store.ask_for_refresh(&names).await?;
        let upstreams = self.statuses(&links).await;
        Ok(Response::new(RefreshUpstreamsResponse { upstreams }))
    }

    async fn set_tool_active(
        &self,
        request: Request<SetToolActiveRequest>,
    ) -> Result<Response<SetToolActiveResponse>, Status> {
        let SetToolActiveRequest { tool_name, active } = request.into_inner();
        let catalogue = self.catalogue_with_or_suggest(&Caller::local(), &tool_name).await?;
        let entry = catalogue.get(&tool_name).expect("it has the name");
        self.roster.surroundings.store.set_tool_active(&entry.tool.name, active).await?;
        self.roster.sync().await?;
        Ok(Response::new(SetToolActiveResponse {}))
    }

    async fn get_tool_change(
        &self,
        request: Request<GetToolChangeRequest>,
    ) -> Result<Response<GetToolChangeResponse>, Status> {
        let (_, Pin { tool, digest, definition }) =
            self.withheld(&request.get_ref().tool_name).await?;
        let approved =
            self.roster.surroundings.store.approved_definition(&tool).await?.unwrap_or_default();
        Ok(Response::new(GetToolChangeResponse { approved, current: definition, digest }))
    }

    async fn approve_tool(
        &self,
        request: Request<ApproveToolRequest>,
    ) -> Result<Response<ApproveToolResponse>, Status> {
        let (link, pin) = self.withheld(&request.get_ref().tool_name).await?;
        if pin.digest != request.get_ref().digest {
            let message = "The tool has changed again. Look at the new difference.";
            return Err(failure(Code::Aborted, "TOOL_CHANGED_AGAIN", message));
        }
        self.roster.surroundings.store.approve(&link.name, &pin).await?;
        self.roster.sync().await?;
        Ok(Response::new(ApproveToolResponse {}))
    }
}

impl Registry {
    /// Judged by what the upstream lists now, not by a stored list.
    async fn withheld(&self, name: &str) -> Result<(Arc<Link>, Pin), Status> {
        if let Some(link) = self.roster.upstream(name.split(':').next().unwrap_or_default()).await {
            link.await_first_attempt().await;
        }
        self.roster.sync().await?;
        let catalogue = self.catalogue_with_or_suggest(&Caller::local(), name).await?;
        let entry = catalogue.get(name).filter(|entry| entry.is_withheld).ok_or_else(|| {
            failure(
                Code::FailedPrecondition,
                "NOTHING_TO_APPROVE",
                format!("Tool '{name}' awaits no approval."),
            )
        })?;
        Ok((Arc::clone(&entry.link), entry.tool.pin()))
    }

    async fn statuses(&self, links: &[Arc<Link>]) -> Vec<UpstreamStatus> {
        let catalogue = self.roster.catalogue().await;
        let withheld: Vec<_> = catalogue.entries.iter().filter(|entry| entry.is_withheld).collect();
        let with_withheld = |link| {
            let mut status = status_of(link);
            for entry in withheld.iter().filter(|entry| entry.link.name == status.name) {
                let reason = "it is new or has changed; `flotilla tool approve` shows how".into();
                status.unusable_tools.push(UnusableTool { name: entry.tool.name.clone(), reason });
                status.tools = status.tools.saturating_sub(1);
            }
            status
        };
        links.iter().map(Arc::as_ref).map(with_withheld).collect()
    }

    async fn known_upstream(&self, name: &str) -> Result<Arc<Link>, Status> {
        self.roster.upstream(name).await.ok_or_else(|| unknown_upstream(name))
    }

    async fn refuse_if_from_a_file(&self, name: &str) -> Result<(), Status> {
        if self.roster.upstream(name).await.is_none_or(|link| link.origin != Origin::File) {
            return Ok(());
        }
        let message = format!("The upstream '{name}' comes from a file. Change it there.");
        Err(failure(Code::FailedPrecondition, "UPSTREAM_FROM_FILE", message))
    }
}

fn unknown_upstream(name: &str) -> Status {
    let message = format!("There is no upstream '{name}'. `flotilla upstream list` names them.");
    failure(Code::NotFound, "UNKNOWN_UPSTREAM", message)
}

fn settings_of(request: AddUpstreamRequest) -> Result<UpstreamSettings, Status> {
    let set = |text: String| Some(text).filter(|text| !text.is_empty());
    let timeout = set(request.timeout).map(|text| humantime::parse_duration(&text)).transpose();
    Ok(UpstreamSettings {
        url: set(request.url),
        grpc: set(request.grpc),
        openapi: set(request.openapi),
        base_url: set(request.base_url),
        headers: request.headers.into_iter().collect(),
        protos: request.protos,
        import_paths: request.import_paths,
        descriptors: request.descriptors,
        include: request.include,
        exclude: request.exclude,
        category: set(request.category),
        tags: request.tags,
        timeout: timeout.map_err(|_| bad_argument("timeout", "must be a time, such as 30s."))?,
        expose: request.expose,
        prefix: request.prefix,
        pin: request.pin,
        oauth: request.oauth.map(|oauth| ClientCredentials {
            token_url: oauth.token_url,
            client_id: oauth.client_id,
            client_secret: oauth.client_secret,
            parameters: oauth.parameters.into_iter().collect(),
        }),
        ..UpstreamSettings::default()
    })
}

fn status_of(link: &Link) -> UpstreamStatus {
    let state = link.state();
    let tools = state.tools.as_deref();
    let unusable = tools.iter().flat_map(|tools| &tools.unusable);
    let unusable =
        unusable.map(|tool| UnusableTool { name: tool.name.clone(), reason: tool.reason.clone() });
    let error = link.trouble();
    let shown = match error {
        Some(_) => UpstreamState::Unavailable,
        None if state.has_been_tried() => UpstreamState::Ready,
        None => UpstreamState::Connecting,
    };
    UpstreamStatus {
        name: link.name.clone(),
        kind: implementation_type(link.kind()),
        address: link.settings.shown_address(),
        removable: link.origin == Origin::Database,
        state: shown.into(),
        tools: tools.map_or(0, |tools| tools.usable.len() as u32),
        unusable_tools: unusable.collect(),
        error,
    }
}
