use std::collections::{BTreeMap, HashMap};

use super::{Hit, Rule, Severity, counted, named_values};
use crate::logging::Subject;

pub const RULE: Rule = Rule {
    id: "FL006",
    name: "inconsistent-type",
    severity: Severity::Note,
    microsoft_ids: &[],
    reason: "A store that gives each field a type may reject the entry, and a query cannot compare \
             the values.",
    fix: "Pass the same type everywhere, or name different things differently.",
    scope: "Compares the values of one name across all analyzed projects, where the source shows \
            their types. Each is text, a number, a truth value, a GUID, a time, a duration or \
            something else, so `int` and `long` agree, and so do any two classes. The commonest \
            kind stands, and each use of another is reported.",
    bad: "logger.LogInformation(\"Placed {OrderId}\", orderId);\n\
          logger.LogInformation(\"Shipped {OrderId}\", orderId.ToString());",
    good: "logger.LogInformation(\"Placed {OrderId}\", orderId);\n\
           logger.LogInformation(\"Shipped {OrderId}\", orderId);",
    check,
};

/// On a tie, the last stands: text is what a value has been turned into.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Text,
    Other,
    Truth,
    Guid,
    Time,
    Duration,
    Number,
}

fn check<'s>(subjects: &'s [Subject<'s>]) -> Vec<Hit<'s>> {
    let mut names = HashMap::<&str, BTreeMap<Kind, Vec<(&Subject, &str)>>>::new();
    for (subject, parameter) in named_values(subjects) {
        if let Some((ty, kind)) = parameter.ty.as_deref().and_then(|ty| Some((ty, kind_of(ty)?))) {
            names.entry(parameter.key()).or_default().entry(kind).or_default().push((subject, ty));
        }
    }

    let mut hits = Vec::new();
    for (name, kinds) in &names {
        let Some((usual, uses)) = kinds.iter().max_by_key(|(_, uses)| uses.len()) else { continue };
        let (example, usual_type) = uses[0];
        let places = counted(uses.iter().filter(|(_, ty)| *ty == usual_type).count(), "place");
        for (subject, ty) in kinds.iter().filter(|(kind, _)| *kind != usual).flat_map(|it| it.1) {
            let message =
                format!("'{name:.100}' is {ty:.100} here, but {usual_type:.100} in {places}.");
            let hit = RULE.hit(subject, subject.message_offset, message);
            hits.push(Hit { related: Some(example), ..hit });
        }
    }
    hits
}

/// `None` for a type that may hold any kind.
fn kind_of(ty: &str) -> Option<Kind> {
    Some(match ty {
        "object" | "Object" | "Nullable" => return None,
        "string" | "String" | "char" | "Char" | "StringValues" => Kind::Text,
        "bool" | "Boolean" => Kind::Truth,
        "Guid" => Kind::Guid,
        "DateTime" | "DateTimeOffset" | "DateOnly" => Kind::Time,
        "TimeSpan" => Kind::Duration,
        "byte" | "sbyte" | "short" | "ushort" | "int" | "uint" | "long" | "ulong" | "nint"
        | "nuint" | "float" | "double" | "decimal" | "Int16" | "UInt16" | "Int32" | "UInt32"
        | "Int64" | "UInt64" | "Single" | "Double" | "Decimal" => Kind::Number,
        _ => Kind::Other,
    })
}
