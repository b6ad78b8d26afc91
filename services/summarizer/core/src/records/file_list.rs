//! The output of `ls -l`, which is a table without a header.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::aligned::split_words;
use super::table::Table;
use crate::clean::{pattern, sample, share};

static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[-dlcbps][-rwxsStT]{9}[.+@]? +[0-9]+ +\S+ +\S+ +\S+ +\S+ +\S+ +[0-9:]{4,5} \S")
});

pub fn parse<'a>(lines: &[&'a str]) -> Option<Table<'a>> {
    if share(sample(lines, 100), |line| ENTRY.is_match(line)) < 0.5 {
        return None;
    }
    let mut table = Table::with_header(["mode", "owner", "size", "modified", "name", "folder"]);
    let mut folder = "";
    for &line in lines.iter().filter(|line| !line.is_empty() && !line.starts_with("total ")) {
        match split_words(line, 9)[..] {
            [mode, _, owner, _, size, month, day, time, name] if ENTRY.is_match(line) => {
                let modified = format!("{month} {day} {time}");
                table.push_row::<Cow<str>>([
                    mode.into(),
                    owner.into(),
                    size.into(),
                    modified.into(),
                    name.into(),
                    folder.into(),
                ]);
            }
            _ if line.ends_with(':') => folder = line.trim_end_matches(':'),
            _ => table.notes.push(line.into()),
        }
    }
    table.columns.retain(|column| !column.cells.is_empty());
    Some(table)
}
