//! The lists. A row's `data-` attributes are what the filter's choices compare.

use std::fmt::{self, Write};

use flotilla_proto::analyzer::v1::{DetailedUsage, Finding, Parameter, RuleSummary};

use super::{LOG_LEVELS, escaped};
use crate::{Report, counted, heading_of, name_of};

pub fn write(report: Report, out: &mut String) -> fmt::Result {
    let analysis = report.analysis;
    write_section("Findings", &analysis.findings, out, |it, out| write_finding(report, it, out))?;
    write_section("Rules", &analysis.rules, out, write_rule)?;
    write_section("Usages", &analysis.usages, out, |it, out| write_usage(report, it, out))?;
    write_section("What could not be read", &analysis.warnings, out, |warning, out| {
        writeln!(out, "<tr><td>{}", escaped(warning))
    })
}

fn write_section<T>(
    title: &str,
    rows: &[T],
    out: &mut String,
    write_row: impl Fn(&T, &mut String) -> fmt::Result,
) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    let count = rows.len();
    writeln!(out, "<details open><summary>{title} <output>{count}</output></summary><table>")?;
    rows.iter().try_for_each(|row| write_row(row, out))?;
    writeln!(out, "</table></details>")
}

fn write_finding(report: Report, finding: &Finding, out: &mut String) -> fmt::Result {
    let severity = name_of(finding.severity());
    let place = report.place(finding.location.as_ref());
    let [rule, project, message, source, place] =
        [&finding.rule, &finding.project, &finding.message, finding.source.trim_start(), &place]
            .map(escaped);
    write!(
        out,
        r##"<tr data-severity="{severity}" data-rule="{rule}" data-project="{project}">
<td><mark class="{severity}">{severity}</mark> <a href="#{rule}">{rule}</a>
<td>{message} <code>{source}</code> <small>{place}"##
    )?;
    if finding.related.is_some() {
        write!(out, " · compare {}", escaped(&report.place(finding.related.as_ref())))?;
    }
    writeln!(out, "</small>")
}

fn write_rule(rule: &RuleSummary, out: &mut String) -> fmt::Result {
    let [id, heading, reason, fix] =
        [&*rule.id, &heading_of(rule), &rule.reason, &rule.fix].map(escaped);
    writeln!(out, r#"<tr id="{id}" data-rule="{id}"><td>{heading} <td>{reason} <b>Fix:</b> {fix}"#)
}

fn write_usage(report: Report, usage: &DetailedUsage, out: &mut String) -> fmt::Result {
    let known = LOG_LEVELS.into_iter().find(|(level, _)| *level == usage.log_level());
    let level = known.map_or("", |(_, name)| name);
    let mut facts = vec![report.place(usage.location.as_ref())];
    facts.extend(usage.event_id.map(|id| format!("event {id}")));
    facts.extend((!usage.call_sites.is_empty()).then(|| counted(usage.call_sites.len(), "call")));
    facts.extend(usage.parameters.iter().map(describe));
    let template = usage.message_template.as_deref().unwrap_or("(no constant template)");
    let [project, method, template, facts] =
        [&*usage.project, &usage.method_name, template, &facts.join(" · ")].map(escaped);
    writeln!(
        out,
        r#"<tr data-level="{level}" data-project="{project}"><td>{level}
<td>{method} <code>{template}</code> <small>{facts}</small>"#
    )
}

/// `[PersonalData] user.Email: string as mail`
fn describe(parameter: &Parameter) -> String {
    let Parameter { name, r#type, tag_name, tag_provider, classifications, .. } = parameter;
    let mut text = String::from_iter(classifications.iter().map(|it| format!("[{it}] "))) + name;
    for (joint, detail) in
        [(": ", r#type.as_deref().unwrap_or("")), (" as ", tag_name), (" by ", tag_provider)]
    {
        if !detail.is_empty() {
            text.extend([joint, detail]);
        }
    }
    text
}
