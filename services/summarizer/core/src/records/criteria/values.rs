//! Words of the question that are a cell's whole value, or are found within one.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::RegexSet;

use super::{Criterion, Reader, Strength};
use crate::query::{is_among, is_filler, is_identifier};
use crate::records::profile::Form;
use crate::relevance::{is_unspaced, stem};

const MAX_PHRASE_WORDS: usize = 5;
const MAX_WORD_BYTES: usize = 200;
/// However rare a mere word is, it may be only the asker's way of speaking.
const MOST_FOR_A_WORD: f32 = 3.5;

impl Reader<'_> {
    /// "State RI", "issue 535", "in New York".
    pub(super) fn read_values(&mut self) {
        let (table, words) = (self.layout.table, self.words());
        let spans = (1..=MAX_PHRASE_WORDS)
            .rev()
            .flat_map(|n| (n..=words.len()).map(move |end| end - n..end));
        let spans = spans.filter(|span| !words[span.clone()].iter().all(|word| is_filler(word)));
        let phrases: Vec<(Range<usize>, String)> =
            spans.map(|span| (span.clone(), words[span].join(" ").to_lowercase())).collect();
        let mut by_length = BTreeMap::<usize, Vec<usize>>::new();
        for (index, (_, phrase)) in phrases.iter().enumerate() {
            by_length.entry(phrase.len()).or_default().push(index);
        }

        // For each phrase, by column, the rows that have it.
        let mut hits = vec![BTreeMap::<usize, Vec<usize>>::new(); phrases.len()];
        for (place, column) in table.columns.iter().enumerate().filter(|_| !phrases.is_empty()) {
            for (row, value) in &column.cells {
                for &index in by_length.get(&value.len()).into_iter().flatten() {
                    if value.chars().flat_map(char::to_lowercase).eq(phrases[index].1.chars()) {
                        hits[index].entry(place).or_default().push(*row);
                    }
                }
            }
        }
        let mut taken = self.used.clone();
        for ((span, _), hits) in phrases.into_iter().zip(hits) {
            if !taken[span.clone()].contains(&true) && self.add_value(span.start, hits).is_some() {
                taken[span.clone()].fill(true);
                // One word may also be a part of other values, which is worth showing next.
                let is_spent = span.len() > 1 || self.is_negated(span.start);
                self.used[span].fill(is_spent);
            }
        }
    }

    fn add_value(&mut self, word: usize, hits: BTreeMap<usize, Vec<usize>>) -> Option<()> {
        let (table, question) = (self.layout.table, self.layout.question);
        let is_named = |place: &usize| {
            question.named[word.saturating_sub(2)..word].iter().any(|named| named.contains(place))
        };
        let is_identity = |place: &usize| self.layout.identity.contains(place);
        let preference =
            |place: &usize| (!is_named(place), !is_identity(place), table.columns[*place].depth);
        let (place, rows) = hits.into_iter().min_by_key(|(place, _)| preference(place))?;
        let column = &table.columns[place];
        // A word that names a column is seldom meant as the value of a deeper one.
        let names_better = question.named[word]
            .first()
            .is_some_and(|&named| table.columns[named].depth < column.depth);
        if column.profile().form == Form::Flag
            || (names_better && !is_named(&place) && column.depth > 1)
        {
            return None;
        }
        let value = column.get(rows[0]);
        if self.is_negated(word) {
            self.add_filter(
                format!("{} is not {value}", column.name),
                table.other_rows(&rows),
                vec![place],
                word,
            );
            return Some(());
        }
        let is_unique = column.profile().variety > 0.8 && rows.len() <= 3;
        self.found.push(Criterion {
            description: format!("{} = {value}", column.name),
            weight: 1.5 + self.rarity(&rows) * if is_named(&place) { 1.5 } else { 1.0 },
            strength: if is_unique { Strength::LookUp } else { Strength::Filter },
            columns: vec![place],
            rows,
            word,
        });
        Some(())
    }

    /// Words within values: in a row's name, or failing that anywhere in it.
    pub(super) fn read_mentions(&mut self) {
        let (table, words) = (self.layout.table, self.words());
        let is_sought = |&word: &usize| {
            let text = &words[word];
            !self.used[word]
                && !is_filler(text)
                && (2..MAX_WORD_BYTES).contains(&text.len())
                && !is_among("not no non without", text)
        };
        let sought: Vec<usize> = (0..words.len()).filter(is_sought).collect();
        let Ok(matcher) = RegexSet::new(sought.iter().map(|&word| mention_of(&words[word]))) else {
            return;
        };
        let has_digits =
            sought.iter().any(|&word| words[word].contains(|c: char| c.is_ascii_digit()));

        // For each word, in the label and elsewhere: by row, the first column that has it.
        let mut hits = vec![[BTreeMap::new(), BTreeMap::new()]; sought.len()];
        for (place, column) in table.columns.iter().enumerate().filter(|_| !sought.is_empty()) {
            let form = column.profile().form;
            if matches!(form, Form::Number { .. } | Form::Flag)
                || (form != Form::Text && !has_digits)
            {
                continue;
            }
            let is_elsewhere = usize::from(self.layout.identity.first() != Some(&place));
            for (row, value) in column.cells.iter().filter(|(_, value)| matcher.is_match(value)) {
                for index in matcher.matches(value) {
                    if form != Form::Opaque || is_identifier(&words[sought[index]]) {
                        hits[index][is_elsewhere].entry(*row).or_insert(place);
                    }
                }
            }
        }
        for (word, [in_label, elsewhere]) in sought.into_iter().zip(hits) {
            self.add_mention(word, in_label, 0.9);
            self.add_mention(word, elsewhere, 0.6);
            if is_identifier(&words[word])
                && self.layout.question.named[word].is_empty()
                && !self.found.iter().any(|found| found.word == word)
            {
                self.add_filter(
                    format!("a value has \"{}\"", words[word]),
                    Vec::new(),
                    Vec::new(),
                    word,
                );
            }
        }
    }

    fn add_mention(&mut self, word: usize, mut hits: BTreeMap<usize, usize>, share: f32) {
        let text = &self.words()[word];
        let earlier: Vec<&Criterion> =
            self.found.iter().filter(|found| found.word == word).collect();
        let weight = share
            * crate::relevance::rarity(hits.len(), self.layout.table.rows).min(MOST_FOR_A_WORD);
        hits.retain(|row, _| !earlier.iter().any(|found| found.rows.binary_search(row).is_ok()));
        let Some(&place) = hits.values().next() else { return };

        let is_name = is_identifier(text);
        let weight = match () {
            _ if !self.layout.question.named[word].is_empty() && !is_name => 0.25 * weight,
            _ if is_name => 1.4 * weight,
            // "Which packages…" says what the rows are.
            _ if text.ends_with('s')
                || (word > 0 && is_among("which what", &self.words()[word - 1])) =>
            {
                0.4 * weight
            }
            _ => weight,
        };
        // `zod` is how one asks for `node_modules/zod`.
        let is_last_step = self.layout.identity.first() == Some(&place)
            && hits.len() <= 10
            && hits.keys().any(|&row| {
                self.layout.table.columns[place]
                    .get(row)
                    .rsplit_once('/')
                    .is_some_and(|(_, last)| last == text)
            });
        let strength = match (is_name && earlier.is_empty(), hits.len()) {
            (true, ..=3) => Strength::LookUp,
            (false, _) if is_last_step => Strength::LookUp,
            (true, _) => Strength::Filter,
            (false, _) => Strength::Hint,
        };
        let is_one_column = hits.values().all(|&other| other == place);
        let name = if is_one_column { &self.layout.table.columns[place].name } else { "a value" };
        let description = format!("{name} has \"{text}\"");
        let rows = hits.into_keys().collect();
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

/// A pattern for `word` in its other forms too, or for a name as it is spelt.
fn mention_of(word: &str) -> String {
    let (start, end) = ("(^|[^0-9A-Za-z])", "($|[^0-9A-Za-z])");
    let lowercase = word.to_lowercase();
    if word.contains(is_unspaced) {
        return regex::escape(word);
    }
    // A hash goes by its first digits.
    if word.len() >= 7
        && word.bytes().all(|byte| byte.is_ascii_hexdigit())
        && word.parse::<u128>().is_err()
    {
        return format!("{start}(?i:{word})");
    }
    if is_identifier(word) || word.len() < 4 {
        return format!("{start}(?i:{}){end}", regex::escape(word));
    }
    let stem = stem(word);
    let root = if stem.len() >= 4 && lowercase.starts_with(&stem) { &stem } else { &lowercase };
    // A longer root is safe to find within `camelCase`.
    format!("{}(?i:{})", if root.len() > 4 { "" } else { start }, regex::escape(root))
}
