//! Listing, export, import and measuring.

use flotilla_proto::memory::v1::memory_admin_service_server::MemoryAdminService;
use flotilla_proto::memory::v1::{
    DeleteWorkspaceRequest, DeleteWorkspaceResponse, ExportMemoriesRequest, ExportMemoriesResponse,
    ImportMemoriesRequest, ImportMemoriesResponse, ListMemoriesRequest, ListMemoriesResponse,
    ListWorkspacesRequest, ListWorkspacesResponse, MeasureStoreRequest, MeasureStoreResponse,
    Memory, Workspace,
};
use flotilla_runtime::{Context, offload, status};
use tonic::{Code, Request, Response, Status};

use super::{no_such_workspace, require_confirmation};
use crate::Service;
use crate::draft::Draft;
use crate::moment::{self, Moment};
use crate::store::{Extent, StoredMemory};
use crate::workspace::WorkspaceName;

const PAGE_SIZE: usize = 500;

#[tonic::async_trait]
impl MemoryAdminService for Service {
    async fn list_workspaces(
        &self,
        request: Request<ListWorkspacesRequest>,
    ) -> Result<Response<ListWorkspacesResponse>, Status> {
        let (context, after) = (Context::of(&request)?, request.into_inner().page_token);
        if after.contains('\0') {
            return Err(bad_page_token());
        }
        let rows = self.store.workspaces(&after, PAGE_SIZE).await?;
        let next_page_token = rows.get(PAGE_SIZE - 1).map(|row| row.0.clone()).unwrap_or_default();
        let usable = rows.into_iter().filter_map(|(name, memories, chunks)| {
            Some(workspace(&WorkspaceName::resolve(&context, &name).ok()?, memories, chunks))
        });
        Ok(Response::new(ListWorkspacesResponse { workspaces: usable.collect(), next_page_token }))
    }

    async fn delete_workspace(
        &self,
        request: Request<DeleteWorkspaceRequest>,
    ) -> Result<Response<DeleteWorkspaceResponse>, Status> {
        let (context, request) = (Context::of(&request)?, request.into_inner());
        let name = WorkspaceName::resolve(&context, &request.workspace_id)?;
        require_confirmation(request.confirm)?;
        let missing = || no_such_workspace(&name);
        let stored = self.store.workspace(&name).await?.ok_or_else(missing)?;
        let held = self.store.delete_workspace(&stored).await?.ok_or_else(missing)?;
        let workspace = Some(workspace(&name, held.memories, held.chunks));
        Ok(Response::new(DeleteWorkspaceResponse { workspace }))
    }

    async fn list_memories(
        &self,
        request: Request<ListMemoriesRequest>,
    ) -> Result<Response<ListMemoriesResponse>, Status> {
        let (context, request) = (Context::of(&request)?, request.into_inner());
        let name = WorkspaceName::resolve(&context, &request.workspace_id)?;
        let most = request.page_size() as usize;
        let (memories, next_page_token) =
            self.page(&name, &request.page_token, most, Extent::FirstChunk).await?;
        Ok(Response::new(ListMemoriesResponse { memories, next_page_token }))
    }

    async fn export_memories(
        &self,
        request: Request<ExportMemoriesRequest>,
    ) -> Result<Response<ExportMemoriesResponse>, Status> {
        let (context, request) = (Context::of(&request)?, request.into_inner());
        let name = WorkspaceName::resolve(&context, &request.workspace_id)?;
        let (memories, next_page_token) =
            self.page(&name, &request.page_token, PAGE_SIZE, Extent::Whole).await?;
        Ok(Response::new(ExportMemoriesResponse { memories, next_page_token }))
    }

    async fn import_memories(
        &self,
        request: Request<ImportMemoriesRequest>,
    ) -> Result<Response<ImportMemoriesResponse>, Status> {
        let (context, memories) = (Context::of(&request)?, request.into_inner().memories);
        let size = memories.iter().map(|memory| memory.text.len() + memory.metadata.len()).sum();
        let drafts: Vec<_> = offload(size, move || {
            let numbered = memories.into_iter().enumerate();
            numbered.map(|(n, it)| draft(&context, &it).map_err(|why| in_item(n, &why))).collect()
        })
        .await?;
        Ok(Response::new(ImportMemoriesResponse { added: self.remember(&drafts).await? }))
    }

    async fn measure_store(
        &self,
        _: Request<MeasureStoreRequest>,
    ) -> Result<Response<MeasureStoreResponse>, Status> {
        // Read first: counts that are saved in between then weigh double, rather than vanish.
        let unsaved = self.meter.unsaved();
        let (stored, size_bytes) = self.store.measure().await?;
        let totals = stored + unsaved;
        Ok(Response::new(MeasureStoreResponse {
            name: self.name.clone(),
            memories: totals.memories as u64,
            chunks: totals.chunks as u64,
            size_bytes: size_bytes as u64,
            cache_lookups: totals.cache_lookups as u64,
            cache_hits: totals.cache_hits as u64,
            searches: totals.searches as u64,
            search_micros: totals.search_micros as u64,
        }))
    }
}

impl Service {
    /// Memories, and the token of the next page.
    async fn page(
        &self,
        name: &WorkspaceName,
        token: &str,
        most: usize,
        extent: Extent,
    ) -> Result<(Vec<Memory>, String), Status> {
        let after =
            if token.is_empty() { 0 } else { token.parse().map_err(|_| bad_page_token())? };
        let workspace = self.store.workspace(name).await?.ok_or_else(|| no_such_workspace(name))?;
        let (memories, next) = self.store.listing(&workspace, after, most, extent).await?;
        let message = |(memory, text): (StoredMemory, String)| Memory {
            memory_id: memory.uuid.to_string(),
            workspace_id: name.to_string(),
            text,
            metadata: memory.metadata,
            created_at: moment::format(memory.created_at),
        };
        let token = next.map(|id| id.to_string()).unwrap_or_default();
        Ok((memories.into_iter().map(message).collect(), token))
    }
}

fn workspace(name: &str, memories: i64, chunks: i64) -> Workspace {
    Workspace { workspace_id: name.to_owned(), memories: memories as u64, chunks: chunks as u64 }
}

fn draft(context: &Context, memory: &Memory) -> Result<Draft, Status> {
    let name = WorkspaceName::resolve(context, &memory.workspace_id)?;
    let created_at = match memory.created_at.as_str() {
        "" => moment::now(),
        text => Moment::parse("created_at", text)?.first,
    };
    Draft::new(name, &memory.text, &memory.metadata, created_at)
}

/// Names the item of an import that an argument belongs to.
fn in_item(index: usize, refusal: &Status) -> Status {
    if refusal.code() != Code::InvalidArgument {
        return refusal.clone();
    }
    let field = format!("memories[{index}]");
    status::field_failure(refusal.code(), "INVALID_ARGUMENT", &field, refusal.message())
}

fn bad_page_token() -> Status {
    status::bad_argument("page_token", "must be the next_page_token of the last page.")
}
