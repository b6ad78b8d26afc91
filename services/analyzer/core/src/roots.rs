//! The only door to the disk.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

/// The folders that an analysis may read.
#[derive(Clone, Debug)]
pub struct Roots {
    allowed: Option<Arc<[PathBuf]>>,
}

/// A root that is missing or is not a folder.
#[derive(Debug, thiserror::Error)]
#[error("cannot use `{}` as a root: {source}", dir.display())]
pub struct RootError {
    dir: PathBuf,
    source: io::Error,
}

impl Roots {
    /// Allows every path.
    pub fn anywhere() -> Self {
        Self { allowed: None }
    }

    /// Allows what lies in these folders. An empty list allows nothing.
    pub fn within(dirs: &[PathBuf]) -> Result<Self, RootError> {
        let real = |dir: &PathBuf| {
            dunce::canonicalize(dir).map_err(|source| RootError {
                dir: dir.clone(),
                source,
            })
        };
        Ok(Self {
            allowed: Some(dirs.iter().map(real).collect::<Result<_, _>>()?),
        })
    }
}
