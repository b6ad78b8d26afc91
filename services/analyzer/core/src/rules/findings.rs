//! Runs the rules, and turns the hits that nothing silences into findings.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::{Hit, RULES, Rule, Severity};
use crate::csharp::{Positions, Pragmas, line_around};
use crate::job::Job;
use crate::logging::Subject;
use crate::msbuild::Project;
use crate::{Location, LogLevel, limits};

/// One mistake in one place.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// What kind of mistake it is.
    pub rule: &'static Rule,
    /// At most the rule's.
    pub severity: Severity,
    /// What is wrong here.
    pub message: String,
    /// A position among the survey's projects. For a file that several compile, the first.
    pub project: usize,
    /// The argument at fault, else the method's name.
    pub location: Location,
    /// The line there, cut if it is very long.
    pub source: String,
    /// That of the usage.
    pub log_level: Option<LogLevel>,
    /// The usage that this one is at odds with.
    pub related: Option<Location>,
}

/// The most severe first, then by place.
pub(crate) fn check<'s>(
    subjects: &'s [Subject<'s>],
    projects: &[&Project],
    job: &Job,
) -> Vec<Finding> {
    let hits_of =
        |rule: &'static Rule| (rule.check)(subjects).into_iter().map(move |it| (rule, it));
    let mut hits: Vec<_> = RULES.into_iter().flat_map(hits_of).collect();
    let file_of = |hit: &Hit<'s>| (hit.subject.file.project.0, hit.subject.file.path);
    hits.sort_by_key(|(_, hit)| (file_of(hit), hit.offset));
    if let Some((_, first_omitted)) = hits.get(limits::FINDINGS) {
        let problem =
            format_args!("there are over {} findings; the rest are left out", limits::FINDINGS);
        job.warn(first_omitted.subject.file.path, problem);
        hits.truncate(limits::FINDINGS);
    }

    let by_file = hits.par_chunk_by(|(_, left), (_, right)| file_of(left) == file_of(right));
    let mut findings: Vec<_> = by_file.flat_map_iter(|it| in_one_file(it, projects, job)).collect();
    findings.sort_by(|left, right| order(left).cmp(&order(right)));
    findings.dedup_by(|left, right| order(left) == order(right));
    findings
}

fn order(finding: &Finding) -> impl Ord {
    let Location { file_path, line, column } = &finding.location;
    (
        Reverse(finding.severity),
        file_path.as_os_str(),
        line,
        column,
        finding.rule.id,
        &finding.message,
    )
}

fn in_one_file(hits: &[(&'static Rule, Hit)], projects: &[&Project], job: &Job) -> Vec<Finding> {
    let Subject { file, symbols, .. } = hits[0].1.subject;
    let (text, project) = (&file.syntax.text, file.project.0);
    let pragmas = Pragmas::scan(text, symbols);
    let is_silenced = |rule: &Rule, hit: &Hit| {
        rule.ids().any(|id| {
            projects[project].silenced.contains(id)
                || [hit.offset, hit.subject.offset].iter().any(|&at| pragmas.is_disabled(id, at))
        })
    };

    let mut positions = Positions::new(text);
    let locate = |&(rule, ref hit): &(&'static Rule, Hit)| Finding {
        rule,
        severity: hit.severity,
        message: hit.message.clone(),
        project,
        location: job.location(file.path, positions.advance_to(hit.offset)),
        source: line_around(text, hit.offset).to_owned(),
        log_level: hit.subject.usage.log_level,
        related: hit.related.map(|other| other.usage.location.clone()),
    };
    hits.iter().filter(|(rule, hit)| !is_silenced(rule, hit)).map(locate).collect()
}
