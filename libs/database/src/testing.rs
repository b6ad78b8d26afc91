//! Runs one suite of tests on both engines.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use crate::Location;

/// Names a throw-away Postgres server with pgvector, in which tests may create databases.
pub const POSTGRES_VARIABLE: &str = "TEST_DATABASE_URL";

/// Makes two tests of each `async fn name(Location)`. The one on Postgres is `ignore`d.
#[macro_export]
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                let (location, _folder) = $crate::testing::empty_folder();
                super::$test(location).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs Postgres"]
            async fn postgres() {
                let url = $crate::testing::empty_postgres().await;
                super::$test($crate::Location::Postgres(url.parse().unwrap())).await;
            }
        }
    )+};
}

/// A location that lasts as long as the folder that comes with it.
pub fn empty_folder() -> (Location, TempDir) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    (Location::Folder(folder.path().join("data")), folder)
}

/// Creates a database on the server in [`POSTGRES_VARIABLE`], and returns its URL.
pub async fn empty_postgres() -> String {
    let server = std::env::var(POSTGRES_VARIABLE).expect(POSTGRES_VARIABLE);
    let mut connection = PgConnection::connect(&server).await.expect("a running Postgres");
    let naming = sqlx::query_scalar("SELECT 'test_' || md5(gen_random_uuid()::text)");
    let name: String = naming.fetch_one(&mut connection).await.expect("a name");
    let creating = sqlx::query(AssertSqlSafe(format!("CREATE DATABASE {name}")));
    creating.execute(&mut connection).await.expect("the right to create databases");
    format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' })
}

/// Changes a database behind its service's back.
pub async fn execute_on_postgres(url: &str, statement: &'static str) {
    let mut connection = PgConnection::connect(url).await.expect("a running Postgres");
    sqlx::query(statement).execute(&mut connection).await.expect(statement);
}
