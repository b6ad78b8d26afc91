//! Memories to and from JSON Lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use encoding_rs_io::DecodeReaderBytes;
use flotilla_bridge::{Failure, Object};
use flotilla_proto::memory::v1::{ExportMemoriesRequest, ImportMemoriesRequest, Memory};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{Admin, answer, workspaces};
use crate::terminal;

const BATCH_MEMORIES: usize = 1000;
const BATCH_BYTES: usize = 2 << 20;

/// An unknown key is refused, since it would be lost.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Line {
    memory_id: Option<String>,
    workspace_id: Option<String>,
    created_at: Option<String>,
    text: String,
    metadata: Option<Object>,
}

pub async fn export(
    admin: &mut Admin,
    file: Option<PathBuf>,
    workspace: Option<String>,
) -> anyhow::Result<()> {
    let names = match workspace {
        Some(name) => vec![name],
        None => workspaces(admin).await?.into_iter().map(|it| it.workspace_id).collect(),
    };
    let Some(path) = file.filter(|path| path != Path::new("-")) else {
        return each_line(admin, names, terminal::print).await.map(drop);
    };

    let cannot_write = || format!("cannot write {}", path.display());
    let draft = NamedTempFile::new_in(path.parent().unwrap_or(&path)).with_context(cannot_write)?;
    let mut output = BufWriter::new(draft);
    let count = each_line(admin, names, |line| writeln!(output, "{line}")).await?;
    let finish = || -> io::Result<_> {
        let draft = output.into_inner()?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(&path)?)
    };
    finish().with_context(cannot_write)?;
    Ok(terminal::print(&format!("Memories exported: {count}."))?)
}

/// How many lines there were.
async fn each_line(
    admin: &mut Admin,
    workspaces: Vec<String>,
    mut write: impl FnMut(&str) -> io::Result<()>,
) -> anyhow::Result<usize> {
    let mut count = 0;
    for workspace_id in workspaces {
        let mut request = ExportMemoriesRequest { workspace_id, page_token: String::new() };
        loop {
            let page = answer(admin.export_memories(request.clone()).await)?;
            count += page.memories.len();
            for memory in page.memories {
                write(&serde_json::to_string(&Line {
                    memory_id: Some(memory.memory_id),
                    workspace_id: Some(memory.workspace_id),
                    created_at: Some(memory.created_at),
                    text: memory.text,
                    metadata: serde_json::from_str(&memory.metadata)?,
                })?)?;
            }
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
    }
    Ok(count)
}

pub async fn import(
    admin: &mut Admin,
    file: &Path,
    workspace: Option<String>,
) -> anyhow::Result<()> {
    let input: Box<dyn Read> = match file.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(file).with_context(|| format!("cannot read {}", file.display()))?),
    };
    let mut import = Import { admin, batch: Vec::new(), batch_bytes: 0, sent: 0, added: 0 };
    let outcome = import.read(BufReader::new(DecodeReaderBytes::new(input)), workspace).await;

    let Import { sent, added, .. } = import;
    let summary = format!("Memories added: {added}. Already there: {}.", sent - added);
    outcome.map_err(|error| anyhow!("{error:#}\n{summary} Importing again is safe."))?;
    Ok(terminal::print(&summary)?)
}

struct Import<'a> {
    admin: &'a mut Admin,
    /// With their line numbers.
    batch: Vec<(usize, Memory)>,
    batch_bytes: usize,
    sent: usize,
    added: usize,
}

impl Import<'_> {
    async fn read(&mut self, input: impl BufRead, workspace: Option<String>) -> anyhow::Result<()> {
        for (number, line) in (1..).zip(input.lines()) {
            let line = line.with_context(|| format!("line {number} cannot be read"))?;
            if line.trim().is_empty() {
                continue;
            }
            self.batch_bytes += line.len();
            let line: Line = serde_json::from_str(&line).with_context(|| {
                format!(r#"line {number} is not a memory such as {{"text": "..."}}"#)
            })?;
            let memory = Memory {
                memory_id: String::new(),
                workspace_id: workspace.clone().or(line.workspace_id).unwrap_or_default(),
                text: line.text,
                metadata: serde_json::to_string(&line.metadata.unwrap_or_default())?,
                created_at: line.created_at.unwrap_or_default(),
            };
            self.batch.push((number, memory));
            if self.batch.len() == BATCH_MEMORIES || self.batch_bytes >= BATCH_BYTES {
                self.send().await?;
            }
        }
        self.send().await
    }

    async fn send(&mut self) -> anyhow::Result<()> {
        let (numbers, memories): (Vec<_>, _) = mem::take(&mut self.batch).into_iter().unzip();
        self.batch_bytes = 0;
        let imported = self.admin.import_memories(ImportMemoriesRequest { memories }).await;
        let imported = imported.map_err(|status| {
            let Failure { message, field, .. } = status.into();
            match field.as_deref().and_then(index_in).and_then(|index| numbers.get(index)) {
                Some(number) => anyhow!("line {number}: {message}"),
                None => anyhow!(message),
            }
        })?;
        self.sent += numbers.len();
        self.added += imported.get_ref().added as usize;
        Ok(())
    }
}

/// 3 for `memories[3]`.
fn index_in(field: &str) -> Option<usize> {
    field.strip_prefix("memories[")?.strip_suffix(']')?.parse().ok()
}
