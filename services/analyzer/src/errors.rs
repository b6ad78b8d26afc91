//! Why an analysis failed, as a status.

use flotilla_analyzer_core::Error;
use flotilla_runtime::status;
use tonic::{Code, Status};

/// `field` is the argument that holds the path.
pub(crate) fn status_of(error: Error, field: &str) -> Status {
    let (code, reason, remedy) = match error {
        Error::NotAbsolute(_) => (Code::InvalidArgument, "PATH_NOT_ABSOLUTE", ""),
        Error::NotCsproj(_) => (Code::InvalidArgument, "NOT_A_CSPROJ", ""),
        Error::NotAnalyzable(_) => (Code::InvalidArgument, "NOT_A_PROJECT", ""),
        Error::NotAFile(_) => (Code::InvalidArgument, "NOT_A_FILE", ""),
        Error::NotFound(_) | Error::Missing(_) => {
            (Code::NotFound, "PROJECT_NOT_FOUND", " It must exist where the analyzer runs.")
        }
        Error::NoProjects { .. } => (Code::NotFound, "NO_PROJECTS", ""),
        Error::OutsideRoots(_) => {
            (Code::PermissionDenied, "OUTSIDE_ROOTS", " The setting analyzer.roots names them.")
        }
        Error::InvalidProject { .. } => (Code::FailedPrecondition, "INVALID_PROJECT", ""),
        Error::InvalidSolution { .. } => (Code::FailedPrecondition, "INVALID_SOLUTION", ""),
        Error::Cancelled => return cancelled(),
    };
    status::field_failure(code, reason, field, format!("Argument '{field}': {error}.{remedy}"))
}

pub(crate) fn cancelled() -> Status {
    tracing::info!("an analysis was stopped");
    Status::cancelled("The analysis was cancelled.")
}
