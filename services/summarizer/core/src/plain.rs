//! Text of no known kind: the places that the question names, then head and tail.

use flotilla_tokens::{fits, head_and_tail};

use crate::excerpt::{Excerpt, ranked};
use crate::query::Query;

/// A longer line is searched in parts of this size.
const PART_BYTES: usize = 300;
/// How many lines before and after a match may come with it.
const REACH: (usize, usize) = (3, 20);

pub fn summarize(text: &str, query: &Query, budget: usize) -> String {
    if query.terms.is_empty() || fits(text, budget) {
        return head_and_tail(text, budget);
    }
    let parts: Vec<&str> = text.split_inclusive('\n').flat_map(parts_of).collect();
    let mut matches = query.terms.scores(parts.iter().copied());
    for (score, part) in matches.iter_mut().zip(&parts) {
        *score = score.powi(2) + f32::from(query.find_identifier(part).is_some());
    }
    if matches.iter().all(|&score| score == 0.0) {
        return head_and_tail(text, budget);
    }

    let last = parts.len() - 1;
    let from_an_end = |index: usize| index.min(last - index) as f32;
    let mut scores: Vec<f32> = (0..=last).map(|index| 0.3 / (1.0 + from_an_end(index))).collect();
    for (index, &score) in matches.iter().enumerate().filter(|(_, score)| **score > 0.0) {
        let first = index.saturating_sub(REACH.0);
        for (near, own) in (first..=index + REACH.1).zip(&mut scores[first..]) {
            let fading: f32 = if near < index { 0.6 } else { 0.88 };
            *own = own.max(score * fading.powi(near.abs_diff(index) as i32));
        }
    }

    let has_whole_lines = parts[..last].iter().all(|part| part.ends_with('\n'));
    let mut excerpt = Excerpt::new(&parts, if has_whole_lines { "line" } else { "part" }, budget);
    for index in ranked(&scores) {
        if excerpt.is_full() {
            break;
        }
        excerpt.offer(index, parts[index].to_owned());
    }
    excerpt.finish()
}

/// Splits a long line between words, where it has any.
pub fn parts_of(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = line.floor_char_boundary(PART_BYTES);
        let between_words = line[..most].rfind([' ', ',', ';', '>']).filter(|_| most < line.len());
        let end = between_words.filter(|&at| at > most / 2).map_or(most, |at| at + 1);
        let (part, rest) = line.split_at(end);
        line = rest;
        (!part.is_empty()).then_some(part)
    })
}
