//! Knows `Microsoft.Extensions.Logging`: which code uses it, and what each use says.

mod attributes;
mod calls;
mod event_ids;
mod overloads;
mod receivers;
mod template;

use crate::binding::{Binder, Site};
use crate::csharp::Positions;
use crate::csharp::syntax::Name;
use crate::job::Job;
use crate::workspace::{File, Workspace};
use crate::{Location, LogLevel, MethodType, Usage};

const NAMESPACE: &str = "Microsoft.Extensions.Logging";

/// Whether a word, with the token after it, makes a file worth parsing.
pub fn is_telltale(word: &str, next: &str) -> bool {
    matches!(word, "LoggerMessage" | "LoggerMessageAttribute")
        || (matches!(next, "(" | "<") && calls::Verb::named(word).is_some())
}

/// A use of the library, with its arguments still as expressions.
struct Use<'a> {
    method_type: MethodType,
    name: &'a Name,
    arguments: Arguments<'a>,
}

/// The arguments of a use, by their role.
#[derive(Default)]
struct Arguments<'a> {
    level: Option<Site<'a>>,
    event_id: Option<Site<'a>>,
    message: Option<Site<'a>>,
}

/// In source order.
pub fn usages_in<'a>(workspace: &'a Workspace<'a>, file: File<'a>) -> Vec<Usage> {
    let job = workspace.job;
    let mut binder = Binder::new(workspace, file);
    let calls = file.syntax.calls().filter_map(|call| Some((calls::Verb::of(file, call)?, call)));
    let calls = calls.take_while(|_| !job.is_cancelled());
    let mut uses: Vec<_> =
        calls.filter_map(|(verb, call)| calls::recognize(&mut binder, file, verb, call)).collect();
    let declarations = file.syntax.partial_methods.iter();
    uses.extend(declarations.filter_map(|method| attributes::recognize(&mut binder, file, method)));
    uses.sort_by_key(|found| found.name.offset);

    let mut positions = Positions::new(&file.syntax.text);
    let describe = |found: &Use<'a>| {
        let (line, column) = positions.advance_to(found.name.offset);
        found.describe(Location { file_path: file.path.to_owned(), line, column }, &mut binder, job)
    };
    uses.iter().take_while(|_| !job.is_cancelled()).map(describe).collect()
}

impl<'a> Use<'a> {
    fn describe(&self, location: Location, binder: &mut Binder<'a>, job: &Job) -> Usage {
        let Arguments { level, event_id, message } = self.arguments;
        let log_level = match (self.method_type, calls::Verb::named(&self.name.text)) {
            (MethodType::LoggerExtensions, Some(calls::Verb::LogAt(level))) => Some(level),
            _ => level
                .and_then(|level| binder.constant_integer(level))
                .and_then(LogLevel::from_number),
        };
        let template = message.and_then(|message| binder.constant_text(message));
        let template = template.filter(|template| is_reportable(template, &location, job));
        Usage {
            method_type: self.method_type,
            method_name: self.name.text.clone(),
            message_parameters: template
                .as_deref()
                .and_then(template::placeholders)
                .unwrap_or_default(),
            message_template: template.as_deref().map(str::to_owned),
            location,
            event_id: event_id.and_then(|event_id| event_ids::value(binder, event_id)),
            log_level,
        }
    }
}

fn is_reportable(template: &str, location: &Location, job: &Job) -> bool {
    if template.contains(char::REPLACEMENT_CHARACTER) {
        job.warn(
            &location.file_path,
            "a message has characters that could not be decoded; save the file as UTF-8",
        );
    }
    // One long constant used many times could make a result far larger than its source.
    let bytes = template.len() + template.matches('{').count() * 2 * size_of::<String>();
    let is_affordable = job.folded_bytes.spend(bytes);
    if !is_affordable {
        job.warn(
            &location.file_path,
            "the project's messages add up to too much text; some count as unknown",
        );
    }
    is_affordable
}
