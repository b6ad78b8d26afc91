//! Both ends of an upload.

use std::path::{Path, PathBuf};
use std::{fs, io};

use flotilla_analyzer_archive::Packer;
use flotilla_analyzer_core::{Input, inputs, normalize};
use flotilla_proto::analyzer::v1::analyze_upload_request::Part;
use flotilla_proto::analyzer::v1::{AnalyzeLoggingRequest, AnalyzeUploadRequest, UploadHeader};
use flotilla_runtime::status::bad_argument;
use tonic::{Status, Streaming};

use super::{Archive, Intake};

const CHUNK_BYTES: usize = 256 << 10;
const MAX_FOLDER_BYTES: usize = 4096;

/// Why the files of an upload could not be gathered.
#[derive(Debug, thiserror::Error)]
pub enum PackError {
    /// There is nothing to analyze at the path.
    #[error(transparent)]
    Projects(#[from] flotilla_analyzer_core::Error),
    /// One of the files cannot be sent.
    #[error("cannot pack `{}`: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
}

/// What a client sends to have its own files analyzed.
#[derive(Debug)]
pub struct Upload {
    header: UploadHeader,
    archive: Vec<u8>,
}

impl Upload {
    /// Packs the source and build files behind the absolute path in `request`. Blocks.
    ///
    /// They keep their whole paths, so that `..` and conditions on paths mean what they do here.
    pub fn pack(mut request: AnalyzeLoggingRequest) -> Result<Self, PackError> {
        let path = normalize(request.path.as_ref());
        let inputs = inputs(request.path.as_ref())?;
        let top = path.ancestors().last().unwrap_or(&path);
        let mut packer = Packer::new(Vec::new());
        for input in &inputs {
            let (Input::File(path) | Input::Name(path) | Input::Folder(path)) = input;
            let Some(name) = path.strip_prefix(top).ok().filter(|it| *it != Path::new("")) else {
                continue;
            };
            let packed = match input {
                Input::File(_) => fs::read(path).and_then(|bytes| packer.add_file(name, &bytes)),
                Input::Name(_) => packer.add_file(name, &[]),
                Input::Folder(_) => packer.add_folder(name),
            };
            packed.map_err(|error| PackError::File(path.clone(), error))?;
        }
        let archive = packer.finish().map_err(|error| PackError::File(path.clone(), error))?;
        request.path =
            Path::new(".").join(path.strip_prefix(top).unwrap_or(&path)).display().to_string();
        let header = UploadHeader { request: Some(request), folder: top.display().to_string() };
        Ok(Self { header, archive })
    }

    /// The messages of `AnalyzeUpload`.
    pub fn into_messages(self) -> impl Iterator<Item = AnalyzeUploadRequest> {
        let Self { header, archive } = self;
        let chunks = (0..archive.len()).step_by(CHUNK_BYTES).map(move |start| {
            Part::Chunk(archive[start..archive.len().min(start + CHUNK_BYTES)].to_vec())
        });
        let parts = [Part::Header(header)].into_iter().chain(chunks);
        parts.map(|part| AnalyzeUploadRequest { part: Some(part) })
    }
}

/// The first message. The pipeline checks no message of a stream, so its limits are checked here.
async fn header(
    messages: &mut Streaming<AnalyzeUploadRequest>,
) -> Result<(AnalyzeLoggingRequest, String), Status> {
    let first = messages.message().await?.and_then(|message| message.part);
    let Some(Part::Header(UploadHeader { request: Some(request), folder })) = first else {
        return Err(bad_argument("header", "must come first, and hold a request."));
    };
    if !request.archive_url.is_empty() {
        return Err(bad_argument("archive_url", "must be empty in an upload."));
    }
    if folder.len() > MAX_FOLDER_BYTES {
        return Err(bad_argument("folder", format!("must have at most {MAX_FOLDER_BYTES} bytes.")));
    }
    Ok((request, folder))
}

impl Intake {
    /// Nothing is read before the upload has a place, so those that wait take no memory.
    pub async fn receive(
        &self,
        mut messages: Streaming<AnalyzeUploadRequest>,
    ) -> Result<(AnalyzeLoggingRequest, Archive), Status> {
        let place = self.place().await?;
        let (request, folder) = header(&mut messages).await?;
        let mut spool = self.spool(place, &request.path)?;
        while let Some(message) = messages.message().await? {
            let Some(Part::Chunk(chunk)) = message.part else {
                return Err(bad_argument("chunk", "must be in every message after the first."));
            };
            spool.append(&chunk).await?;
        }
        Ok((request, Archive { folder, ..spool.finish().await? }))
    }
}
