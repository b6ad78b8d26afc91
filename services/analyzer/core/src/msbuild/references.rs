//! The graph of project references.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::Project;
use crate::job::Job;
use crate::limits;

/// A project in a list of projects.
pub struct LinkedProject {
    pub project: Project,
    /// The positions in that list of all that it refers to, also indirectly.
    pub references: BTreeSet<usize>,
}

/// `first`, followed by every project that it refers to, each evaluated once.
pub fn with_references(first: Project, job: &Job) -> Vec<LinkedProject> {
    let mut graph = Graph { job, positions: HashMap::new(), projects: Vec::new() };
    if let Ok(real) = job.roots.real_path(&first.path) {
        graph.positions.insert(real, Some(0));
    }
    graph.projects.push(first);

    let mut direct: Vec<Vec<usize>> = Vec::new();
    while let Some(project) = graph.projects.get(direct.len()) {
        let paths = project.references.clone();
        direct.push(paths.iter().filter_map(|path| graph.add(path)).collect());
    }

    let link = |(position, project): (usize, Project)| {
        let mut references = reachable(position, &direct);
        if references.remove(&position) {
            job.warn(&project.path, "its project references lead back to itself");
        }
        LinkedProject { project, references }
    };
    graph.projects.into_iter().enumerate().map(link).collect()
}

struct Graph<'a> {
    job: &'a Job<'a>,
    /// By real path. `None` for a project that could not be evaluated.
    positions: HashMap<PathBuf, Option<usize>>,
    projects: Vec<Project>,
}

impl Graph<'_> {
    fn add(&mut self, path: &Path) -> Option<usize> {
        let real = self.job.roots.real_path(path).ok()?;
        if let Some(&known) = self.positions.get(&real) {
            return known;
        }
        let position = self.evaluate(path).map(|project| {
            self.projects.push(project);
            self.projects.len() - 1
        });
        self.positions.insert(real, position);
        position
    }

    fn evaluate(&self, path: &Path) -> Option<Project> {
        if self.job.is_cancelled() {
            return None;
        }
        if self.projects.len() == limits::PROJECTS {
            self.job.warn(path, format_args!("skipped: more than {} projects", limits::PROJECTS));
            return None;
        }
        Project::evaluate(path, self.job)
            .inspect_err(|error| self.job.warn(path, format_args!("skipped: {error}")))
            .ok()
    }
}

fn reachable(start: usize, direct: &[Vec<usize>]) -> BTreeSet<usize> {
    let mut seen = vec![false; direct.len()];
    let mut pending = vec![start];
    while let Some(from) = pending.pop() {
        for &to in &direct[from] {
            if !std::mem::replace(&mut seen[to], true) {
                pending.push(to);
            }
        }
    }
    (0..seen.len()).filter(|&position| seen[position]).collect()
}
