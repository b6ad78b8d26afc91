//! The names in an archive, whichever system wrote them.

use std::path::{Component, Path, PathBuf};

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;
const MAX_DEPTH: usize = 100;

/// `None` unless `name` stays within the folder that it is joined to, on every system.
///
/// Both kinds of slash separate: Windows PowerShell writes zips with backslashes.
pub fn relative_path(name: &str) -> Option<PathBuf> {
    let has_drive = matches!(name.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    if has_drive || name.starts_with(['/', '\\']) || name.len() > MAX_PATH_BYTES {
        return None;
    }
    let parts: Vec<_> = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    (parts.len() <= MAX_DEPTH && parts.iter().all(|part| is_plain(part)))
        .then(|| parts.iter().collect())
}

fn is_plain(part: &str) -> bool {
    // On Windows, a colon names a drive or a stream, and trailing dots and spaces are dropped.
    let is_special = part.contains('\0')
        || (cfg!(windows) && (part.contains(':') || part.ends_with(['.', ' '])));
    let is_normal = matches!(Path::new(part).components().next(), Some(Component::Normal(_)));
    is_normal && !is_special && part.len() <= MAX_NAME_BYTES
}
