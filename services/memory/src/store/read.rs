//! Reads workspaces and memories. A memory never changes, so reading one needs no transaction.

use std::collections::HashMap;

use flotilla_database::{Error, on_either};
use sqlx::query_as;
use uuid::Uuid;

use super::{Store, list, text_of};
use crate::workspace::WorkspaceName;

/// A listing ends with the memory that takes it past this size.
const LISTING_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Workspace {
    pub id: i64,
    pub chunks: i64,
    /// How many terms its chunks hold together.
    pub terms: i64,
    /// Counted up by each deletion, so that caches notice.
    pub deletions: i64,
}

#[derive(Debug)]
pub struct StoredMemory {
    pub id: i64,
    pub uuid: Uuid,
    pub created_at: i64,
    /// The length of its whole text.
    pub bytes: usize,
    pub metadata: String,
}

type MemoryRow = (i64, Vec<u8>, i64, i64, String);

impl From<MemoryRow> for StoredMemory {
    fn from((id, uuid, created_at, bytes, metadata): MemoryRow) -> Self {
        Self { id, uuid: uuid_of(&uuid), created_at, bytes: bytes as usize, metadata }
    }
}

#[derive(Debug)]
pub struct StoredPassage {
    pub chunk: i64,
    pub text: String,
    pub memory: Uuid,
    pub metadata: String,
}

/// How much of each text a listing holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    FirstChunk,
    Whole,
}

impl Store {
    pub async fn workspace(&self, name: &WorkspaceName) -> Result<Option<Workspace>, Error> {
        let select = "SELECT id, chunks, terms, deletions FROM memory_workspaces WHERE name = $1";
        let row = on_either!(self.database, |pool| {
            query_as(select).bind(&**name).fetch_optional(pool).await
        })?;
        Ok(row.map(|(id, chunks, terms, deletions)| Workspace { id, chunks, terms, deletions }))
    }

    /// The names after `after`, each with its count of memories and of chunks.
    pub async fn workspaces(
        &self,
        after: &str,
        most: usize,
    ) -> Result<Vec<(String, i64, i64)>, Error> {
        let select = "SELECT name, memories, chunks FROM memory_workspaces \
                      WHERE name > $1 ORDER BY name LIMIT $2";
        on_either!(self.database, |pool| {
            query_as(select).bind(after).bind(most as i64).fetch_all(pool).await
        })
    }

    pub async fn memory(
        &self,
        workspace: &Workspace,
        uuid: Uuid,
    ) -> Result<Option<StoredMemory>, Error> {
        let select = "SELECT id, uuid, created_at, bytes, metadata FROM memory_memories \
                      WHERE workspace = $1 AND uuid = $2";
        let row: Option<MemoryRow> = on_either!(self.database, |pool| {
            let select = query_as(select).bind(workspace.id).bind(uuid.as_bytes().as_slice());
            select.fetch_optional(pool).await
        })?;
        Ok(row.map(StoredMemory::from))
    }

    /// The text from `offset` to the end of a chunk about `bytes` later, and where that is.
    pub async fn page(
        &self,
        memory: &StoredMemory,
        offset: usize,
        bytes: usize,
    ) -> Result<Option<(String, usize)>, Error> {
        let select = "SELECT start, text FROM memory_chunks WHERE memory = $1 AND start < $3 AND \
                      start >= (SELECT max(start) FROM memory_chunks \
                      WHERE memory = $1 AND start <= $2) ORDER BY start";
        let chunks: Vec<(i64, Vec<u8>)> = on_either!(self.database, |pool| {
            let select = query_as(select).bind(memory.id).bind(offset as i64);
            select.bind((offset + bytes) as i64).fetch_all(pool).await
        })?;
        let Some(start) = chunks.first().map(|(start, _)| *start as usize) else { return Ok(None) };
        let text: String = chunks.iter().map(|(_, text)| text_of(text)).collect();
        let page = &text[text.floor_char_boundary(offset - start)..];
        Ok(Some((page.to_owned(), start + text.len())))
    }

    /// Memories after the id `after` with their texts, and the id to go on from, if any.
    pub async fn listing(
        &self,
        workspace: &Workspace,
        after: i64,
        most: usize,
        extent: Extent,
    ) -> Result<(Vec<(StoredMemory, String)>, Option<i64>), Error> {
        let select = "SELECT id, uuid, created_at, bytes, metadata FROM memory_memories \
                      WHERE workspace = $1 AND id > $2 ORDER BY id LIMIT $3";
        let rows: Vec<MemoryRow> = on_either!(self.database, |pool| {
            let select = query_as(select).bind(workspace.id).bind(after);
            select.bind(most as i64 + 1).fetch_all(pool).await
        })?;
        let mut rows = rows.into_iter().map(StoredMemory::from);
        let (mut memories, mut bytes) = (Vec::new(), 0);
        while memories.len() < most
            && bytes < LISTING_BYTES
            && let Some(memory) = rows.next()
        {
            bytes += memory.metadata.len() + if extent == Extent::Whole { memory.bytes } else { 0 };
            memories.push(memory);
        }
        let next = rows.next().and(memories.last()).map(|last| last.id);

        let mut texts = self.texts(&memories, extent).await?;
        let with_text = |memory: StoredMemory| texts.remove(&memory.id).map(|text| (memory, text));
        Ok((memories.into_iter().filter_map(with_text).collect(), next))
    }

    async fn texts(
        &self,
        memories: &[StoredMemory],
        extent: Extent,
    ) -> Result<HashMap<i64, String>, Error> {
        let select = format!(
            "SELECT memory, text FROM memory_chunks WHERE memory IN ({}) {} ORDER BY memory, start",
            list(memories.iter().map(|memory| memory.id)),
            if extent == Extent::Whole { "" } else { "AND start = 0" },
        );
        let chunks: Vec<(i64, Vec<u8>)> = rows!(self, select)?;
        let mut texts = HashMap::<_, String>::new();
        for (memory, text) in chunks {
            texts.entry(memory).or_default().push_str(&text_of(&text));
        }
        Ok(texts)
    }

    /// Those of `chunks` that are still there, oldest first.
    pub async fn passages(&self, chunks: &[i64]) -> Result<Vec<StoredPassage>, Error> {
        let select = format!(
            "SELECT c.id, c.text, m.uuid, m.metadata FROM memory_chunks c \
             JOIN memory_memories m ON m.id = c.memory WHERE c.id IN ({}) ORDER BY c.id",
            list(chunks.iter().copied()),
        );
        let rows: Vec<(i64, Vec<u8>, Vec<u8>, String)> = rows!(self, select)?;
        let passages = rows.into_iter().map(|(chunk, text, uuid, metadata)| StoredPassage {
            chunk,
            text: text_of(&text),
            memory: uuid_of(&uuid),
            metadata,
        });
        Ok(passages.collect())
    }
}

fn uuid_of(bytes: &[u8]) -> Uuid {
    Uuid::from_slice(bytes).unwrap_or_default()
}
