//! An archive that is still arriving.

use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tonic::Status;

use super::{Archive, no_room, too_large};

pub struct Spool {
    archive: Archive,
    writer: File,
    length: u64,
}

impl Spool {
    pub fn new(archive: Archive) -> Result<Self, Status> {
        let writer = archive.file.try_clone().map_err(no_room)?.into();
        Ok(Self { archive, writer, length: 0 })
    }

    /// Refuses a length that is announced or reached.
    pub fn check(&self, length: u64) -> Result<(), Status> {
        let limit = self.archive.settings.archive_size;
        if length > limit.as_u64() { Err(too_large("archive_size", limit)) } else { Ok(()) }
    }

    pub async fn append(&mut self, chunk: &[u8]) -> Result<(), Status> {
        self.length += chunk.len() as u64;
        self.check(self.length)?;
        self.writer.write_all(chunk).await.map_err(no_room)
    }

    pub async fn finish(mut self) -> Result<Archive, Status> {
        self.writer.flush().await.map_err(no_room)?;
        Ok(self.archive)
    }
}
