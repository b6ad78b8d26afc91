//! "More than 40", "before 2031-01-02", "between 3 and 5".

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::Reader;
use crate::query::is_among;
use crate::records::profile::Form;
use crate::records::quantity::{date, has_decimal_comma, number};

impl Reader<'_> {
    pub(super) fn read_comparisons(&mut self) {
        for at in 0..self.words().len() {
            if let Some((sign, orderings)) = comparison_before(self.words(), at) {
                self.read_comparison(at, sign, orderings);
            }
        }
    }

    fn read_comparison(&mut self, at: usize, sign: &str, orderings: &[Ordering]) -> Option<()> {
        let (table, question, words) = (self.layout.table, self.layout.question, self.words());
        let profile = |place: usize| table.columns[place].profile();
        let is_date = |place: usize| matches!(profile(place).form, Form::Date { .. });
        let day =
            ["", "-01", "-01-01"].iter().find_map(|rest| date(&(words[at].clone() + rest), false));
        let is_about_time =
            is_among("after before since until", &words[at - 1]) || words[at].len() > 6;

        let (place, bound, step) = if let Some(day) = day.filter(|_| is_about_time) {
            let place = question
                .nearest(at, 3, is_date)
                .or((0..table.columns.len()).find(|&place| is_date(place)))?;
            // A bound is as precise as it is written: nothing in 2031 is after 2031.
            let step = match words[at].len() {
                ..=4 => 1e10,
                5..=7 => 1e8,
                8..=10 => 1e6,
                _ => 1.0,
            };
            (place, day, Some(step))
        } else {
            let decimal_comma = has_decimal_comma(&words[at]);
            let place =
                question.nearest(at, 3, |place| profile(place).is_ordered() && !is_date(place))?;
            let has_units = table.columns[place].cells[0].1.ends_with(char::is_alphabetic);
            let with_unit =
                words.get(at + 1).filter(|_| has_units).map(|unit| words[at].clone() + unit);
            let bound = with_unit.and_then(|text| number(&text, decimal_comma));
            (place, bound.or(number(&words[at], decimal_comma))?, None)
        };
        let coarse = |quantity: f64| step.map_or(quantity, |step| (quantity / step).floor());
        let column = &table.columns[place];
        let rows = column.rows_where(|value| {
            let ordering = profile(place)
                .quantity(value)
                .and_then(|own| coarse(own).partial_cmp(&coarse(bound)));
            ordering.is_some_and(|ordering| orderings.contains(&ordering))
        });
        self.add_filter(format!("{} {sign} {}", column.name, words[at]), rows, vec![place], at);
        self.used[at - 1..=at].fill(true);
        if at >= 2 && words[at - 1].eq_ignore_ascii_case("than") {
            self.used[at - 2] = true;
        }
        Some(())
    }
}

fn comparison_before(words: &[String], at: usize) -> Option<(&'static str, &'static [Ordering])> {
    let is = |back: usize, choices: &str| at >= back && is_among(choices, &words[at - back]);
    let is_followed_by = |word: &str| {
        words.get(at + 2).is_some_and(|after| is_among(word, after) && words[at + 1] == "or")
    };
    if is(1, ">= since between")
        || (is(2, "at") && is(1, "least"))
        || (at > 0 && is_followed_by("more"))
    {
        Some((">=", &[Greater, Equal]))
    } else if is(1, "<= until")
        || (is(2, "at") && is(1, "most"))
        || (is(3, "between") && is(1, "and"))
    {
        Some(("<=", &[Less, Equal]))
    } else if is(1, "< under below before")
        || (is(1, "than") && is(2, "less fewer smaller lower shorter colder cheaper faster"))
    {
        Some(("<", &[Less]))
    } else if is(1, "> over above after exceeds exceed exceeding exceeded than") {
        Some((">", &[Greater]))
    } else {
        None
    }
}
