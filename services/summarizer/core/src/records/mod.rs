//! JSON, JSON Lines, CSV and aligned tables: each is read into a [`Table`], and one engine chooses
//! its rows and columns.

mod aligned;
mod answer;
mod criteria;
mod delimited;
mod fields;
mod file_list;
mod json;
mod layout;
mod overview;
mod profile;
mod quantity;
mod question;
mod record;
mod statistics;
mod table;
mod trouble;

pub use self::json::Json;
use self::layout::Layout;
use self::question::Question;
pub use self::table::Table;
use crate::page::{Page, counted};
use crate::plain;
use crate::query::Query;

/// Aligned columns have no syntax to prove them, so they are not looked for in a build's log.
pub fn parse_table<'a>(text: &'a str, lines: &[&'a str], is_build: bool) -> Option<Table<'a>> {
    let table = delimited::parse(text, lines).or_else(|| file_list::parse(lines));
    table.or_else(|| if is_build { None } else { aligned::parse(lines) })
}

pub fn summarize(table: &Table, query: &Query, budget: usize) -> String {
    let mut page = Page::new(budget);
    let notes = table.notes.join("\n");
    let for_notes = budget / if query.find_identifier(&notes).is_some() { 3 } else { 8 };
    page.push(&plain::summarize(&notes, query, for_notes));
    let (rows, columns) = (counted(table.rows, "row"), counted(table.columns.len(), "column"));
    page.push(&format!("[{rows} of {columns}]"));

    let question = Question::new(table, query);
    let layout = Layout::new(table, &question);
    if !answer::write(&layout, &mut page) {
        overview::write(&layout, &mut page);
    }
    page.finish()
}
