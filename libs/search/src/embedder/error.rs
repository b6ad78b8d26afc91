//! What can go wrong, and what to do about it.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// Why there is no embedding. Each message is complete, with its cause, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum EmbedError {
    #[error("this user has no cache directory for the embedding model: set search.model_dir")]
    NoCacheDirectory,

    #[error(
        "{path} is missing or damaged, and search.download is false: \
         put the embedding model there, or allow the download"
    )]
    DownloadForbidden { path: PathBuf },

    #[error(
        "cannot download the embedding model's {file}: {reason}; \
         without internet, set search.model_dir to a folder that holds the model"
    )]
    Download { file: &'static str, reason: String },

    #[error("cannot access {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },

    #[error("cannot use {path} for embeddings: {reason}")]
    UnusableModel { path: PathBuf, reason: String },

    #[error("the embedding model failed: {0}")]
    Inference(String),

    #[error("the endpoint in search.embeddings failed: {0}")]
    Endpoint(String),
}

impl EmbedError {
    pub(super) fn file(path: &Path, cause: io::Error) -> Self {
        let path = path.to_owned();
        Self::File { path, cause }
    }

    pub(super) fn unusable(path: &Path, reason: impl Display) -> Self {
        Self::UnusableModel { path: path.to_owned(), reason: reason.to_string() }
    }

    pub(super) fn inference(reason: impl Display) -> Self {
        Self::Inference(reason.to_string())
    }
}
