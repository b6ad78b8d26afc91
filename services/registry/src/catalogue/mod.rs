//! An immutable view of every tool. When anything changes, another is made.

mod names;
mod tool;
mod validation;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flotilla_runtime::{Caller, status};
use tokio::sync::watch;
use tonic::{Code, Status};

pub(crate) use self::tool::{Tool, Tools};
use crate::config::Kind;
use crate::link::Link;
use crate::store::Verdicts;

/// Counts the changes that make a catalogue stale.
#[derive(Default)]
pub(crate) struct Generation {
    number: AtomicU64,
    signal: watch::Sender<()>,
}

impl Generation {
    pub fn current(&self) -> u64 {
        self.number.load(Ordering::Acquire)
    }

    pub fn advance(&self) {
        self.number.fetch_add(1, Ordering::AcqRel);
        self.signal.send_replace(());
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.signal.subscribe()
    }
}

pub(crate) struct Entry {
    pub tool: Arc<Tool>,
    pub link: Arc<Link>,
    pub is_active: bool,
    /// Its upstream is pinned, and this definition has not been approved.
    pub is_withheld: bool,
    /// The database has not been read yet, so the two above are guesses.
    pub is_provisional: bool,
    /// Its name in `tools/list`, if its upstream is exposed.
    pub exposed_as: Option<String>,
}

impl Entry {
    /// A withheld definition must reach no model, so it is neither shown nor run.
    pub fn refuse_if_withheld(&self) -> Result<(), Status> {
        if !self.is_withheld {
            return Ok(());
        }
        let name = &self.tool.name;
        let message =
            format!("Tool '{name}' has changed, and is withheld until an operator approves it.");
        Err(status::failure(Code::FailedPrecondition, "TOOL_WITHHELD", message))
    }
}

#[derive(Default)]
pub(crate) struct Catalogue {
    pub generation: u64,
    /// In the order of their names.
    pub entries: Vec<Entry>,
    /// By name, alias and exposed name.
    positions: HashMap<String, usize>,
}

impl Catalogue {
    /// `links` are in the order of their seniority, the fleet first.
    pub fn new(generation: u64, links: &[Arc<Link>], verdicts: &Verdicts) -> Self {
        let mut entries = Vec::new();
        let mut taken = HashSet::new();
        for link in links {
            let Some(tools) = link.state().tools else { continue };
            let own_names = tools.usable.iter().map(|tool| &*tool.definition.name);
            if link.kind() == Kind::Fleet {
                taken.extend(own_names.clone().map(str::to_owned));
            }
            let mut exposed_names = match link.settings.expose {
                true => names::assign(
                    &link.name,
                    link.settings.prefix.as_deref(),
                    own_names,
                    &mut taken,
                ),
                false => Vec::new(),
            }
            .into_iter();
            let pins = verdicts.approved.as_ref().and_then(|all| all.get(&link.name));
            let is_approved = |tool: &Tool| pins.is_some_and(|it| it.contains(&tool.pin().digest));
            entries.extend(tools.usable.iter().map(|tool| Entry {
                tool: Arc::clone(tool),
                link: Arc::clone(link),
                is_active: !verdicts.inactive.contains(&tool.name),
                is_provisional: verdicts.approved.is_none(),
                is_withheld: link.settings.pin && !is_approved(tool),
                exposed_as: exposed_names.next(),
            }));
        }
        entries.sort_by(|a, b| a.tool.name.cmp(&b.tool.name));

        let mut positions = HashMap::with_capacity(entries.len());
        for (position, entry) in entries.iter().enumerate() {
            positions.insert(entry.tool.name.clone(), position);
            for other_name in entry.tool.alias.iter().chain(&entry.exposed_as) {
                positions.entry(other_name.clone()).or_insert(position);
            }
        }
        Self { generation, entries, positions }
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.positions.get(name).map(|&position| &self.entries[position])
    }

    /// The active tools of `category`, or of all if that is empty.
    pub fn active<'a>(&'a self, category: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |entry| {
            entry.is_active && !entry.is_withheld && entry.tool.is_in(category)
        })
    }

    /// The definitions for `tools/list` as a JSON array, and each one's name in the catalogue.
    pub fn exposed(&self, caller: &Caller) -> (String, Vec<String>) {
        let exposed = self.active("").filter_map(|entry| {
            let name = entry.exposed_as.clone().filter(|_| caller.may_use(&entry.tool.name))?;
            let mut definition = entry.tool.definition.clone();
            definition.name = name.into();
            // Clients refuse a reply that breaks its schema, and APIs often break theirs.
            definition.output_schema.take_if(|_| entry.link.kind() == Kind::OpenApi);
            Some((definition, entry.tool.name.clone()))
        });
        let (definitions, names): (Vec<_>, _) = exposed.unzip();
        (serde_json::to_string(&definitions).expect("it was parsed from JSON"), names)
    }
}
