//! The keys of a state: a dictionary, a list of pairs, one pair, or an anonymous object.

use super::Passed;
use crate::binding::{Binder, Meaning, Site};
use crate::csharp::syntax::{Argument, Expr};
use crate::limits;

/// How many variables and casts are followed back to where the state is made.
const MAX_HOPS: usize = 8;

/// The key under which a hand-made state carries its template.
const TEMPLATE_KEY: &str = "{OriginalFormat}";

/// The constant keys that the state is made with, and their values. Later additions are not seen.
pub fn entries<'a>(binder: &mut Binder<'a>, state: Site<'a>) -> Vec<(String, Passed<'a>)> {
    let made = creation(binder, state);
    if let Some(only) = pair(binder, made).filter(|_| is_pair(binder, made)) {
        return vec![only];
    }
    let listed = match made.expr() {
        Expr::New { initializer, .. } => made.at(*initializer).expr(),
        other => other,
    };
    let entry = |item: &'a Argument| match listed {
        Expr::Anonymous(_) => {
            let implied = || Some(&made.at(item.value).expr().name()?.text);
            Some((item.name.as_ref().or_else(implied)?.clone(), Passed::new(made.file, item)))
        }
        _ => pair(binder, made.at(item.value)),
    };
    match listed {
        Expr::Anonymous(items) | Expr::Elements(items) => {
            items.iter().take(limits::PROPERTIES).filter_map(entry).collect()
        }
        _ => Vec::new(),
    }
}

fn creation<'a>(binder: &mut Binder<'a>, mut site: Site<'a>) -> Site<'a> {
    for _ in 0..MAX_HOPS {
        site = match (site.expr(), binder.meaning(site)) {
            (_, Meaning::Variable(file, variable, _)) => file.at(variable.value),
            (Expr::Cast { value, .. }, _) => site.at(*value),
            _ => break,
        };
    }
    site
}

/// `new KeyValuePair<K, V>(..)` or `KeyValuePair.Create(..)`.
fn is_pair<'a>(binder: &mut Binder<'a>, site: Site<'a>) -> bool {
    match site.expr() {
        Expr::Call(call) => match site.at(call.callee).expr() {
            Expr::Member(class, _) => {
                site.at(*class).expr().name().is_some_and(|name| name.text == "KeyValuePair")
            }
            _ => false,
        },
        _ => binder.type_of(site).is("System.Collections.Generic", "KeyValuePair"),
    }
}

/// An item of a collection: `{ key, value }`, `[key] = value`, `new(key, value)` or a pair.
fn pair<'a>(binder: &mut Binder<'a>, site: Site<'a>) -> Option<(String, Passed<'a>)> {
    let parts = match site.expr() {
        Expr::Elements(parts) | Expr::New { ty: None, arguments: parts, .. } => parts,
        Expr::New { arguments, .. } if is_pair(binder, site) => arguments,
        Expr::Call(call) if is_pair(binder, site) => &call.arguments,
        _ => return None,
    };
    let [key, value] = &parts[..] else { return None };
    let key = binder.constant_text(site.at(key.value)).filter(|key| **key != *TEMPLATE_KEY)?;
    Some((key.to_string(), Passed::new(site.file, value)))
}
