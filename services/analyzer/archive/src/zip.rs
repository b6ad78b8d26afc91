//! Reads a zip.

use std::fs::File;

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipArchive};

use crate::Error;
use crate::destination::{Destination, Kind};

pub fn unpack(file: File, destination: &mut Destination) -> Result<(), Error> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(file, &mut buffer).map_err(Error::unreadable)?;
    let mut entries = archive.entries(&mut buffer);
    while let Some(header) = entries.next_entry().map_err(Error::unreadable)? {
        let path = header.file_path();
        let name = path.as_bytes();
        let kind = match name.last() {
            _ if header.mode().is_symlink() => Kind::Other,
            Some(b'/' | b'\\') => Kind::Folder,
            _ => Kind::File,
        };
        let entry = archive.get_entry(header.wayfinder()).map_err(Error::unreadable)?;
        match header.compression_method() {
            CompressionMethod::STORE => {
                destination.add(name, kind, entry.verifying_reader(entry.reader()))?;
            }
            CompressionMethod::DEFLATE => {
                let inflated = DeflateDecoder::new(entry.reader());
                destination.add(name, kind, entry.verifying_reader(inflated))?;
            }
            _ => return Err(Error::unreadable("only stored and deflated entries are supported")),
        }
    }
    Ok(())
}
