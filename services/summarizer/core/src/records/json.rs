//! Finds the bulk of a JSON text, which is a list of records or one long string, and the fields
//! around it.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};
use serde_json::value::RawValue;

use super::fields::{
    MAX_DEPTH, Member, elements, flatten, is_array, is_object, members, push_key, text_of,
};
use super::profile::STATUSES;
use super::table::{Column, Table};
use super::trouble::is_alarm;
use crate::excerpt::{Excerpt, ranked};
use crate::page::Page;
use crate::query::{Query, is_among};
use crate::shorten::clip;

/// How often JSON may be wrapped in a JSON string and still be read.
const MAX_WRAPPERS: usize = 2;

#[derive(Default)]
pub struct Json<'a> {
    /// What lies outside the bulk, as `path: value`, with its depth.
    fields: Vec<(String, usize)>,
    path: String,
    bulk: Option<Bulk<'a>>,
    depth: usize,
}

enum Bulk<'a> {
    Records(Table<'a>),
    Text(Cow<'a, str>),
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str, query: &Query, depth: usize) -> Option<Self> {
        let (values, other_lines) = values_in(text).filter(|_| depth <= MAX_WRAPPERS)?;
        let fields = other_lines.into_iter().map(|line| (line.to_owned(), 0)).collect();
        let mut json = Self { fields, depth, ..Self::default() };
        match values[..] {
            [value] => json.descend(value, query),
            _ => json.bulk = Some(records(values.into_iter().map(|value| ("".into(), value)))),
        }
        Some(json)
    }

    fn descend(&mut self, mut value: &'a RawValue, query: &Query) {
        let size = value.get().len();
        for depth in 0..MAX_DEPTH {
            let mut children = members(value);
            children.extend(elements(value).into_iter().map(|element| ("".into(), element)));
            if children.is_empty() && value.get().starts_with('"') {
                self.bulk = Some(Bulk::Text(text_of(value)));
                return;
            }
            if are_records(value, &children) {
                self.bulk = Some(records(children.into_iter()));
                return;
            }
            let Some(next) = bulkiest(&children, size, query) else { break };
            let path_of = |place: usize| {
                let mut path = self.path.clone();
                match is_array(value) {
                    true => path.push_str(&format!("[{place}]")),
                    false => push_key(&mut path, &children[place].0),
                }
                path
            };
            for place in (0..children.len()).filter(|&place| place != next) {
                add_fields(&mut self.fields, children[place].1, path_of(place), depth + 1);
            }
            (self.path, value) = (path_of(next), children[next].1);
        }
        add_fields(&mut self.fields, value, self.path.clone(), 1);
    }

    pub fn summarize(&self, query: &Query, budget: usize) -> String {
        let Some(bulk) = &self.bulk else { return self.excerpt_of_fields(query, budget) };
        let mut page = Page::new(budget);
        let is_asked = self.fields.iter().any(|(field, _)| query.find_identifier(field).is_some());
        page.push(&self.excerpt_of_fields(query, budget / if is_asked { 2 } else { 5 }));
        if !self.path.is_empty() {
            page.push_leaving(&format!("{}:", self.path), budget / 2);
        }
        let room = page.left().saturating_sub(1);
        let text = match bulk {
            Bulk::Records(table) => super::summarize(table, query, room),
            Bulk::Text(text) => crate::extract(text, room, query, self.depth + 1).text,
        };
        [page.finish(), text].join("\n").trim_start().to_owned()
    }

    fn excerpt_of_fields(&self, query: &Query, budget: usize) -> String {
        let lines: Vec<&str> = self.fields.iter().map(|(field, _)| field.as_str()).collect();
        let mut scores = query.terms.scores(lines.iter().copied());
        for (score, (field, depth)) in scores.iter_mut().zip(&self.fields) {
            let is_alarming = field.rsplit_once(": ").is_some_and(|(path, value)| {
                is_alarm(value) && is_among(STATUSES, path.rsplit('.').next().unwrap_or(path))
            });
            *score = 2.0 * score.powi(2)
                + f32::from(query.find_identifier(field).is_some())
                + 0.3 * f32::from(is_alarming)
                + if field.contains("://") { 0.2 } else { 0.5 } / (1 + depth) as f32;
        }
        let mut excerpt = Excerpt::new(&lines, "field", budget);
        for index in ranked(&scores) {
            if excerpt.is_full() {
                break;
            }
            let width = if scores[index] > 1.0 { budget } else { budget / 4 }.max(120);
            excerpt.offer(index, clip(lines[index], width).replace('\n', "\\n") + "\n");
        }
        excerpt.finish()
    }
}

/// The values in `text`, and its other lines: HTTP headers above, or a warning among JSON Lines.
fn values_in(text: &str) -> Option<(Vec<&RawValue>, Vec<&str>)> {
    const MAX_OTHER_LINES: usize = 40;
    let (mut values, mut others) = (Vec::new(), Vec::new());
    let (mut rest, mut other_bytes, mut bytes_in_vain) = (text.trim_start(), 0, 0);
    while !rest.is_empty() {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let may_start =
            rest.starts_with(['{', '[']) || (values.is_empty() && rest.starts_with('"'));
        let mut length = rest.find('\n').unwrap_or(rest.len());
        match may_start.then(|| stream.next()).flatten() {
            Some(Ok(value)) if stream.byte_offset() >= rest[..length].trim_end().len() => {
                values.push(value);
                length = stream.byte_offset();
            }
            failed => {
                let lines_read = failed.and_then(Result::err).map_or(1, |error| error.line());
                bytes_in_vain += rest.lines().take(lines_read).map(str::len).sum::<usize>();
                others.push(&rest[..length]);
                other_bytes += length;
            }
        }
        let is_too_many = others.len() > MAX_OTHER_LINES + values.len() / 10;
        if is_too_many || other_bytes * 4 > text.len() || bytes_in_vain * 2 > text.len() {
            return None;
        }
        rest = rest[length..].trim_start();
    }
    (!values.is_empty()).then_some((values, others))
}

/// A list without one dominant element, or an object that maps names to like things.
fn are_records(parent: &RawValue, children: &[Member]) -> bool {
    let largest = children.iter().map(|(_, child)| child.get().len()).max().unwrap_or(0);
    if is_array(parent) {
        return children.len() > 4 || (children.len() > 1 && largest * 4 < parent.get().len() * 3);
    }
    let objects = children.iter().filter(|(_, child)| is_object(child)).count();
    let is_map = (children.len() >= 8 && objects == children.len()) || children.len() >= 200;
    is_map && largest * 2 < parent.get().len()
}

/// The child that holds most of the text or, among large ones, the one that the question names.
fn bulkiest(children: &[Member], size: usize, query: &Query) -> Option<usize> {
    let named = query.terms.scores(children.iter().map(|(key, _)| &**key));
    let weight = |place: usize| {
        let is_list = is_array(children[place].1) || is_object(children[place].1);
        children[place].1.get().len() * if is_list && named[place] > 0.0 { 6 } else { 1 }
    };
    (0..children.len()).max_by_key(|&place| weight(place)).filter(|&place| weight(place) * 4 > size)
}

fn add_fields(fields: &mut Vec<(String, usize)>, value: &RawValue, mut path: String, depth: usize) {
    flatten(value, &mut path, depth, &mut |path, depth, text| {
        let text = if text.is_empty() { "[empty]" } else { &text };
        fields.push((format!("{path}: {text}"), depth));
    });
}

fn records<'a>(records: impl Iterator<Item = Member<'a>>) -> Bulk<'a> {
    let mut table = Table::default();
    let mut places = HashMap::<String, usize>::new();
    for (key, record) in records {
        let mut add = |path: &str, depth, text: Cow<'a, str>| {
            if text.is_empty() {
                return;
            }
            let path = if path.is_empty() { "value" } else { path };
            let place = places.get(path).copied().unwrap_or_else(|| {
                places.insert(path.to_owned(), table.columns.len());
                table.columns.push(Column::new(path.to_owned(), depth));
                table.columns.len() - 1
            });
            table.columns[place].push(table.rows, text);
        };
        add("[key]", 0, key);
        flatten(record, &mut String::new(), 0, &mut add);
        table.rows += 1;
    }
    Bulk::Records(table)
}
