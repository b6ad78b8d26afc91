//! What a method is called on.

use super::NAMESPACE;
use crate::binding::{Binder, Meaning, Site, Ty};
use crate::csharp::syntax::Expr;

/// How many variables and accesses are followed back in search of a telling name.
const MAX_HOPS: usize = 8;

pub enum Receiver {
    /// An `ILogger`, or something that implements it.
    Logger,
    /// The class `LoggerExtensions`, whose methods then take the logger as their first argument.
    ExtensionsClass,
    /// Of a type that no source shows, such as a property inherited from a package's class, but
    /// named like a logger. One *declared* with a package's type is someone else's logger.
    Presumed,
    Other,
}

pub fn classify<'a>(binder: &mut Binder<'a>, receiver: Site<'a>) -> Receiver {
    match binder.type_of(receiver) {
        Ty::Unknown if is_named_like_logger(binder, receiver) => Receiver::Presumed,
        ty if ty.is(NAMESPACE, "LoggerExtensions") => Receiver::ExtensionsClass,
        ty if binder.inherits(&ty, NAMESPACE, "ILogger") => Receiver::Logger,
        _ => Receiver::Other,
    }
}

fn is_named_like_logger<'a>(binder: &mut Binder<'a>, mut site: Site<'a>) -> bool {
    for _ in 0..MAX_HOPS {
        if site.expr().name().is_some_and(|name| is_logger_name(&name.text)) {
            return true;
        }
        site = match (site.expr(), binder.meaning(site)) {
            (_, Meaning::Variable(file, variable, _)) => file.at(variable.value),
            (Expr::Call(call), _) => site.at(call.callee),
            (Expr::Member(_, name), _) if !name.type_arguments.is_empty() => {
                site.at(name.type_arguments[0])
            }
            (Expr::Member(inner, name), _) if name.text == "Value" => site.at(*inner),
            (
                Expr::Binary(inner, ..)
                | Expr::Indexed(inner)
                | Expr::Awaited(inner)
                | Expr::ElementOf(inner),
                _,
            ) => site.at(*inner),
            _ => return false,
        };
    }
    false
}

fn is_logger_name(name: &str) -> bool {
    name.to_ascii_lowercase().contains("logger")
        || name.ends_with("Log")
        || name.rsplit('_').next() == Some("log")
}
