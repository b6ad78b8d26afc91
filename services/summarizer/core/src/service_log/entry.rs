//! Tells a log line's message from the time, host, level and logger before it.

use std::sync::LazyLock;

use regex::Regex;

use crate::clean::pattern;
use crate::template::is_calendar_word;

/// No header is longer.
const HEADER_BYTES: usize = 250;
const HEADER_WORDS: usize = 12;

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)(\d{4}[-/]?\d\d[-/]?\d\d[ T_-]|\d\d/\w+/\d+[ :]|[A-Z][a-z]{2} +\d+ |\d\d[-.]?\d\d )?",
        r"\b\d\d?:\d\d?:\d\d?|\d{4}-\d\d-\d\d[T-]\d\d[:.]\d\d[:.]\d\d|\b1\d{9}\b|^\d{6} \d{6}\b",
        r"|^\[ *\d+\.\d{6}\]",
    ))
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    #[default]
    Routine,
    Warning,
    Error,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub line: &'a str,
    /// As the log spells it; empty if it has none.
    pub level: &'a str,
    pub severity: Severity,
    pub message: &'a str,
}

/// The time near the start of `line`.
pub fn time_of(line: &str) -> Option<&str> {
    TIME.find(&line[..line.floor_char_boundary(90)]).map(|found| found.as_str())
}

impl<'a> Entry<'a> {
    pub fn parse(line: &'a str) -> Self {
        let header = &line[..line.floor_char_boundary(HEADER_BYTES)];
        let mut after_stamp = 0;
        let mut plain_words = 0;
        for (number, (at, word)) in words(header).take(HEADER_WORDS).enumerate() {
            let end = at + word.len();
            let follows_stamp = number > 0 && plain_words == 0;
            if let Some((level, severity)) = level_in(word, follows_stamp || number == 0) {
                let message = after_logger(&line[end..]);
                return Self { line, level, severity, message };
            }
            if plain_words == 0 && (is_stamp(word) || number == 0 && word.len() < 12) {
                after_stamp = if is_stamp(word) { end } else { 0 };
            } else if word.ends_with(':') {
                // In syslog, the host stands between the time and the program.
                after_stamp = if plain_words == 1 && after_stamp > 0 { at } else { after_stamp };
                break;
            } else if !is_stamp(word) {
                plain_words += 1;
            }
            if plain_words > 3 {
                break;
            }
        }
        let message = line[after_stamp..].trim_start_matches([' ', '\t', '|']);
        let has_header = !message.is_empty() && time_of(&line[..after_stamp]).is_some();
        let message = if has_header { message } else { line };
        Self { line, level: "", severity: Severity::Routine, message }
    }
}

fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = text.split([' ', '\t', '|']).scan(0, |next, word| {
        let at = std::mem::replace(next, *next + word.len() + 1);
        Some((at, word))
    });
    pieces.filter(|(_, word)| !word.is_empty())
}

/// A part of a date, a number, a machine's name, or mere punctuation.
fn is_stamp(word: &str) -> bool {
    let has_letter = word.contains(char::is_alphabetic);
    let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
    let is_call = word.starts_with('"') || word.contains('(') || word.ends_with(':');
    !has_letter || (has_digit && !is_call) || is_calendar_word(word.trim_matches(['[', ',']))
}

/// Among words, only a level that shouts or stands in brackets is one.
fn level_in(word: &str, may_be_quiet: bool) -> Option<(&str, Severity)> {
    let level = word.strip_prefix("level=").unwrap_or(word);
    let level = level.trim_matches(['[', ']', '<', '>', ':', ',', '"']);
    // `[core:error]`
    let level = if word.starts_with('[') { level.rsplit(':').next()? } else { level };
    let stands_out = !level.bytes().any(|byte| byte.is_ascii_lowercase())
        || word.starts_with(['[', '<'])
        || word.starts_with("level=");
    let mut capitals = [0; 8];
    let capitals = capitals.get_mut(..level.len()).filter(|_| stands_out || may_be_quiet)?;
    capitals.copy_from_slice(level.as_bytes());
    capitals.make_ascii_uppercase();
    let severity = match &*capitals {
        [_] if !(stands_out && may_be_quiet) => return None,
        b"ERROR" | b"ERR" | b"FATAL" | b"SEVERE" | b"CRITICAL" | b"CRIT" | b"ALERT" | b"EMERG"
        | b"PANIC" | b"FAILURE" | b"E" | b"F" => Severity::Error,
        b"WARN" | b"WARNING" | b"WRN" | b"W" => Severity::Warning,
        b"INFO" | b"INF" | b"NOTICE" | b"DEBUG" | b"DBG" | b"TRACE" | b"I" | b"D" | b"V" => {
            Severity::Routine
        }
        _ => return None,
    };
    Some((level, severity))
}

/// Skips the threads, request ids and dotted names of classes that follow a level.
fn after_logger(text: &str) -> &str {
    let whole = text.trim_start_matches([' ', '\t', '|']);
    let mut rest = whole;
    for _ in 0..HEADER_WORDS {
        let word = rest.split(' ').next().unwrap_or_default();
        let is_class = word.starts_with(|c: char| c.is_ascii_lowercase())
            && (word.matches('.').count() >= 2 || word.contains('.') && word.ends_with(':'))
            && !word.contains(['(', '/', '='])
            && !word.contains("..")
            && !word.contains("Exception")
            && !word.contains("Error");
        let is_pid = word.parse::<u32>().is_ok() && rest[word.len()..].starts_with(" ---");
        let skipped = match bracketed(rest) {
            Some(length) => length,
            None if is_class || is_pid || matches!(word, "-" | "---" | ":" | "]") => word.len(),
            None => break,
        };
        rest = rest[skipped..].trim_start();
    }
    if rest.is_empty() { whole } else { rest }
}

/// The length of the `[…]` that `text` starts with.
fn bracketed(text: &str) -> Option<usize> {
    let mut depth = 0;
    let last = text.strip_prefix('[')?.bytes().take(HEADER_BYTES).position(|byte| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        depth < 0
    });
    last.map(|last| last + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_level_and_the_message() {
        for (line, level, message) in [
            ("2031-01-02 03:04:05,678 WARN [pool-1 x] a.b.Oven: too hot", "WARN", "too hot"),
            ("Mar  3 10:00:01 bakery cron[12]: job done", "", "cron[12]: job done"),
            ("[Mon Mar 03 10:00:01 2031] [core:error] [pid 4] no dough", "error", "no dough"),
            ("03-17 16:13:38.811  1702  2395 E Oven: cold", "E", "Oven: cold"),
            ("time=2031-01-02T03:04:05Z level=info msg=\"up\"", "info", "msg=\"up\""),
            ("10:00:01 retrying after error in oven", "", "retrying after error in oven"),
        ] {
            let entry = Entry::parse(line);
            assert_eq!((entry.level, entry.message), (level, message));
            assert!(time_of(line).is_some(), "{line}");
        }
    }
}
