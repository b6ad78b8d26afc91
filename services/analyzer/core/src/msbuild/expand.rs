//! Replaces `$(Property)` and property functions with their values.

use std::collections::HashMap;
use std::path::{MAIN_SEPARATOR, Path};

use super::files::Files;
use super::functions;
use crate::limits::{self, Budget};

/// Stands for a value that could not be computed. It spreads through properties like any text, so
/// the gap is reported only if it reaches something that matters. XML cannot hold this character.
pub const UNKNOWN: &str = "\0";

pub struct Expander<'a> {
    pub properties: &'a HashMap<String, String>,
    pub project: &'a Path,
    /// The file in which the text stands.
    pub file: &'a Path,
    pub files: &'a Files<'a>,
    pub budget: &'a Budget,
}

impl Expander<'_> {
    /// The result is still escaped.
    pub fn expand(&self, text: &str) -> String {
        self.expand_at(text, 0).unwrap_or_else(|| UNKNOWN.to_owned())
    }

    /// Whether a path starts with a folder that only an installed toolset or a restore would
    /// define, as in `$(VSToolsPath)\Web.targets`. Such files are expected to be absent.
    pub fn starts_in_toolset(&self, path: &str) -> bool {
        let Some((name, _)) = path.trim().strip_prefix("$(").and_then(|rest| rest.split_once(')'))
        else {
            return false;
        };
        let name = name.to_ascii_lowercase();
        let is_plain = name.chars().all(is_name_char);
        name == "vstoolspath" || (is_plain && self.property(&name).is_empty())
    }

    fn expand_at(&self, mut text: &str, depth: usize) -> Option<String> {
        if depth > limits::MSBUILD_DEPTH {
            return None;
        }
        let mut expanded = String::new();
        while let Some(dollar) = text.find("$(") {
            let (inner, rest) = split_parenthesized(&text[dollar + 1..])?;
            let value = self.value_of(inner.trim(), depth);
            expanded.push_str(&text[..dollar]);
            expanded.push_str(value.as_deref().unwrap_or(UNKNOWN));
            self.afford(expanded.len(), value.map_or(0, |value| value.len()))?;
            text = rest;
        }
        expanded.push_str(text);
        Some(expanded)
    }

    fn afford(&self, length: usize, added: usize) -> Option<()> {
        if length > limits::PROPERTY_BYTES || !self.budget.spend(added) {
            self.files
                .job
                .warn(self.project, "its properties expand to too much text; some are ignored");
            return None;
        }
        Some(())
    }

    /// Evaluates `Name`, `Name.Method(..)` or `[Class]::Function(..).Method(..)`.
    fn value_of(&self, expression: &str, depth: usize) -> Option<String> {
        if self.budget.is_spent() {
            return None;
        }
        let (mut value, mut rest) = match expression.strip_prefix('[') {
            Some(qualified) => {
                let (class, call) = qualified.split_once("]::")?;
                let (name, arguments, rest) = self.split_call(call, depth)?;
                (
                    functions::call_static(self, &class.to_ascii_lowercase(), &name, &arguments)?,
                    rest,
                )
            }
            None => {
                let (name, rest) = split_name(expression);
                let value = self.property(&name);
                if rest.is_empty() {
                    return Some(value);
                }
                (known(&value)?, rest)
            }
        };
        while !rest.is_empty() {
            let (name, arguments, after) = self.split_call(rest.strip_prefix('.')?, depth)?;
            value = functions::call_on_string(&value, &name, &arguments)?;
            self.afford(value.len(), value.len())?;
            rest = after;
        }
        Some(escape(&value))
    }

    /// Splits `Name(a, 'b')rest` into the lower-case name, the arguments' values and the rest.
    fn split_call<'t>(
        &self,
        text: &'t str,
        depth: usize,
    ) -> Option<(String, Vec<String>, &'t str)> {
        let (name, rest) = split_name(text);
        if !rest.starts_with('(') {
            return Some((name, Vec::new(), rest));
        }
        let (mut list, rest) = split_parenthesized(rest)?;
        let mut arguments = Vec::new();
        while !list.trim().is_empty() {
            let end = find_unnested(list, b',').unwrap_or(list.len());
            arguments.push(known(&self.expand_at(unquote(list[..end].trim()), depth + 1)?)?);
            list = list.get(end + 1..).unwrap_or_default();
        }
        Some((name, arguments, rest.trim_start()))
    }

    fn property(&self, name: &str) -> String {
        match self.reserved_property(name) {
            Some(value) => escape(&value),
            None => self.properties.get(name).cloned().unwrap_or_default(),
        }
    }

    fn reserved_property(&self, name: &str) -> Option<String> {
        let (project, file) = (self.project, self.file);
        Some(match name {
            "msbuildprojectfullpath" => project.display().to_string(),
            "msbuildprojectdirectory" => project.parent()?.display().to_string(),
            "msbuildprojectfile" => project.file_name()?.display().to_string(),
            "msbuildprojectname" => project.file_stem()?.display().to_string(),
            "msbuildprojectextension" => format!(".{}", project.extension()?.display()),
            "msbuildthisfilefullpath" => file.display().to_string(),
            "msbuildthisfiledirectory" => format!("{}{MAIN_SEPARATOR}", file.parent()?.display()),
            "msbuildthisfile" => file.file_name()?.display().to_string(),
            "msbuildthisfilename" => file.file_stem()?.display().to_string(),
            "msbuildruntimetype" => "Core".to_owned(),
            "os" => if cfg!(windows) { "Windows_NT" } else { "Unix" }.to_owned(),
            _ => return None,
        })
    }
}

/// The unescaped value, unless part of it could not be computed.
pub fn known(expanded: &str) -> Option<String> {
    (!expanded.contains(UNKNOWN)).then(|| unescape(expanded))
}

/// Keeps a folder named `a;b` from being read as a list.
pub fn escape(text: &str) -> String {
    text.replace('%', "%25").replace(';', "%3B")
}

pub fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        plain.push(code.map_or('%', char::from));
        plain.push_str(if code.is_some() { &piece[2..] } else { piece });
    }
    plain
}

/// Splits `(inner)rest`.
pub fn split_parenthesized(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('(')?;
    let close = find_unnested(text, b')')?;
    Some((&text[..close], &text[close + 1..]))
}

/// Finds a byte that is in no quotes and no parentheses. Within quotes, only `$(` nests.
fn find_unnested(text: &str, wanted: u8) -> Option<usize> {
    let mut closers = Vec::new();
    let mut previous = 0;
    for (index, byte) in text.bytes().enumerate() {
        let is_quoted = closers.last().is_some_and(|&closer| closer != b')');
        match byte {
            _ if closers.is_empty() && byte == wanted => return Some(index),
            _ if closers.last() == Some(&byte) => _ = closers.pop(),
            b'(' if !is_quoted || previous == b'$' => closers.push(b')'),
            b'\'' | b'"' | b'`' if !is_quoted => closers.push(byte),
            _ => {}
        }
        previous = byte;
    }
    None
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn split_name(text: &str) -> (String, &str) {
    let (name, rest) = text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()));
    (name.to_ascii_lowercase(), rest.trim_start())
}

fn unquote(argument: &str) -> &str {
    let inside = |quote| argument.strip_prefix(quote)?.strip_suffix(quote);
    ['\'', '"', '`'].into_iter().find_map(inside).unwrap_or(argument)
}
