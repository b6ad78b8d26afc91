//! Sources that are not on the server. Fetched or uploaded, they arrive as an archive.

mod download;
mod spool;
pub mod upload;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flotilla_analyzer_archive::{Error as ArchiveError, Limits, relative_path, unpack};
use flotilla_analyzer_core::{Error, Observer, Roots, Survey, survey};
use flotilla_runtime::status;
use tempfile::TempDir;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Code, Status};

use self::spool::Spool;
use crate::{Settings, errors};

/// Bounds the disk that is in use. These are not the analyses' turns, so that a slow sender
/// does not hold up the analysis of the server's own files.
const ARCHIVES_AT_ONCE: usize = 4;
const LINKS_NAMED: usize = 3;

/// Takes archives in, a few at a time.
pub(crate) struct Intake {
    settings: Arc<Settings>,
    places: Arc<Semaphore>,
}

impl Intake {
    pub fn new(settings: &Settings) -> Self {
        let places = Arc::new(Semaphore::new(ARCHIVES_AT_ONCE));
        Self { settings: Arc::new(settings.clone()), places }
    }

    async fn place(&self) -> Result<OwnedSemaphorePermit, Status> {
        Arc::clone(&self.places).acquire_owned().await.map_err(status::internal)
    }

    /// Starts an archive in which `path` is to be analyzed.
    fn spool(&self, place: OwnedSemaphorePermit, path: &str) -> Result<Spool, Status> {
        let problem = "must be a path inside the archive, such as src/App.sln, or \".\" for all.";
        let path = relative_path(path).ok_or_else(|| status::bad_argument("path", problem))?;
        let file = tempfile::tempfile().map_err(no_room)?;
        let settings = Arc::clone(&self.settings);
        Spool::new(Archive { file, path, folder: String::new(), settings, _place: place })
    }
}

/// An archive in a file that has no name, and so goes when this does.
pub(crate) struct Archive {
    file: fs::File,
    /// What to analyze in it.
    path: PathBuf,
    /// What the caller calls its top, if anything.
    folder: String,
    settings: Arc<Settings>,
    _place: OwnedSemaphorePermit,
}

impl Archive {
    /// Unpacks it into a folder that lasts as long as the survey. Blocks.
    pub fn survey(self, observer: &dyn Observer) -> Result<Survey, Status> {
        let scratch = TempDir::with_prefix("flotilla-analyzer-").map_err(no_room)?;
        let Settings { unpacked_size, archive_files, .. } = *self.settings;
        let limits = Limits { bytes: unpacked_size.as_u64(), entries: archive_files };
        let file = self.file.try_clone().map_err(no_room)?;
        let links = unpack(file, scratch.path(), limits, &|| observer.is_cancelled())
            .map_err(|error| self.refusal(error))?;

        let top = self.top_in(scratch.path());
        let roots = Roots::replica(&top, &self.folder).map_err(status::internal)?;
        let mut survey = survey(&top.join(&self.path), &roots, observer).map_err(not_analyzed)?;
        if !links.is_empty() {
            let (count, some) = (links.len(), links[..links.len().min(LINKS_NAMED)].join(", "));
            survey.warnings.push(format!("the archive's links are left out ({count}): {some}"));
        }
        Ok(survey)
    }

    /// Hosts put a repository in one folder whose name the caller need not know.
    fn top_in(&self, unpacked: &Path) -> PathBuf {
        let is_from_top = !self.folder.is_empty()
            || (self.path != Path::new("") && unpacked.join(&self.path).exists());
        let entries = fs::read_dir(unpacked).into_iter().flatten().flatten();
        match &Vec::from_iter(entries.take(2).map(|entry| entry.path()))[..] {
            [only] if only.is_dir() && !is_from_top => only.clone(),
            _ => unpacked.to_owned(),
        }
    }

    fn refusal(&self, error: ArchiveError) -> Status {
        match error {
            ArchiveError::TooLarge => too_large("unpacked_size", self.settings.unpacked_size),
            ArchiveError::TooManyEntries => too_large("archive_files", self.settings.archive_files),
            ArchiveError::Cancelled => errors::cancelled(),
            ArchiveError::Disk(error) => no_room(error),
            other => {
                let message = format!("The archive is refused: {other}.");
                status::failure(Code::FailedPrecondition, "INVALID_ARCHIVE", message)
            }
        }
    }
}

fn not_analyzed(error: Error) -> Status {
    let (Error::NotFound(path) | Error::Missing(path)) = error else {
        return errors::status_of(error, "path");
    };
    let message = format!("Argument 'path': `{}` is not in the archive.", path.display());
    status::field_failure(Code::NotFound, "PROJECT_NOT_FOUND", "path", message)
}

fn too_large(setting: &str, value: impl std::fmt::Display) -> Status {
    let message =
        format!("The archive exceeds analyzer.{setting} ({value}). Send less, or raise the limit.");
    status::failure(Code::ResourceExhausted, "ARCHIVE_TOO_LARGE", message)
}

/// The error may name the server's folders, so only its kind is told.
fn no_room(error: std::io::Error) -> Status {
    tracing::warn!(%error, "cannot store an archive");
    let message = format!(
        "The analyzer cannot store the archive: {}. Check its temporary folder, then try again.",
        error.kind()
    );
    status::failure(Code::Unavailable, "NO_SCRATCH_SPACE", message)
}
