//! MSBuild's second pass: `Include`, `Exclude`, `Remove` and `Update`, in document order.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::document::Element;
use super::evaluation::{Evaluation, not_understood, undecided};
use super::expand::{UNKNOWN, escape, known, unescape};
use super::pattern::{Folded, Pattern};

/// The metadata that affects a compilation.
const METADATA: [&str; 3] = ["Alias", "ReferenceOutputAssembly", "Static"];

type Metadata = Rc<[(&'static str, String)]>;

#[derive(Clone)]
pub struct Item {
    /// As written, for items that are not files.
    pub identity: Rc<str>,
    pub path: PathBuf,
    metadata: Metadata,
}

impl Item {
    pub fn metadata(&self, name: &str) -> &str {
        self.metadata.iter().rfind(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }
}

/// Items by their folded path, so that removing one by name does not visit them all.
type List = BTreeMap<Folded, Vec<Item>>;

pub struct Items<'a> {
    evaluation: &'a Evaluation<'a>,
    /// By lower-case item type.
    lists: HashMap<&'a str, List>,
}

impl<'a> Items<'a> {
    /// Evaluates the wanted types and those they draw on. The rest, such as `Content`, would
    /// only cost searches of the disk.
    pub fn evaluate(evaluation: &'a Evaluation<'a>, wanted: &[&str]) -> Self {
        let needed = with_dependencies(evaluation, wanted);
        let mut items = Self { evaluation, lists: HashMap::new() };
        for (file, group) in &evaluation.item_groups {
            let mut elements =
                group.children.iter().filter(|element| needed.contains(&element.name)).peekable();
            if elements.peek().is_none() || !items.holds(group, file) {
                continue;
            }
            for element in elements {
                if items.holds(element, file) {
                    items.apply(element, file);
                }
            }
        }
        items
    }

    pub fn of(&self, item_type: &str) -> impl Iterator<Item = &Item> {
        self.lists.get(item_type).into_iter().flat_map(List::values).flatten()
    }

    fn holds(&self, element: &Element, file: &Path) -> bool {
        self.evaluation.applies(element, file).unwrap_or_else(|| {
            self.evaluation.files.job.warn(file, undecided(element));
            false
        })
    }

    fn apply(&mut self, element: &'a Element, file: &Path) {
        let files = self.evaluation.files;
        let patterns = |attribute| -> Vec<Pattern> {
            let specs = self.specs(element.attribute(attribute), file);
            specs.iter().map(|spec| Pattern::new(spec, self.evaluation.project)).collect()
        };
        let (excludes, removes, updates) =
            (patterns("Exclude"), patterns("Remove"), patterns("Update"));
        let includes = self.specs(element.attribute("Include"), file);
        let metadata = self.metadata(element, file);
        let list = self.lists.entry(&element.name).or_default();

        for spec in includes {
            let identity = Rc::<str>::from(unescape(&spec));
            for path in files.matching(&Pattern::new(&spec, self.evaluation.project), &excludes) {
                let item = Item { identity: identity.clone(), path, metadata: metadata.clone() };
                list.entry(Folded::new(&item.path)).or_default().push(item);
            }
        }

        let selected = |list: &List, pattern: &Pattern| match pattern.literal() {
            Some(path) => vec![path.clone()],
            None if files.afford(0, list.len()) => {
                list.keys().filter(|path| pattern.matches(path)).cloned().collect()
            }
            None => Vec::new(),
        };
        for pattern in &removes {
            for path in selected(list, pattern) {
                list.remove(&path);
            }
        }
        for pattern in updates.iter().filter(|_| !metadata.is_empty()) {
            for path in selected(list, pattern) {
                for item in
                    list.get_mut(&path).into_iter().flatten().take_while(|_| files.afford(1, 0))
                {
                    let kept = item
                        .metadata
                        .iter()
                        .filter(|(key, _)| metadata.iter().all(|(new, _)| new != key));
                    item.metadata = kept.chain(metadata.iter()).cloned().collect();
                }
            }
        }
    }

    /// The parts of a list such as `a.cs;$(More);@(Others)`, still escaped.
    fn specs(&self, written: &str, file: &Path) -> Vec<String> {
        let files = self.evaluation.files;
        let expanded = self.evaluation.expander(file).expand(written);
        let mut specs = Vec::new();
        for spec in expanded.split(';').map(str::trim).filter(|spec| !spec.is_empty()) {
            if let Some(item_type) = item_reference(spec) {
                let items = self.of(&item_type).take_while(|_| files.afford(1, 0));
                specs.extend(items.map(|item| escape(&item.path.to_string_lossy())));
            } else if spec.contains(UNKNOWN) || spec.contains("@(") {
                files.job.warn(file, not_understood(written));
            } else if files.afford(1, 0) {
                specs.push(spec.to_owned());
            }
        }
        specs
    }

    fn metadata(&self, element: &Element, file: &Path) -> Metadata {
        let value_of = |name: &'static str| {
            let child = element.children.iter().rfind(|child| {
                child.name.eq_ignore_ascii_case(name)
                    && self.evaluation.applies(child, file) == Some(true)
            });
            let written = child.map_or(element.attribute(name), |child| &child.text);
            let value = known(&self.evaluation.expander(file).expand(written))?;
            (!value.is_empty()).then_some((name, value))
        };
        METADATA.into_iter().filter_map(value_of).collect()
    }
}

/// The lower-case item type of a plain `@(Type)`.
fn item_reference(spec: &str) -> Option<String> {
    let name = spec.trim().strip_prefix("@(")?.strip_suffix(')')?;
    (!name.contains(['>', ','])).then(|| name.trim().to_ascii_lowercase())
}

fn with_dependencies(evaluation: &Evaluation, wanted: &[&str]) -> HashSet<String> {
    let mut draws_on: HashMap<&str, Vec<String>> = HashMap::new();
    for element in evaluation.item_groups.iter().flat_map(|(_, group)| &group.children) {
        let specs = element.attributes.iter().flat_map(|(_, value)| value.split(';'));
        draws_on.entry(&element.name).or_default().extend(specs.filter_map(item_reference));
    }
    let mut needed = HashSet::new();
    let mut pending: Vec<String> = wanted.iter().map(|&name| name.to_owned()).collect();
    while let Some(item_type) = pending.pop() {
        pending.extend(draws_on.remove(&*item_type).unwrap_or_default());
        needed.insert(item_type);
    }
    needed
}
