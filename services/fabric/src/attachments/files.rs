//! Attachments on the disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Skip;
use crate::SetupError;

pub struct Folders {
    /// As the settings spell them, which is how callers will.
    spelled: Vec<PathBuf>,
    /// With their links followed.
    real: Vec<PathBuf>,
}

impl From<io::Error> for Skip {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl Folders {
    pub fn new(roots: &[PathBuf]) -> Result<Self, SetupError> {
        let resolve = |root: &PathBuf| {
            let real = fs::canonicalize(root).ok().filter(|real| real.is_dir());
            real.ok_or_else(|| {
                SetupError(format!("fabric.attachment_roots: {} is not a folder", root.display()))
            })
        };
        Ok(Self {
            spelled: roots.to_vec(),
            real: roots.iter().map(resolve).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn read(&self, path: &Path, max_bytes: usize) -> Result<Vec<u8>, Skip> {
        let path = self.locate(path)?;
        // Opening a FIFO would block.
        if !path.is_file() {
            return Err(Skip::Unreadable("it is not a regular file".to_owned()));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        if bytes.len() > max_bytes { Err(Skip::TooLarge) } else { Ok(bytes) }
    }

    /// A relative path is tried in each root.
    fn locate(&self, path: &Path) -> Result<PathBuf, Skip> {
        let mut outcome = Err(Skip::OutsideRoots);
        for root in &self.real {
            outcome = outcome.or_else(|_| self.follow(&root.join(path)));
        }
        outcome
    }

    /// Tells nothing of what exists outside the roots, also where a link leads there.
    fn follow(&self, path: &Path) -> Result<PathBuf, Skip> {
        if !self.spelled.iter().chain(&self.real).any(|root| path.starts_with(root)) {
            return Err(Skip::OutsideRoots);
        }
        let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(path);
        let is_inside = |real: &PathBuf| self.real.iter().any(|root| real.starts_with(root));
        let real = fs::canonicalize(existing).ok().filter(is_inside).ok_or(Skip::OutsideRoots)?;
        if existing != path {
            return Err(Skip::Unreadable("it does not exist".to_owned()));
        }
        Ok(real)
    }
}
