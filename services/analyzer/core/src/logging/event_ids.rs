//! `EventId` is a struct and so never a constant, but its number is usually fixed all the same.

use super::NAMESPACE;
use crate::binding::{Binder, Meaning, Site};
use crate::csharp::syntax::{Expr, Storage};

/// Ends a cycle of fields, which is legal C#.
const MAX_HOPS: usize = 64;

/// Follows casts, `new EventId(..)` and static read-only members until it reaches a constant.
pub fn value<'a>(binder: &mut Binder<'a>, mut site: Site<'a>) -> Option<i32> {
    for _ in 0..MAX_HOPS {
        if let Some(number) = binder.constant_integer(site) {
            return number.try_into().ok();
        }
        site = match site.expr() {
            Expr::Cast { value, .. } => site.at(*value),
            Expr::New { ty: Some(ty), .. }
                if !binder.written_type(site.at(*ty)).is(NAMESPACE, "EventId") =>
            {
                return None;
            }
            Expr::New { arguments, .. } => {
                let named =
                    arguments.iter().find(|argument| argument.name.as_deref() == Some("id"));
                site.at(named.or(arguments.first())?.value)
            }
            _ => initializer(binder, site)?,
        };
    }
    None
}

fn initializer<'a>(binder: &mut Binder<'a>, member: Site<'a>) -> Option<Site<'a>> {
    let Meaning::Variable(file, variable, _) = binder.meaning(member) else {
        return None;
    };
    let value = file.at(variable.value);
    let builds_something_else = matches!(value.expr(), Expr::New { ty: None, .. })
        && !binder.type_of(member).is(NAMESPACE, "EventId");
    (variable.storage == Storage::StaticReadOnly && !builds_something_else).then_some(value)
}
