//! The gRPC services: arguments in, statuses out.

mod admin;
mod tools;

use flotilla_runtime::status;
use tonic::{Code, Status};

use crate::Service;
use crate::draft::Draft;

impl Service {
    /// How many of `drafts` were new. Embedding follows in the background.
    async fn remember(&self, drafts: &[Draft]) -> Result<u32, Status> {
        let added = self.store.add(drafts).await?;
        added.workspaces.into_iter().for_each(|workspace| self.indexer.enqueue(workspace));
        Ok(added.memories as u32)
    }
}

fn require_confirmation(confirm: bool) -> Result<(), Status> {
    match confirm {
        true => Ok(()),
        false => Err(status::bad_argument("confirm", "must be true: a deletion cannot be undone.")),
    }
}

fn no_such_workspace(name: &str) -> Status {
    let message =
        format!("There is no workspace '{name}'. `flotilla memory workspaces` lists them.");
    status::field_failure(Code::NotFound, "WORKSPACE_NOT_FOUND", "workspace_id", message)
}
