//! The property functions that projects use to choose files, imports and symbols.
//!
//! Names arrive in lower case. `None` means that the function is not supported.

use std::cmp::Ordering;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use super::expand::Expander;
use super::files::{beside, portable};
use super::framework::{Framework, Version};
use crate::limits;
use crate::roots::{self, normalize};

pub fn call_static(
    expander: &Expander,
    class: &str,
    name: &str,
    arguments: &[String],
) -> Option<String> {
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match (class, name, &arguments[..]) {
        ("msbuild", ..) => call_intrinsic(expander, name, &arguments),
        ("system.io.path", ..) => call_on_path(expander.project, name, &arguments),
        ("system.string", "copy" | "new", [text]) => Some((*text).to_owned()),
        ("system.string", "concat", parts) => Some(parts.concat()),
        ("system.string", "isnullorempty", [text]) => Some(boolean(text.is_empty())),
        ("system.string", "isnullorwhitespace", [text]) => Some(boolean(text.trim().is_empty())),
        _ => None,
    }
}

fn call_intrinsic(expander: &Expander, name: &str, arguments: &[&str]) -> Option<String> {
    let file_above = |start: &Path, name: &str| {
        Some(expander.files.folder_above(start, name)?.join(portable(name)))
    };
    let shown =
        |path: Option<&Path>| path.map(|path| path.display().to_string()).unwrap_or_default();
    let compare = |left, right, test: fn(Ordering) -> bool| {
        Some(boolean(test(Version::parse(left)?.cmp(&Version::parse(right)?))))
    };
    Some(match (name, arguments) {
        ("getpathoffileabove", [name]) => {
            shown(file_above(expander.file.parent()?, name).as_deref())
        }
        ("getpathoffileabove", [name, start]) => {
            shown(file_above(&beside(expander.file, start), name).as_deref())
        }
        ("getdirectorynameoffileabove", [start, name]) => {
            shown(expander.files.folder_above(&beside(expander.file, start), name))
        }
        ("normalizepath", parts) => full_path(expander.project, &combine(parts)),
        ("normalizedirectory", parts) => {
            with_trailing_slash(&full_path(expander.project, &combine(parts)))
        }
        ("makerelative", [base, path]) => relative(&beside(expander.project, base), path),
        ("ensuretrailingslash", [path]) => with_trailing_slash(path),
        ("valueordefault", ["", value] | [value, _]) | ("escape" | "unescape", [value]) => {
            (*value).to_owned()
        }
        ("isosplatform", [os]) => {
            boolean(os.to_ascii_lowercase().replace("osx", "macos") == std::env::consts::OS)
        }
        ("isosunixlike", []) => boolean(cfg!(unix)),
        ("versionequals", [left, right]) => compare(left, right, Ordering::is_eq)?,
        ("versionnotequals", [left, right]) => compare(left, right, Ordering::is_ne)?,
        ("versionlessthan", [left, right]) => compare(left, right, Ordering::is_lt)?,
        ("versionlessthanorequals", [left, right]) => compare(left, right, Ordering::is_le)?,
        ("versiongreaterthan", [left, right]) => compare(left, right, Ordering::is_gt)?,
        ("versiongreaterthanorequals", [left, right]) => compare(left, right, Ordering::is_ge)?,
        ("gettargetframeworkidentifier", [name]) => {
            Framework::parse(name).map_or("", |framework| framework.identifier()).to_owned()
        }
        ("gettargetframeworkversion", [name, ..]) => Framework::parse(name)
            .map(|framework| framework.version)
            .unwrap_or_default()
            .to_string(),
        ("gettargetplatformidentifier", [name]) => Framework::platform(name).to_owned(),
        ("istargetframeworkcompatible", [target, candidate]) => {
            let pair = Framework::parse(target).zip(Framework::parse(candidate));
            let has_platform =
                ["", Framework::platform(target)].contains(&Framework::platform(candidate));
            boolean(
                has_platform && pair.is_some_and(|(target, candidate)| target.can_use(&candidate)),
            )
        }
        _ => return None,
    })
}

fn call_on_path(project: &Path, name: &str, arguments: &[&str]) -> Option<String> {
    Some(match (name, arguments) {
        ("combine", parts) => combine(parts),
        ("getfullpath", [path]) => full_path(project, path),
        ("getdirectoryname", [path]) => {
            path.rsplit_once(['/', '\\']).map_or("", |(dir, _)| dir).to_owned()
        }
        ("getfilename", [path]) => path.rsplit(['/', '\\']).next()?.to_owned(),
        ("getfilenamewithoutextension", [path]) => {
            portable(path).file_stem()?.display().to_string()
        }
        ("directoryseparatorchar", []) => MAIN_SEPARATOR.to_string(),
        _ => return None,
    })
}

pub fn call_on_string(text: &str, name: &str, arguments: &[String]) -> Option<String> {
    let number = |digits: &String| digits.parse::<usize>().ok();
    Some(match (name, arguments) {
        ("contains", [part]) => boolean(text.contains(part)),
        ("startswith", [part]) => boolean(text.starts_with(part)),
        ("endswith", [part]) => boolean(text.ends_with(part)),
        ("equals", [other]) => boolean(text == other),
        ("contains" | "startswith" | "endswith" | "equals", [part, comparison]) => {
            if !comparison.ends_with("IgnoreCase") {
                return call_on_string(text, name, &arguments[..1]);
            }
            call_on_string(&text.to_lowercase(), name, &[part.to_lowercase()])?
        }
        ("tolower" | "tolowerinvariant", []) => text.to_lowercase(),
        ("toupper" | "toupperinvariant", []) => text.to_uppercase(),
        ("trim", []) => text.trim().to_owned(),
        ("trim", [set]) => text.trim_matches(|c| set.contains(c)).to_owned(),
        ("trimstart", [set]) => text.trim_start_matches(|c| set.contains(c)).to_owned(),
        ("trimend", [set]) => text.trim_end_matches(|c| set.contains(c)).to_owned(),
        ("replace", [old, new]) => {
            let growth = text.matches(old).count().checked_mul(new.len())?;
            (growth <= limits::PROPERTY_BYTES).then(|| text.replace(old, new))?
        }
        ("substring", [start]) => text.get(number(start)?..)?.to_owned(),
        ("substring", [start, length]) => {
            text.get(number(start)?..)?.get(..number(length)?)?.to_owned()
        }
        ("indexof", [part]) => text.find(part).map_or("-1".to_owned(), |index| index.to_string()),
        ("length", []) => text.len().to_string(),
        _ => return None,
    })
}

fn boolean(value: bool) -> String {
    if value { "True" } else { "False" }.to_owned()
}

fn combine(parts: &[&str]) -> String {
    parts.iter().map(|part| portable(part)).collect::<PathBuf>().display().to_string()
}

fn full_path(project: &Path, path: &str) -> String {
    keeping_slash_of(path, &beside(project, path))
}

fn relative(base: &Path, written: &str) -> String {
    let path = normalize(&base.join(portable(written)));
    keeping_slash_of(written, &roots::relative(base, &path))
}

fn keeping_slash_of(written: &str, path: &Path) -> String {
    let text = path.display().to_string();
    if written.ends_with(['/', '\\']) { with_trailing_slash(&text) } else { text }
}

fn with_trailing_slash(path: &str) -> String {
    if path.is_empty() || path.ends_with(['/', '\\']) {
        return path.to_owned();
    }
    format!("{path}{MAIN_SEPARATOR}")
}
