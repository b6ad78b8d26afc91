//! Finds the files that a project's paths and patterns name.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::pattern::{Folded, Pattern};
use crate::job::Job;
use crate::limits::{self, Budget};
use crate::roots::{ReadError, normalize};

pub struct Files<'a> {
    pub job: &'a Job<'a>,
    project: &'a Path,
    items: Budget,
    pattern_matches: Budget,
    /// For each folder in which a name was missed, its entries by lower-case name.
    spellings: RefCell<HashMap<PathBuf, HashMap<String, PathBuf>>>,
}

impl<'a> Files<'a> {
    pub fn new(job: &'a Job<'a>, project: &'a Path) -> Self {
        Self {
            job,
            project,
            items: Budget::new(limits::ITEMS),
            pattern_matches: Budget::new(limits::PATTERN_MATCHES),
            spellings: RefCell::default(),
        }
    }

    /// The path as the disk spells it: projects written on Windows are careless about case.
    pub fn locate(&self, path: &Path) -> Result<PathBuf, ReadError> {
        let exists = |path: &Path| self.job.roots.metadata(path);
        match exists(path) {
            Err(ReadError::NotFound) => {}
            found => return found.map(|_| path.to_owned()),
        }
        let start = path
            .ancestors()
            .take_while(|_| self.afford(1, 0))
            .find(|ancestor| exists(ancestor).is_ok())
            .ok_or(ReadError::NotFound)?;
        let mut located = start.to_owned();
        for name in path.iter().skip(start.iter().count()) {
            located =
                self.entry_named(&located, &name.to_string_lossy()).ok_or(ReadError::NotFound)?;
        }
        exists(&located).map(|_| located)
    }

    /// The nearest folder, from `start` upwards, that holds `name`.
    pub fn folder_above<'p>(&self, start: &'p Path, name: &str) -> Option<&'p Path> {
        let mut folders = start.ancestors().take_while(|_| self.afford(1, 0));
        folders.find(|dir| self.locate(&dir.join(portable(name))).is_ok())
    }

    fn entry_named(&self, dir: &Path, name: &str) -> Option<PathBuf> {
        let mut spellings = self.spellings.borrow_mut();
        let entries = spellings.entry(dir.to_owned()).or_insert_with(|| {
            let entries = self.job.roots.list(dir).unwrap_or_default().into_iter();
            entries
                .filter_map(|(path, _)| {
                    Some((path.file_name()?.to_string_lossy().to_lowercase(), path))
                })
                .collect()
        });
        entries.get(&name.to_lowercase()).cloned()
    }

    /// Those of the paths that exist, in order and without repeats. The others get a warning.
    pub fn existing<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Vec<PathBuf> {
        let locate = |path| self.locate(path).inspect_err(|error| self.skip(path, error)).ok();
        let mut found: Vec<_> =
            paths.take_while(|_| !self.job.is_cancelled()).filter_map(locate).collect();
        found.sort_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
        found.dedup();
        found
    }

    /// The paths that a spec stands for. One without wildcards need not exist.
    pub fn matching(&self, pattern: &Pattern, excludes: &[Pattern]) -> Vec<PathBuf> {
        if let Some(path) = pattern.literal() {
            let is_wanted = self.afford(1, excludes.len())
                && !excludes.iter().any(|exclude| exclude.matches(path));
            return Vec::from_iter(is_wanted.then(|| pattern.base.clone()));
        }
        match self.locate(&pattern.base) {
            Ok(base) => return self.search(base, pattern, excludes),
            Err(ReadError::NotFound) => {}
            Err(error) => self.skip(&pattern.base, &error),
        }
        Vec::new()
    }

    fn search(&self, base: PathBuf, pattern: &Pattern, excludes: &[Pattern]) -> Vec<PathBuf> {
        let roots = self.job.roots;
        let mut found = Vec::new();
        let mut visited = HashSet::new();
        let mut pending = VecDeque::from([base]);
        while let Some(dir) = pending.pop_front() {
            if !roots.real_path(&dir).is_ok_and(|real| visited.insert(real)) {
                continue;
            }
            let entries =
                roots.list(&dir).inspect_err(|error| self.skip(&dir, error)).unwrap_or_default();
            if !self.afford(entries.len(), entries.len() * (1 + excludes.len())) {
                break;
            }
            for (path, kind) in entries {
                let folded = Folded::new(&path);
                let may_enter = || {
                    pattern.reaches_into(&folded)
                        && !excludes.iter().any(|exclude| exclude.covers(&folded))
                };
                if kind.is_dir() {
                    if may_enter() {
                        pending.push_front(path);
                    }
                } else if pattern.matches(&folded) && !(kind.is_symlink() && roots.is_dir(&path)) {
                    if !excludes.iter().any(|exclude| exclude.matches(&folded)) {
                        found.push(path);
                    }
                } else if kind.is_symlink()
                    && may_enter()
                    && self.leads_to_another_folder(&path, &dir)
                {
                    // Links go last, so that a folder with two names is reported under its own.
                    pending.push_back(path);
                }
            }
        }
        found
    }

    fn leads_to_another_folder(&self, link: &Path, dir: &Path) -> bool {
        let roots = self.job.roots;
        match roots.real_path(link) {
            Ok(target) if roots.real_path(dir).is_ok_and(|dir| dir.starts_with(&target)) => {
                self.job.warn(link, "skipped: the link leads back to a folder that holds it");
            }
            Ok(_) => return roots.is_dir(link),
            Err(ReadError::NotFound) => {}
            Err(error) => self.skip(link, &error),
        }
        false
    }

    /// Whether the project may take this many more items and pattern matches.
    pub fn afford(&self, items: usize, pattern_matches: usize) -> bool {
        let is_affordable = self.items.spend(items) && self.pattern_matches.spend(pattern_matches);
        if !is_affordable {
            self.job.warn(self.project, "its items cover too many files; some are ignored");
        }
        is_affordable && !self.job.is_cancelled()
    }

    fn skip(&self, path: &Path, reason: &ReadError) {
        self.job.warn(path, format_args!("skipped: {reason}"));
    }
}

/// A path from a project file, where both kinds of slash separate.
pub fn portable(written: &str) -> PathBuf {
    PathBuf::from(written.replace(['/', '\\'], std::path::MAIN_SEPARATOR_STR))
}

/// Makes a written path absolute, starting from the folder of `file`.
pub fn beside(file: &Path, written: &str) -> PathBuf {
    // No system accepts a longer path, so the rest would only cost time.
    let written = &written[..written.floor_char_boundary(limits::PATH_BYTES)];
    normalize(&file.parent().unwrap_or(file).join(portable(written)))
}
