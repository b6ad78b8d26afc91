//! Writes entries into a folder, and keeps count.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Limits, relative_path};

pub enum Kind {
    File,
    Folder,
    /// A link or a device.
    Other,
}

pub struct Destination<'a> {
    pub left_out: Vec<String>,
    folder: &'a Path,
    /// What remains of the limits.
    room: Limits,
    is_cancelled: &'a dyn Fn() -> bool,
}

impl<'a> Destination<'a> {
    pub fn new(folder: &'a Path, room: Limits, is_cancelled: &'a dyn Fn() -> bool) -> Self {
        Self { left_out: Vec::new(), folder, room, is_cancelled }
    }

    /// Reads `content` to its end, whatever the kind: the size that an archive states may be a lie.
    pub fn add(&mut self, name: &[u8], kind: Kind, content: impl Read) -> Result<(), Error> {
        let name = String::from_utf8_lossy(name);
        let path = relative_path(&name).ok_or_else(|| Error::BadName(name.to_string()))?;
        let path = self.folder.join(path);
        self.count_entry()?;
        self.make_parents(&path, &name)?;
        match kind {
            Kind::File => {
                let file = File::create(path).map_err(|error| blame(error, &name))?;
                return self.copy(content, file);
            }
            Kind::Folder => fs::create_dir_all(path).map_err(|error| blame(error, &name))?,
            Kind::Other => self.left_out.push(name.into_owned()),
        }
        self.copy(content, io::sink())
    }

    /// Counts what is no entry, but takes time to unpack.
    pub fn skip(&mut self, content: impl Read) -> Result<(), Error> {
        self.copy(content, io::sink())
    }

    pub fn count_entry(&mut self) -> Result<(), Error> {
        self.room.entries = self.room.entries.checked_sub(1).ok_or(Error::TooManyEntries)?;
        Ok(())
    }

    /// A folder that the archive only implies counts too.
    fn make_parents(&mut self, path: &Path, name: &str) -> Result<(), Error> {
        let missing: Vec<PathBuf> =
            path.ancestors().skip(1).take_while(|it| !it.is_dir()).map(Path::to_owned).collect();
        for folder in missing.iter().rev() {
            self.count_entry()?;
            fs::create_dir(folder).map_err(|error| blame(error, name))?;
        }
        Ok(())
    }

    fn copy(&mut self, mut content: impl Read, mut output: impl Write) -> Result<(), Error> {
        let mut buffer = [0; 16 << 10];
        while !(self.is_cancelled)() {
            let length = content.read(&mut buffer).map_err(Error::unreadable)?;
            if length == 0 {
                return Ok(());
            }
            self.room.bytes = self.room.bytes.checked_sub(length as u64).ok_or(Error::TooLarge)?;
            output.write_all(&buffer[..length]).map_err(Error::Disk)?;
        }
        Err(Error::Cancelled)
    }
}

fn blame(error: io::Error, name: &str) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::IsADirectory | ErrorKind::NotADirectory => {
            Error::Unreadable(format!(
                "`{name:.200}` needs one name to be both a file and a folder"
            ))
        }
        _ => Error::Disk(error),
    }
}
