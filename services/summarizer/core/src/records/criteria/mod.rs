//! The tests that a question puts to rows. Each says in words what it is, so that the reader can
//! see how the question was understood.

mod comparisons;
mod values;

use super::layout::Layout;
use super::profile::{Form, flag};
use super::trouble::Outliers;
use crate::query::{is_among, is_trouble};
use crate::relevance::rarity;

pub struct Criterion {
    /// Such as `state = open`.
    pub description: String,
    /// The rows that pass, in order.
    pub rows: Vec<usize>,
    /// The columns that show it.
    pub columns: Vec<usize>,
    pub weight: f32,
    pub strength: Strength,
    /// The word of the question that it comes from.
    pub word: usize,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Strength {
    /// A guess, from a word that may have been meant otherwise.
    Hint,
    Filter,
    /// It picks out a record by its name or number.
    LookUp,
}

pub fn criteria(layout: &Layout) -> Vec<Criterion> {
    let mut reader =
        Reader { layout, used: vec![false; layout.question.query.words.len()], found: Vec::new() };
    for &word in layout.question.ranking.iter().flat_map(|ranking| &ranking.words) {
        reader.used[word] = true;
    }
    reader.read_comparisons();
    reader.read_values();
    reader.read_flags();
    reader.read_trouble();
    reader.read_mentions();
    reader.found
}

struct Reader<'a> {
    layout: &'a Layout<'a>,
    /// The words that have been accounted for.
    used: Vec<bool>,
    found: Vec<Criterion>,
}

impl<'a> Reader<'a> {
    fn words(&self) -> &'a [String] {
        &self.layout.question.query.words
    }

    fn rarity(&self, rows: &[usize]) -> f32 {
        rarity(rows.len(), self.layout.table.rows)
    }

    fn is_negated(&self, word: usize) -> bool {
        let mut before = self.words()[word.saturating_sub(2)..word].iter();
        before
            .any(|word| is_among("not no non without except never", word) || word.ends_with("n't"))
    }

    fn add_filter(
        &mut self,
        description: String,
        rows: Vec<usize>,
        columns: Vec<usize>,
        word: usize,
    ) {
        let weight = 2.0 + self.rarity(&rows);
        self.found.push(Criterion {
            description,
            rows,
            columns,
            weight,
            strength: Strength::Filter,
            word,
        });
    }

    /// "Which are locked?", "Which have no milestone?"
    fn read_flags(&mut self) {
        let Layout { table, question, .. } = self.layout;
        for (word, named) in question.named.iter().enumerate() {
            let is_taken = |place: &usize| {
                self.found.iter().any(|criterion| criterion.columns.contains(place))
                    || question.ranking.as_ref().is_some_and(|ranking| ranking.column == *place)
            };
            if self.used[word] || named.is_empty() || named.iter().any(is_taken) {
                continue;
            }
            let flag_column =
                named.iter().find(|&&place| table.columns[place].profile().form == Form::Flag);
            let place = *flag_column.unwrap_or(&named[0]);
            let column = &table.columns[place];
            let is_denied =
                self.words()[word..].iter().take(3).any(|word| is_among("false null empty", word));
            let wanted = !(self.is_negated(word) || is_denied);
            let set =
                column.rows_where(|value| flag(value).unwrap_or(!matches!(value, "0" | "0.0")));
            let rows = if wanted { set } else { table.other_rows(&set) };
            let is_required = self.words()[word.saturating_sub(2)..word]
                .iter()
                .any(|word| is_among("have has with are is", word));
            if flag_column.is_some() {
                self.add_filter(format!("{} is {wanted}", column.name), rows, vec![place], word);
            } else if (is_required || !wanted) && !rows.is_empty() {
                let description =
                    format!("{} is {}", column.name, if wanted { "set" } else { "empty or 0" });
                let (weight, strength) = (0.7 * self.rarity(&rows), Strength::Hint);
                self.found.push(Criterion {
                    description,
                    rows,
                    columns: vec![place],
                    weight,
                    strength,
                    word,
                });
            }
        }
    }

    /// "What is going wrong?"
    fn read_trouble(&mut self) {
        let is_open = |word: usize| !self.found.iter().any(|found| found.word == word);
        let asks = |&word: &usize| is_trouble(&self.words()[word]) && is_open(word);
        let Some(word) = (0..self.words().len()).find(asks) else { return };
        let Outliers { rows, columns } = Outliers::in_trouble(self.layout.table);
        if !rows.is_empty() {
            self.add_filter("a status is bad".to_owned(), rows, columns, word);
            for (word, used) in self.layout.question.query.words.iter().zip(&mut self.used) {
                *used |= is_trouble(word);
            }
        }
    }
}
