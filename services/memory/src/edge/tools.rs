//! The four tools.

use std::time::Instant;

use flotilla_proto::memory::v1::memory_service_server::MemoryService;
use flotilla_proto::memory::v1::{
    AddMemoryRequest, AddMemoryResponse, DeleteMemoryRequest, DeleteMemoryResponse, Filters,
    GetMemoryRequest, GetMemoryResponse, Passage, SearchMemoryRequest, SearchMemoryResponse,
    SearchMode,
};
use flotilla_runtime::{Context, offload, status};
use tonic::{Code, Request, Response, Status};
use uuid::Uuid;

use super::require_confirmation;
use crate::Service;
use crate::draft::Draft;
use crate::moment::{self, Moment};
use crate::search::Found;
use crate::store::{Filter, StoredPassage};
use crate::workspace::WorkspaceName;

/// About 6,000 tokens of English.
const PAGE_BYTES: usize = 24 << 10;

#[tonic::async_trait]
impl MemoryService for Service {
    async fn add_memory(
        &self,
        request: Request<AddMemoryRequest>,
    ) -> Result<Response<AddMemoryResponse>, Status> {
        let context = Context::of(&request)?;
        let AddMemoryRequest { text, metadata, workspace_id } = request.into_inner();
        let name = WorkspaceName::resolve(&context, &workspace_id)?;
        let draft = offload(text.len(), move || Draft::new(name, &text, &metadata, moment::now()));
        let draft = draft.await?;
        let (memory_id, chunks) = (draft.uuid.to_string(), draft.chunks.len() as u32);
        self.remember(&[draft]).await?;
        Ok(Response::new(AddMemoryResponse { memory_id, chunks }))
    }

    async fn search_memory(
        &self,
        request: Request<SearchMemoryRequest>,
    ) -> Result<Response<SearchMemoryResponse>, Status> {
        let started = Instant::now();
        let (context, request) = (Context::of(&request)?, request.into_inner());
        let name = WorkspaceName::resolve(&context, &request.workspace_id)?;
        let (query, limit) = (request.query.trim(), request.limit() as usize);
        if query.is_empty() {
            return Err(status::bad_argument("query", "must not be blank."));
        }
        let filter = filter(&name, &request.filters.clone().unwrap_or_default())?;
        let found = match self.store.workspace(&name).await? {
            Some(workspace) => self.search(&workspace, query, &filter, limit).await?,
            None => Found::default(),
        };
        self.meter.count_search(started.elapsed());

        let mode = if found.is_hybrid { SearchMode::Hybrid } else { SearchMode::Lexical };
        let results = found.passages.into_iter().map(passage).collect();
        Ok(Response::new(SearchMemoryResponse { results, search_mode: mode.into() }))
    }

    async fn get_memory(
        &self,
        request: Request<GetMemoryRequest>,
    ) -> Result<Response<GetMemoryResponse>, Status> {
        let (context, request) = (Context::of(&request)?, request.into_inner());
        let name = WorkspaceName::resolve(&context, &request.workspace_id)?;
        let (uuid, offset) = (uuid(&request.memory_id)?, request.offset as usize);
        let missing = || no_such_memory(&name, uuid);

        let workspace = self.store.workspace(&name).await?.ok_or_else(missing)?;
        let memory = self.store.memory(&workspace, uuid).await?.ok_or_else(missing)?;
        if offset > memory.bytes {
            let problem = format!("must be at most {}, the memory's size.", memory.bytes);
            return Err(status::bad_argument("offset", problem));
        }
        let (text, end) =
            self.store.page(&memory, offset, PAGE_BYTES).await?.ok_or_else(missing)?;
        Ok(Response::new(GetMemoryResponse {
            memory_id: uuid.to_string(),
            text,
            metadata: memory.metadata,
            created_at: moment::format(memory.created_at),
            total_bytes: memory.bytes as u32,
            next_offset: (end < memory.bytes).then_some(end as u32),
        }))
    }

    async fn delete_memory(
        &self,
        request: Request<DeleteMemoryRequest>,
    ) -> Result<Response<DeleteMemoryResponse>, Status> {
        let (context, request) = (Context::of(&request)?, request.into_inner());
        let name = WorkspaceName::resolve(&context, &request.workspace_id)?;
        let uuid = uuid(&request.memory_id)?;
        require_confirmation(request.confirm())?;
        let missing = || no_such_memory(&name, uuid);

        let workspace = self.store.workspace(&name).await?.ok_or_else(missing)?;
        if !self.store.delete(&workspace, uuid).await? {
            return Err(missing());
        }
        Ok(Response::new(DeleteMemoryResponse { memory_id: uuid.to_string(), deleted: true }))
    }
}

fn filter(workspace: &WorkspaceName, filters: &Filters) -> Result<Filter, Status> {
    let end =
        |field, text: &str| (!text.is_empty()).then(|| Moment::parse(field, text)).transpose();
    let first = end("filters.date_from", &filters.date_from)?.map_or(i64::MIN, |at| at.first);
    let last = end("filters.date_to", &filters.date_to)?.map_or(i64::MAX, |at| at.last);
    if first > last {
        return Err(status::bad_argument("filters.date_to", "must not be before date_from."));
    }
    let mut labels = Vec::new();
    if !filters.source.is_empty() {
        labels.push(vec![workspace.label("source", &filters.source)]);
    }
    if !filters.tags.is_empty() {
        labels.push(filters.tags.iter().map(|tag| workspace.label("tag", tag)).collect());
    }
    Ok(Filter { period: first..=last, labels })
}

fn passage((stored, score): (StoredPassage, f32)) -> Passage {
    Passage {
        memory_id: stored.memory.to_string(),
        text: stored.text.trim().to_owned(),
        // More digits would only cost a model tokens.
        score: (score * 1e4).round() / 1e4,
        metadata: stored.metadata,
    }
}

fn uuid(memory_id: &str) -> Result<Uuid, Status> {
    let problem = "must be a UUID that add_memory or search_memory returned.";
    memory_id.trim().parse().map_err(|_| status::bad_argument("memory_id", problem))
}

fn no_such_memory(workspace: &str, uuid: Uuid) -> Status {
    let message = format!(
        "Memory not found: workspace '{workspace}' has no {uuid}. \
         Check workspace_id, or look for it with search_memory."
    );
    status::field_failure(Code::NotFound, "MEMORY_NOT_FOUND", "memory_id", message)
}
