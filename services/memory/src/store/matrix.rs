//! SQLite has no vector search, so its vectors are scanned here, in a copy with one byte for
//! each dimension. The copy is brought up to date before every search.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};

use flotilla_database::Error;
use flotilla_search::Embedding;
use hashlink::LruCache;
use sqlx::{AssertSqlSafe, SqlitePool, query_as, query_scalar};
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::{Filter, Space, Workspace, list};
use crate::locked;

const WORKSPACES_KEPT: usize = 256;
const ROWS_PER_READ: i64 = 512;

/// The copies, by workspace. A process has one model, and so one space for each.
pub struct Matrices(Mutex<LruCache<i64, Arc<RwLock<Matrix>>>>);

#[derive(Default)]
pub struct Matrix {
    /// In the order of their chunks, so that those of one memory are together.
    rows: Vec<Row>,
    last_chunk: i64,
    deletions: i64,
}

struct Row {
    chunk: i64,
    memory: i64,
    happened_at: i64,
    /// What one step of `values` stands for.
    step: f32,
    values: Box<[i8]>,
}

impl Default for Matrices {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(WORKSPACES_KEPT)))
    }
}

impl Matrices {
    pub async fn current(
        &self,
        pool: &SqlitePool,
        workspace: &Workspace,
        space: Space,
    ) -> Result<OwnedRwLockReadGuard<Matrix>, Error> {
        let shared = {
            let mut all = locked(&self.0);
            let shared = all.get(&workspace.id).cloned().unwrap_or_default();
            all.insert(workspace.id, Arc::clone(&shared));
            shared
        };
        let matrix = Arc::clone(&shared).read_owned().await;
        if matrix.last_chunk >= space.last_chunk && matrix.deletions >= workspace.deletions {
            return Ok(matrix);
        }
        drop(matrix);

        let mut matrix = shared.write_owned().await;
        if matrix.deletions < workspace.deletions {
            let vectors = format!("memory_vectors WHERE space = {}", space.id);
            let alive = ids(pool, "chunk", &vectors).await?;
            matrix.rows.retain(|row| alive.contains(&row.chunk));
            matrix.deletions = workspace.deletions;
        }
        while matrix.last_chunk < space.last_chunk {
            matrix.read_more(pool, space).await?;
        }
        Ok(matrix.downgrade())
    }

    pub fn forget(&self, workspace: i64) {
        locked(&self.0).remove(&workspace);
    }
}

impl Matrix {
    async fn read_more(&mut self, pool: &SqlitePool, space: Space) -> Result<(), Error> {
        let select = "SELECT chunk, memory, happened_at, embedding FROM memory_vectors \
                      WHERE space = $1 AND chunk > $2 ORDER BY chunk LIMIT $3";
        let select = query_as(select).bind(space.id).bind(self.last_chunk).bind(ROWS_PER_READ);
        let rows: Vec<(i64, i64, i64, Vec<u8>)> = select.fetch_all(pool).await?;
        self.last_chunk = rows.last().map_or(space.last_chunk, |(chunk, ..)| *chunk);
        self.rows.extend(rows.into_iter().filter_map(|(chunk, memory, happened_at, bytes)| {
            let (step, values) = quantize(&Embedding::from_bytes(&bytes)?);
            Some(Row { chunk, memory, happened_at, step, values })
        }));
        Ok(())
    }

    fn nearest(&self, target: &Embedding, admits: impl Fn(&Row) -> bool, most: usize) -> Vec<i64> {
        // Small enough that the sum of the products fits 32 bits in any number of dimensions.
        let target: Vec<_> = target.values().iter().map(|value| (value * 8192.0) as i16).collect();
        let score = |row: &Row| (row.step * dot(&row.values, &target) as f32, row.chunk);
        let nearer_first = |a: &(f32, i64), b: &(f32, i64)| b.0.total_cmp(&a.0);

        let memories = self.rows.chunk_by(|a, b| a.memory == b.memory);
        let mut best: Vec<_> = memories
            .filter(|rows| admits(&rows[0]))
            .filter_map(|rows| rows.iter().map(score).min_by(nearer_first))
            .collect();
        if best.len() > most {
            best.select_nth_unstable_by(most, nearer_first);
            best.truncate(most);
        }
        best.into_iter().map(|(_, chunk)| chunk).collect()
    }
}

pub async fn nearest(
    pool: &SqlitePool,
    matrix: OwnedRwLockReadGuard<Matrix>,
    target: &Embedding,
    filter: &Filter,
    most: usize,
) -> Result<Vec<i64>, Error> {
    let mut labelled = Vec::new();
    for labels in &filter.labels {
        let rows = format!("memory_labels WHERE label IN ({})", list(labels.iter().copied()));
        labelled.push(ids(pool, "memory", &rows).await?);
    }
    let (target, period) = (target.clone(), filter.period.clone());
    let admits = move |row: &Row| {
        period.contains(&row.happened_at) && labelled.iter().all(|set| set.contains(&row.memory))
    };
    let scan = tokio::task::spawn_blocking(move || matrix.nearest(&target, admits, most));
    Ok(scan.await.map_err(|panic| sqlx::Error::Io(io::Error::from(panic)))?)
}

/// One column of integers. As a single text it crosses from SQLite's thread many times faster.
async fn ids(pool: &SqlitePool, column: &str, rows: &str) -> Result<HashSet<i64>, Error> {
    let select = query_scalar(AssertSqlSafe(format!("SELECT group_concat({column}) FROM {rows}")));
    let joined: Option<String> = select.persistent(false).fetch_one(pool).await?;
    Ok(joined.unwrap_or_default().split(',').filter_map(|id| id.parse().ok()).collect())
}

fn quantize(embedding: &Embedding) -> (f32, Box<[i8]>) {
    let largest = embedding.values().iter().fold(0.0, |largest, value| value.abs().max(largest));
    let step = largest / f32::from(i8::MAX);
    // Rounds, without the call that `round` is on plain x86-64.
    let steps = |value: &f32| (value / step + 0.5_f32.copysign(*value)) as i8;
    (step, embedding.values().iter().map(steps).collect())
}

fn dot(row: &[i8], target: &[i16]) -> i32 {
    row.iter().zip(target).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}
