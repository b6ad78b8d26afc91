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
mod statistics;
mod table;
mod trouble;

pub use self::json::Json;
use self::layout::Layout;
use self::question::Question;
pub use self::table::Table;
use crate::page::{Page, counted};
use crate::query::Query;
use crate::shorten::{clip, squeeze};

pub fn parse_table<'a>(text: &'a str, lines: &[&'a str]) -> Option<Table<'a>> {
    delimited::parse(text, lines)
        .or_else(|| file_list::parse(lines))
        .or_else(|| aligned::parse(lines))
}

pub fn summarize(table: &Table, query: &Query, budget: usize) -> String {
    let mut page = Page::new(budget);
    let mut notes = Page::new(budget / 8);
    let lines = table.notes.iter().map(|note| squeeze(&clip(note, 200)));
    notes.push_list(lines, table.notes.len(), "line");
    page.push(&notes.finish());
    let (rows, columns) = (counted(table.rows, "row"), counted(table.columns.len(), "column"));
    page.push(&format!("[{rows} of {columns}]"));

    let question = Question::new(table, query);
    let layout = Layout::new(table, &question);
    if !answer::write(&layout, &mut page) {
        overview::write(&layout, &mut page);
    }
    page.finish()
}
