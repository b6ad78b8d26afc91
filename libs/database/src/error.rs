//! Why a database could not be used. No message holds a password.

use std::io;
use std::path::PathBuf;

use flotilla_runtime::status;
use sqlx::migrate::MigrateError;
use tonic::{Code, Status};

/// A failure to open or to query.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("there is no data folder; set data_dir or database_url")]
    Unset,
    #[error("cannot use {path}: {cause}")]
    Folder { path: PathBuf, cause: io::Error },
    #[error("it does not answer")]
    NoAnswer,
    #[error("cannot migrate: {0}")]
    Migration(#[from] MigrateError),
    #[error("{0}")]
    Query(sqlx::Error),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::PoolTimedOut => Self::NoAnswer,
            other => Self::Query(other),
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        tracing::warn!(cause = ?error.to_string(), "the database failed");
        let message = format!("The database is unavailable: {error}. Check it, then try again.");
        status::failure(Code::Unavailable, "DATABASE_UNAVAILABLE", message)
    }
}
