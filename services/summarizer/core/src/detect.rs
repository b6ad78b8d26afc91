//! Tells the kinds of content apart.

use crate::build_log::{self, BuildLog};
use crate::diff::Diff;
use crate::query::Query;
use crate::records::{self, Json, Table};
use crate::{plain, prose, service_log};

/// A kind of content, each with its own idea of what matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// JSON or JSON Lines.
    Json,
    /// CSV, or columns as commands print them.
    Table,
    /// A unified diff.
    Diff,
    /// A running program's log.
    ServiceLog,
    /// The log of a build or of tests, or a stack trace.
    BuildLog,
    /// Sentences, with or without Markdown.
    Prose,
    /// Anything else.
    Text,
}

impl Kind {
    /// The name in results, such as `service_log`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Table => "table",
            Self::Diff => "diff",
            Self::ServiceLog => "service_log",
            Self::BuildLog => "build_log",
            Self::Prose => "prose",
            Self::Text => "text",
        }
    }
}

/// A text, read as its kind.
pub(crate) enum Content<'a> {
    Json(Json<'a>),
    Table(Table<'a>),
    Diff(Diff<'a>),
    ServiceLog(Vec<&'a str>),
    BuildLog(BuildLog<'a>),
    Prose(&'a str),
    Text(&'a str),
}

impl<'a> Content<'a> {
    /// Tries the strictest forms first.
    pub fn of(text: &'a str, query: &Query, depth: usize) -> Self {
        if let Some(json) = Json::parse(text, query, depth) {
            return Self::Json(json);
        }
        let lines: Vec<&str> = text.lines().collect();
        // A build may print a table of coverage, stamp its lines, or explain itself at length.
        let is_build = build_log::is_from_runner(&lines) || build_log::ends_in_verdict(&lines);
        if let Some(diff) = Diff::parse(&lines) {
            Self::Diff(diff)
        } else if let Some(table) = records::parse_table(text, &lines, is_build) {
            Self::Table(table)
        } else if service_log::is_timed(&lines) && !build_log::is_from_runner(&lines) {
            Self::ServiceLog(lines)
        } else if !is_build && prose::is_prose(&lines) && !build_log::ends_in_failure(&lines) {
            Self::Prose(text)
        } else if let Some(log) = BuildLog::parse(&lines) {
            Self::BuildLog(log)
        } else if service_log::is_repetitive(&lines) {
            Self::ServiceLog(lines)
        } else {
            Self::Text(text)
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Json(_) => Kind::Json,
            Self::Table(_) => Kind::Table,
            Self::Diff(_) => Kind::Diff,
            Self::ServiceLog(_) => Kind::ServiceLog,
            Self::BuildLog(_) => Kind::BuildLog,
            Self::Prose(_) => Kind::Prose,
            Self::Text(_) => Kind::Text,
        }
    }

    pub fn summarize(&self, query: &Query, budget: usize) -> String {
        match self {
            Self::Json(json) => json.summarize(query, budget),
            Self::Table(table) => records::summarize(table, query, budget),
            Self::Diff(diff) => diff.summarize(query, budget),
            Self::ServiceLog(lines) => service_log::summarize(lines, query, budget),
            Self::BuildLog(log) => log.summarize(query, budget),
            Self::Prose(text) => prose::summarize(text, query, budget),
            Self::Text(text) => plain::summarize(text, query, budget),
        }
    }
}
