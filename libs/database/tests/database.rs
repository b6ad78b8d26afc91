//! Opening and migrating, on both engines.

use flotilla_database::{BeginWrite, Database, Location, Schema, on_both_stores, on_either};

const NOTES: &str = "CREATE TABLE notes_items (text TEXT NOT NULL)";
const AUTHORS: &str = "ALTER TABLE notes_items ADD COLUMN author TEXT";
static OLD: Schema = Schema { service: "notes", sqlite: &[NOTES], postgres: &[NOTES] };
static NEW: Schema =
    Schema { service: "notes", sqlite: &[NOTES, AUTHORS], postgres: &[NOTES, AUTHORS] };

on_both_stores!(replicas_that_start_together_migrate_once, an_upgrade_keeps_data_for_both_releases);

async fn add(database: &Database) -> Result<(), flotilla_database::Error> {
    on_either!(database, |pool| {
        let mut transaction = pool.begin_write().await?;
        let insert = sqlx::query("INSERT INTO notes_items (text) VALUES ($1)").bind("note");
        insert.execute(&mut *transaction).await?;
        transaction.commit().await
    })
}

async fn count(database: &Database) -> i64 {
    let query = "SELECT count(*) FROM notes_items";
    on_either!(database, |pool| sqlx::query_scalar(query).fetch_one(pool).await).unwrap()
}

async fn replicas_that_start_together_migrate_once(location: Location) {
    let mut replicas = tokio::task::JoinSet::new();
    for _ in 0..6 {
        let database = Database::new(&location, &NEW);
        replicas.spawn(async move { add(&database).await.unwrap() });
    }
    replicas.join_all().await;
    assert_eq!(count(&Database::new(&location, &NEW)).await, 6);
}

async fn an_upgrade_keeps_data_for_both_releases(location: Location) {
    add(&Database::new(&location, &OLD)).await.unwrap();
    add(&Database::new(&location, &NEW)).await.unwrap();
    assert_eq!(count(&Database::new(&location, &OLD)).await, 2);
}

#[tokio::test]
async fn a_failure_to_open_is_named_and_not_remembered() {
    let (location, folder) = flotilla_database::testing::empty_folder();
    std::fs::write(folder.path().join("data"), "in the way").unwrap();
    let database = Database::new(&location, &NEW);
    assert!(add(&database).await.unwrap_err().to_string().starts_with("cannot use "));

    std::fs::remove_file(folder.path().join("data")).unwrap();
    add(&database).await.unwrap();
}

#[tokio::test]
async fn sqlite_is_recent_enough_not_to_corrupt_its_log() {
    let (location, _folder) = flotilla_database::testing::empty_folder();
    let database = Database::new(&location, &NEW);
    let query = "SELECT sqlite_version()";
    let version = on_either!(database, |pool| sqlx::query_scalar(query).fetch_one(pool).await);
    let version: String = version.unwrap();
    let numbers: Vec<u32> = version.split('.').map(|number| number.parse().unwrap()).collect();
    assert!(numbers >= vec![3, 51, 3], "{version}");
}

#[test]
fn a_password_is_never_shown() {
    let url: flotilla_database::PostgresUrl = "postgres://u:hunter2@db/x".parse().unwrap();
    assert_eq!(format!("{url:?}"), "postgres://db:5432");
}
