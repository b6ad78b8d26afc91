//! The rows that stand out: those whose status is bad, and those with a rare value.

use std::sync::LazyLock;

use foldhash::{HashMap, HashMapExt};
use regex::Regex;

use super::profile::{Form, MESSAGES, STATUSES, flag};
use super::statistics::value_counts;
use super::table::{Column, Table};
use crate::clean::pattern;
use crate::query::is_among;
use crate::template::write_template;

static ALARM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)^err|error|fail|^warn|fatal|critical|severe|panic|crash|back-?off|unhealthy|not ?ready",
        r"|timed?[ _]?out|evicted|oomkill|denied|refused|rejected|degraded|unavailable|unreachable",
        r"|^pending$|^down$|^dead$|^lost$|^aborted$|^exited \([1-9]|^restarting|^cancell?ed$",
    ))
});

/// Whether `value` is a status, and a bad one.
pub fn is_alarm(value: &str) -> bool {
    value.len() <= 40 && value.split(' ').count() <= 5 && ALARM.is_match(value)
}

#[derive(Default)]
pub struct Outliers {
    /// In order.
    pub rows: Vec<usize>,
    /// The columns that show why.
    pub columns: Vec<usize>,
}

impl Outliers {
    pub fn in_trouble(table: &Table) -> Self {
        let mut outliers = Self::gather(table, |column| bad_rows(column, table.rows));
        let explains = |column: &Column| {
            let subject = &column.profile().subject;
            column.depth <= 1 && (subject == "reason" || is_among(MESSAGES, subject))
        };
        if !outliers.rows.is_empty() {
            outliers.columns.extend(table.columns_where(explains).into_iter().take(3));
        }
        outliers
    }

    /// Rows with a seldom seen value in a column that has few values.
    pub fn with_rare_values(table: &Table) -> Self {
        Self::gather(table, |column| {
            let profile = column.profile();
            let is_category =
                matches!(profile.form, Form::Text | Form::Flag) && profile.distinct <= 6;
            if !is_category || column.depth > 1 || column.cells.len() < 50 {
                return Vec::new();
            }
            let counts = value_counts(column.cells.iter().map(|(_, value)| &**value));
            let rare = counts.iter().filter(|(_, count)| count * 100 <= column.cells.len());
            let rare: Vec<&str> = rare.map(|(value, _)| *value).rev().take(8).collect();
            column.rows_where(|value| rare.contains(&value))
        })
    }

    fn gather(table: &Table, rows_of: impl Fn(&Column) -> Vec<usize>) -> Self {
        const MAX_COLUMNS: usize = 4;
        let mut outliers = Self::default();
        for (place, column) in table.columns.iter().enumerate() {
            let rows = rows_of(column);
            if !rows.is_empty() && outliers.columns.len() < MAX_COLUMNS {
                outliers.columns.push(place);
            }
            outliers.rows.extend(rows);
        }
        outliers.rows.sort_unstable();
        outliers.rows.dedup();
        outliers
    }
}

fn bad_rows(column: &Column, rows: usize) -> Vec<usize> {
    let profile = column.profile();
    let subject = profile.subject.as_str();
    let is_status = is_among(STATUSES, subject);
    match profile.form {
        Form::Flag if is_among("ok success healthy ready passed", subject) => {
            column.rows_where(|value| flag(value) == Some(false))
        }
        Form::Flag if column.name.contains("[Ready]") => {
            column.rows_where(|value| flag(value) != Some(true))
        }
        Form::Flag if is_alarm(subject) => column.rows_where(|value| flag(value) == Some(true)),
        Form::Number { .. } if column.name.to_lowercase().contains("exit") => {
            column.rows_where(|value| value != "0")
        }
        // HTTP's statuses.
        Form::Number { .. } if is_status => {
            column.rows_where(|value| value.len() == 3 && value.starts_with(['4', '5']))
        }
        Form::Text
            if is_among("error errors err exception", column.leaf())
                && column.cells.len() < rows =>
        {
            column.rows_where(|_| true)
        }
        Form::Text if is_status => column.rows_where(is_alarm),
        _ => Vec::new(),
    }
}

/// Reorders `rows` so that each different thing in `columns` comes once before any comes twice.
pub fn varied_first(table: &Table, rows: &mut [usize], columns: &[usize]) {
    let mut seen = HashMap::<(usize, String), usize>::new();
    let mut template = String::new();
    let turns: HashMap<usize, usize> = HashMap::from_iter(rows.iter().map(|&row| {
        let turns = columns.iter().map(|&place| {
            let (column, value) = (&table.columns[place], table.columns[place].get(row));
            // Names differ in their digits, but messages do not.
            if value.contains(' ') {
                write_template(value, &mut template)
            } else {
                value.clone_into(&mut template)
            }
            let times = seen.entry((place, template.clone())).or_default();
            *times += 1;
            // Any name is new, and a message may be for a mere detail, but a new status is news.
            let is_status = is_among(STATUSES, &column.profile().subject);
            3 * *times + if is_status { 0 } else { 1 + usize::from(!value.contains(' ')) }
        });
        (row, turns.min().unwrap_or(0))
    }));
    rows.sort_by_key(|row| turns[row]);
}
