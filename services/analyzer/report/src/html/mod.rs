//! One page with charts, a filter, the findings and the usages.
//!
//! The page is complete as it is written: its script only hides rows, and is given no data.

mod charts;
mod tables;

use std::fmt::{self, Write};

use flotilla_proto::analyzer::v1::LogLevel;

use crate::{Report, SEVERITIES, name_of, one_line};

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("filter.js");

const LOG_LEVELS: [(LogLevel, &str); 8] = [
    (LogLevel::Critical, "Critical"),
    (LogLevel::Error, "Error"),
    (LogLevel::Warning, "Warning"),
    (LogLevel::Information, "Information"),
    (LogLevel::Debug, "Debug"),
    (LogLevel::Trace, "Trace"),
    (LogLevel::None, "None"),
    (LogLevel::Unspecified, "No fixed level"),
];

pub fn write(report: Report, out: &mut String) -> fmt::Result {
    let (title, verdict) = (escaped(report.title), report.verdict());
    writeln!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Logging in {title}</title>
<style>{STYLE}</style>
<h1>Logging in {title}</h1>
<p>{verdict}</p>"#
    )?;
    charts::write(report, out)?;
    write_filter(report, out)?;
    tables::write(report, out)?;
    writeln!(out, "<script>{SCRIPT}</script>\n</html>")
}

fn write_filter(report: Report, out: &mut String) -> fmt::Result {
    let analysis = report.analysis;
    let active = analysis.projects.iter().filter(|project| project.usages > 0);
    let mut projects = Vec::from_iter(active.map(|project| &*project.name));
    projects.sort_unstable();
    let choices = [
        ("severity", SEVERITIES.map(name_of).to_vec()),
        ("rule", analysis.rules.iter().map(|rule| &*rule.id).collect()),
        ("level", LOG_LEVELS.map(|(_, name)| name).to_vec()),
        ("project", projects),
    ];
    write!(
        out,
        r#"<search><input type="search" aria-label="Filter" placeholder="Filter by any text">"#
    )?;
    for (name, options) in choices {
        write!(out, r#"<select name="{name}" aria-label="{name}"><option value="">Any {name}"#)?;
        for option in options.into_iter().map(escaped) {
            write!(out, r#"<option value="{option}">{option}"#)?;
        }
        write!(out, "</select>")?;
    }
    writeln!(out, "</search>")
}

/// Safe between tags and in a quoted attribute.
fn escaped(text: &str) -> String {
    let text = one_line(text).to_string();
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
