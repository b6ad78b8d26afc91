//! Where the fleet keeps its data.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};
use sqlx::postgres::PgConnectOptions;

/// Where every service's tables are.
#[derive(Clone, Debug)]
pub enum Location {
    /// One SQLite file for each service, in this folder.
    Folder(PathBuf),
    /// One Postgres database for all.
    Postgres(PostgresUrl),
    /// Neither is set, and the user has no data folder.
    Unset,
}

/// The setting `database_url`. It may hold a password, so it is never shown.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct PostgresUrl(pub(crate) Box<PgConnectOptions>);

impl FromStr for PostgresUrl {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        let options = url.parse().ok().filter(|_| is_postgres);
        options.map(Box::new).map(Self).ok_or(
            "expected postgres://user:password@host/database, with special characters \
             percent-encoded; leave it unset for SQLite",
        )
    }
}

impl TryFrom<String> for PostgresUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        url.parse()
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "postgres://{}:{}", self.0.get_host(), self.0.get_port())
    }
}

impl Serialize for PostgresUrl {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:?}"))
    }
}
