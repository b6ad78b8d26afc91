//! Writes a tar.gz that says nothing of owners, modes or times.

use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

/// A tar.gz that is being written. Names are relative.
pub struct Packer<W: Write>(Builder<GzEncoder<W>>);

impl<W: Write> Packer<W> {
    /// Starts one in `output`.
    pub fn new(output: W) -> Self {
        Self(Builder::new(GzEncoder::new(output, Compression::fast())))
    }

    /// Adds a file.
    pub fn add_file(&mut self, name: &Path, content: &[u8]) -> io::Result<()> {
        self.add(name, EntryType::Regular, content)
    }

    /// Adds a folder. One that holds something need not be added.
    pub fn add_folder(&mut self, name: &Path) -> io::Result<()> {
        self.add(name, EntryType::Directory, &[])
    }

    /// Ends it, and gives the output back.
    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner()?.finish()
    }

    fn add(&mut self, name: &Path, kind: EntryType, content: &[u8]) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(0o700);
        header.set_size(content.len() as u64);
        self.0.append_data(&mut header, name, content)
    }
}
