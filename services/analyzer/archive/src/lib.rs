//! Packs sources as a tar.gz, and unpacks a tar.gz or a zip that nobody has vouched for.
//!
//! Unpacking makes only plain files and folders, so nothing in the result leads out of it.

mod destination;
mod names;
mod pack;
mod tarball;
mod zip;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use crate::destination::Destination;
pub use crate::names::relative_path;
pub use crate::pack::Packer;

/// What an archive may unpack to.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The sizes of its files, added up.
    pub bytes: u64,
    /// Its files, folders and links.
    pub entries: usize,
}

/// Why an archive was not unpacked whole.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It starts like neither format.
    #[error("it is neither a tar.gz nor a zip")]
    UnknownFormat,
    /// It is cut short or corrupt, or uses what is not supported.
    #[error("it cannot be read: {0}")]
    Unreadable(String),
    /// An entry's name is absolute, has `..`, or is too long.
    #[error("the name `{0:.200}` does not stay within the archive, or is too long")]
    BadName(String),
    /// It passes [`Limits::bytes`].
    #[error("it unpacks to too many bytes")]
    TooLarge,
    /// It passes [`Limits::entries`].
    #[error("it has too many files")]
    TooManyEntries,
    /// The caller asked for the work to stop.
    #[error("unpacking was cancelled")]
    Cancelled,
    /// The fault is not the archive's.
    #[error("cannot write its files: {0}")]
    Disk(io::Error),
}

impl Error {
    fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }
}

/// Unpacks `archive` into the empty `folder`, and returns the names of the links and devices
/// that were left out. After an error, the folder holds a part of the archive.
pub fn unpack(
    mut archive: File,
    folder: &Path,
    limits: Limits,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Vec<String>, Error> {
    let mut magic = Vec::new();
    let mut sniff = || {
        archive.rewind()?;
        archive.by_ref().take(2).read_to_end(&mut magic)?;
        archive.rewind()
    };
    sniff().map_err(Error::Disk)?;

    let mut destination = Destination::new(folder, limits, is_cancelled);
    match &magic[..] {
        [0x1f, 0x8b] => tarball::unpack(archive, &mut destination)?,
        b"PK" => zip::unpack(archive, &mut destination)?,
        _ => return Err(Error::UnknownFormat),
    }
    Ok(destination.left_out)
}
