//! Item specs: paths with `*`, `?` and `**`. They ignore letter case, as on Windows.

use std::path::{Path, PathBuf};

use super::expand::unescape;
use super::files::beside;

pub struct Pattern {
    /// The absolute path before the first wildcard; without one, the whole path.
    pub base: PathBuf,
    folded_base: Folded,
    /// The folder and file names after `base`, in lower case.
    segments: Vec<Vec<char>>,
}

/// A path's names in lower case, ready to be matched many times.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Folded(Vec<Vec<char>>);

impl Folded {
    pub fn new(path: &Path) -> Self {
        Self(path.iter().map(|name| fold(&name.to_string_lossy())).collect())
    }
}

fn fold(name: &str) -> Vec<char> {
    name.chars().flat_map(char::to_lowercase).collect()
}

const ANY_FOLDERS: &[char] = &['*', '*'];
const ANY_NAME: &[char] = &['*'];

impl Pattern {
    /// A relative spec starts in the folder of `file`.
    pub fn new(spec: &str, file: &Path) -> Self {
        let (fixed, wild) = match spec.find(['*', '?']) {
            Some(wildcard) => {
                spec.split_at(spec[..wildcard].rfind(['/', '\\']).map_or(0, |slash| slash + 1))
            }
            None => (spec, ""),
        };
        let names = wild.split(['/', '\\']).filter(|name| !matches!(*name, "" | "."));
        let mut segments: Vec<Vec<char>> = names.map(|name| fold(&unescape(name))).collect();
        if segments.last().is_some_and(|last| last == ANY_FOLDERS) {
            segments.push(ANY_NAME.to_vec());
        }
        let base = beside(file, &unescape(fixed));
        Self { folded_base: Folded::new(&base), base, segments }
    }

    /// The one path that matches, if there is no wildcard.
    pub fn literal(&self) -> Option<&Folded> {
        self.segments.is_empty().then_some(&self.folded_base)
    }

    pub fn matches(&self, file: &Folded) -> bool {
        self.matches_with(&self.segments, file)
    }

    /// Whether every file under `dir` matches, so that a search may skip what is excluded.
    pub fn covers(&self, dir: &Folded) -> bool {
        match &self.segments[..] {
            [.., folders, name] if folders == ANY_FOLDERS && name == ANY_NAME => {
                self.matches_with(&self.segments[..self.segments.len() - 1], dir)
            }
            _ => false,
        }
    }

    /// Whether `dir`, which is under the base, is shallow enough to hold a match.
    pub fn reaches_into(&self, dir: &Folded) -> bool {
        self.segments.iter().any(|segment| segment == ANY_FOLDERS)
            || dir.0.len() < self.folded_base.0.len() + self.segments.len()
    }

    fn matches_with(&self, segments: &[Vec<char>], path: &Folded) -> bool {
        let name_matches = |segment: &Vec<char>, name: &Vec<char>| {
            wildcard_match(segment, name, |&c| c == '*', |&wanted, &c| wanted == '?' || wanted == c)
        };
        let names = path.0.strip_prefix(&self.folded_base.0[..]);
        names.is_some_and(|names| {
            wildcard_match(segments, names, |segment| segment == ANY_FOLDERS, name_matches)
        })
    }
}

/// Matches characters in a name, or names in a path. Only the latest star is ever retried, which
/// is enough and avoids exponential backtracking.
fn wildcard_match<P, T>(
    pattern: &[P],
    text: &[T],
    is_star: impl Fn(&P) -> bool,
    fits: impl Fn(&P, &T) -> bool,
) -> bool {
    let (mut in_pattern, mut in_text) = (0, 0);
    let mut retry = None;
    while in_text < text.len() {
        (in_pattern, in_text) = match (pattern.get(in_pattern), retry) {
            (Some(part), _) if is_star(part) => {
                retry = Some((in_pattern, in_text + 1));
                (in_pattern + 1, in_text)
            }
            (Some(part), _) if fits(part, &text[in_text]) => (in_pattern + 1, in_text + 1),
            (_, Some(position)) => position,
            (_, None) => return false,
        };
    }
    pattern[in_pattern..].iter().all(is_star)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(spec: &str, path: &str) -> bool {
        Pattern::new(spec, Path::new("/app/App.csproj")).matches(&Folded::new(Path::new(path)))
    }

    #[test]
    fn one_star_stays_in_a_folder_and_two_cross_folders() {
        assert!(matches("*.cs", "/app/A.cs"));
        assert!(!matches("*.cs", "/app/sub/A.cs"));
        assert!(matches("**/*.cs", "/app/A.cs"));
        assert!(matches("**/Gen/**/?.g.cs", "/app/x/Gen/y/z/A.g.cs"));
        assert!(!matches("**/*.cs", "/app/A.csx"));
        assert!(!matches("**/*.cs", "/app2/A.cs"));
    }

    #[test]
    fn specs_written_on_windows_match() {
        assert!(matches(r"..\SHARED\**", "/shared/deep/A.cs"));
        assert!(matches(r".\Forms\a%3Bb.cs", "/app/forms/A;B.cs"));
    }

    #[test]
    fn a_hidden_file_is_not_a_hidden_folder() {
        assert!(matches("**/.*/**", "/app/.git/A.cs"));
        assert!(!matches("**/.*/**", "/app/.A.cs"));
    }
}
