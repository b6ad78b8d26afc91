//! A write transaction on either engine, and ways to run a statement on both.

use std::time::Duration;

use flotilla_database::{BeginWrite, Error, Pool};
use sqlx::{Postgres, Sqlite};
use tokio::sync::SemaphorePermit;

use super::Store;

/// For a turn among this process's writers.
const PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it rolls back.
pub struct Writing<'a> {
    pub transaction: Transaction,
    _turn: SemaphorePermit<'a>,
}

pub enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

/// Like `on_either!`, inside a [`Writing`].
macro_rules! within {
    ($writing:expr, |$connection:ident| $body:expr) => {
        match &mut $writing.transaction {
            $crate::store::writing::Transaction::Sqlite(transaction) => {
                let $connection = &mut **transaction;
                flotilla_database::wrap(async { $body }.await)
            }
            $crate::store::writing::Transaction::Postgres(transaction) => {
                let $connection = &mut **transaction;
                flotilla_database::wrap(async { $body }.await)
            }
        }
    };
}

/// The rows of a statement that was made for one use, and so is not kept prepared.
macro_rules! rows {
    ($store:expr, $sql:expr) => {
        flotilla_database::on_either!($store.database, |pool| {
            sqlx::query_as(sqlx::AssertSqlSafe($sql)).persistent(false).fetch_all(pool).await
        })
    };
}

impl Store {
    pub(super) async fn begin(&self) -> Result<Writing<'_>, Error> {
        let pool = self.database.pool().await?;
        let turn = tokio::time::timeout(PATIENCE, self.writers.acquire()).await;
        let _turn = turn.ok().and_then(Result::ok).ok_or(Error::NoAnswer)?;
        let transaction = match pool {
            Pool::Sqlite(pool) => Transaction::Sqlite(pool.begin_write().await?),
            Pool::Postgres(pool) => Transaction::Postgres(pool.begin_write().await?),
        };
        Ok(Writing { transaction, _turn })
    }
}

impl Writing<'_> {
    /// Waits for other writers to the workspace. `false` if it is gone.
    pub async fn lock(&mut self, workspace: i64) -> Result<bool, Error> {
        let touch = "UPDATE memory_workspaces SET chunks = chunks WHERE id = $1";
        within!(self, |connection| {
            Ok(sqlx::query(touch).bind(workspace).execute(connection).await?.rows_affected() > 0)
        })
    }

    pub async fn commit(self) -> Result<(), Error> {
        match self.transaction {
            Transaction::Sqlite(transaction) => Ok(transaction.commit().await?),
            Transaction::Postgres(transaction) => Ok(transaction.commit().await?),
        }
    }
}
