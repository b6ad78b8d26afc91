//! The usages of one project, and their totals.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::job::Job;
use crate::msbuild::{self, Project};
use crate::pipeline::{self, Scanned};
use crate::workspace::Depth;
use crate::{Error, LogLevel, MethodType, Observer, Roots, Usage, logging};

/// The usages of one project.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// Ordered by path, line and column.
    pub usages: Vec<Usage>,
    /// What could not be read or resolved. Empty for an ordinary project.
    pub warnings: Vec<String>,
}

/// Totals over the usages of an [`Analysis`].
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The number of usages.
    pub total_usages: usize,
    /// The number of files that have a usage.
    pub file_count: usize,
    /// Usages by method type, without zeros.
    pub method_type_counts: BTreeMap<MethodType, usize>,
    /// Usages by level, without zeros and without usages of unknown level.
    pub log_level_counts: BTreeMap<LogLevel, usize>,
    /// A tie goes to the lower level.
    pub most_common_log_level: Option<LogLevel>,
    /// The number of different event ids.
    pub unique_event_ids: usize,
    /// Unrounded, and 0 with no usages.
    pub average_parameters_per_usage: f64,
}

/// Lists the logging usages in a project's own source files.
///
/// Blocks until it is done. The work runs on threads of its own, so it needs little of the
/// caller's stack, and a small analysis never queues behind a large one.
///
/// # Panics
///
/// If the operating system refuses to start a thread.
pub fn analyze_project(
    csproj: &Path,
    roots: &Roots,
    observer: &dyn Observer,
) -> Result<Analysis, Error> {
    if csproj.is_absolute() && !msbuild::is_csproj(csproj) {
        return Err(Error::NotCsproj(csproj.to_owned()));
    }
    let job = Job::new(roots, observer);
    let usages = pipeline::run(csproj, |csproj| {
        let project = Project::evaluate(csproj, &job).map_err(|error| error.for_project(csproj))?;
        let scanned = Scanned::new(vec![project], Depth::Usages, &job)?;
        let by_file = scanned.examine(logging::usages_in)?;
        scanned.finish()?;
        Ok(by_file.into_iter().flatten().collect())
    })?;
    Ok(Analysis { usages, warnings: job.warnings() })
}

impl Analysis {
    /// Counts the usages.
    pub fn summary(&self) -> Summary {
        Summary::of(self.usages.iter())
    }
}

impl Summary {
    /// Counts any usages.
    pub fn of<'a>(usages: impl Iterator<Item = &'a Usage> + Clone) -> Self {
        let usages = || usages.clone();
        let total_usages = usages().count();
        let files: HashSet<_> = usages().map(|usage| &usage.location.file_path).collect();
        let event_ids: HashSet<_> = usages().filter_map(|usage| usage.event_id).collect();
        let parameters: usize = usages().map(|usage| usage.message_parameters.len()).sum();
        let log_level_counts = tally(usages().filter_map(|usage| usage.log_level));
        let most_common_log_level = log_level_counts
            .iter()
            .max_by_key(|&(&level, &count)| (count, Reverse(level)))
            .map(|(&level, _)| level);

        Self {
            total_usages,
            file_count: files.len(),
            method_type_counts: tally(usages().map(|usage| usage.method_type)),
            log_level_counts,
            most_common_log_level,
            unique_event_ids: event_ids.len(),
            average_parameters_per_usage: parameters as f64 / total_usages.max(1) as f64,
        }
    }
}

fn tally<T: Ord>(values: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts
}
