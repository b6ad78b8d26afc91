use std::collections::HashMap;

use super::{Hit, Rule, Severity};
use crate::logging::Subject;

pub const RULE: Rule = Rule {
    id: "FL004",
    name: "duplicate-event-id",
    severity: Severity::Warning,
    microsoft_ids: &["SYSLIB1006"],
    reason: "An alert or a query on the id also matches another event.",
    fix: "Give each message an id of its own.",
    scope: "Reports a message whose id an earlier, different message of the same project has. In \
            one file that is a warning. Across files it is a note, since the loggers' categories \
            may tell the two apart. The ids 0 and -1 mean that there is none.",
    bad: "logger.LogInformation(1001, \"Order placed\");\n\
          logger.LogInformation(1001, \"Order shipped\");",
    good: "logger.LogInformation(1001, \"Order placed\");\n\
           logger.LogInformation(1002, \"Order shipped\");",
    check,
};

fn check<'s>(subjects: &'s [Subject<'s>]) -> Vec<Hit<'s>> {
    let (mut first_in_project, mut first_in_file) = (HashMap::new(), HashMap::new());
    let reuse = |subject: &'s Subject<'s>| {
        let (file, template) = (subject.file, subject.usage.message_template.as_ref()?);
        let id = subject.usage.event_id.filter(|id| !matches!(id, 0 | -1))?;
        let firsts = [
            (*first_in_file.entry((file.project, file.path, id)).or_insert(subject), RULE.severity),
            (*first_in_project.entry((file.project, id)).or_insert(subject), Severity::Note),
        ];
        let (first, other, severity) = firsts.into_iter().find_map(|(first, severity)| {
            let other = first.usage.message_template.as_ref().filter(|it| *it != template)?;
            Some((first, other, severity))
        })?;
        let cut = if other.chars().count() > 60 { "…" } else { "" };
        let message = format!("Event id {id} is also that of \"{other:.60}{cut}\".");
        let hit = RULE.hit(subject, subject.event_id_offset, message);
        Some(Hit { severity, related: Some(first), ..hit })
    };
    subjects.iter().filter_map(reuse).collect()
}
