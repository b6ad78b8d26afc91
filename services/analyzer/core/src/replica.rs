//! A copy of somebody's folder, whose files they know under other names.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Replica {
    dir: PathBuf,
    /// Ends in a separator, unless it is empty.
    original: String,
    /// That of the owner's system, which need not be this one.
    separator: &'static str,
}

impl Replica {
    pub fn new(dir: &Path, original: &str) -> Self {
        let separator = if original.contains('\\') { "\\" } else { "/" };
        let is_complete = original.is_empty() || original.ends_with(separator);
        let original = format!("{original}{}", if is_complete { "" } else { separator });
        Self { dir: dir.to_owned(), original, separator }
    }

    /// A path outside the copy is given from there too, so as not to tell where the copy is.
    pub fn original_of(&self, path: &Path) -> PathBuf {
        let relative = crate::roots::relative(&self.dir, path);
        let names: Vec<_> = relative.iter().map(|name| name.to_string_lossy()).collect();
        let joined = format!("{}{}", self.original, names.join(self.separator));
        if joined.is_empty() { ".".into() } else { joined.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_written_as_their_owner_would() {
        let shown = |original, path| {
            Replica::new(Path::new("/tmp/copy"), original).original_of(Path::new(path))
        };
        assert_eq!(shown("", "/tmp/copy/a/B.cs").as_os_str(), "a/B.cs");
        assert_eq!(shown("/", "/tmp/copy/a/B.cs").as_os_str(), "/a/B.cs");
        assert_eq!(shown(r"C:\src", "/tmp/copy/a/B.cs").as_os_str(), r"C:\src\a\B.cs");
        assert_eq!(shown("", "/tmp/B.cs").as_os_str(), "../B.cs");
        assert_eq!(shown("", "/tmp/copy").as_os_str(), ".");
    }
}
