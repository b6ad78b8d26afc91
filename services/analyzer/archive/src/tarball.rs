//! Reads a tar.gz.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use tar::{Archive, EntryType};

use crate::Error;
use crate::destination::{Destination, Kind};

/// The `tar` crate holds an entry's long name and extended attributes in memory, at any size.
const MAX_HEADER_BYTES: u64 = 64 << 10;

pub fn unpack(file: File, destination: &mut Destination) -> Result<(), Error> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(Rationed { inner: MultiGzDecoder::new(file), left: &allowance });
    for entry in archive.entries().map_err(Error::unreadable)? {
        let entry = entry.map_err(Error::unreadable)?;
        let name = entry.path_bytes().into_owned();
        allowance.set(u64::MAX);
        match entry.header().entry_type() {
            // `git archive` puts the commit there.
            EntryType::XGlobalHeader => {
                destination.count_entry()?;
                destination.skip(entry)?;
            }
            EntryType::Regular | EntryType::Continuous => {
                destination.add(&name, Kind::File, entry)?
            }
            EntryType::Directory => destination.add(&name, Kind::Folder, entry)?,
            _ => destination.add(&name, Kind::Other, entry)?,
        }
        allowance.set(MAX_HEADER_BYTES);
    }
    // Only the end of the stream shows whether it is whole.
    destination.skip(archive.into_inner().inner)
}

/// Fails once it has given as much as it may.
struct Rationed<'a, R> {
    inner: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.left.get().checked_sub(length as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(length)
    }
}
