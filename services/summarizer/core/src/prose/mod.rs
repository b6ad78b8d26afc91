//! Prose and Markdown: sentences by relevance, with their neighbours and headings.

mod sentences;

use self::sentences::{Outline, heading_level};
use crate::clean::{sample, share};
use crate::excerpt::{Excerpt, ranked};
use crate::query::Query;
use crate::relevance::is_unspaced;

/// Whether much of the text is in sentences, or it is laid out as Markdown.
pub fn is_prose(lines: &[&str]) -> bool {
    let sampled = sample(lines, 500).map(|line| &line[..line.floor_char_boundary(2000)]);
    let bytes: usize = sampled.clone().map(str::len).sum();
    let in_sentences: usize = sampled.clone().filter(|line| is_wordy(line)).map(str::len).sum();
    let has_stops = share(sampled.filter(|line| is_wordy(line)), |line| {
        line.contains(". ") || line.ends_with('.') || line.contains('。')
    }) > 0.2;
    let headings = lines
        .windows(2)
        .filter(|pair| heading_level(pair[0]).is_some_and(|level| level > 1) && pair[1].is_empty());
    let needed = if headings.count() >= 3 { 0.1 } else { 0.55 };
    has_stops && in_sentences as f32 > needed * bytes as f32
}

fn is_wordy(line: &str) -> bool {
    let is_word = |word: &str| {
        !word
            .trim_matches(|c: char| c.is_ascii_punctuation())
            .bytes()
            .any(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic())
    };
    let words = line.split_ascii_whitespace().take(20);
    share(line.chars().take(20), is_unspaced) > 0.4
        || (words.clone().count() >= 7 && share(words, is_word) > 0.7)
}

pub fn summarize(text: &str, query: &Query, budget: usize) -> String {
    let outline = Outline::of(text);
    let Outline { sentences, paragraphs } = &outline;
    let mut scores = relevance(&outline, query);
    for (score, standing) in scores.iter_mut().zip(standing(&outline)) {
        *score += 0.02 * standing;
    }

    let mut excerpt = Excerpt::new(sentences, "sentence", budget);
    for index in ranked(&scores) {
        if excerpt.is_full() {
            break;
        }
        let paragraph = &paragraphs[paragraphs.partition_point(|p| p.sentences.end <= index)];
        if excerpt.offer(index, sentences[index].to_owned())
            && paragraph.heading_level.is_none()
            && let Some(heading) = paragraph.heading
        {
            excerpt.offer(heading, sentences[heading].to_owned());
        }
    }
    excerpt.finish()
}

/// An answer often stands beside the sentence that has the question's words, and says "it".
fn relevance(outline: &Outline, query: &Query) -> Vec<f32> {
    let hits = query.terms.find(outline.sentences.iter().copied());
    let own = hits.scores();
    let of_paragraphs = hits.joined(outline.paragraphs.iter().map(|p| p.sentences.len())).scores();
    let is_named: Vec<bool> =
        outline.sentences.iter().map(|text| query.find_identifier(text).is_some()).collect();
    let mut scores = Vec::with_capacity(own.len());
    for (paragraph, around) in outline.paragraphs.iter().zip(of_paragraphs) {
        let heading = paragraph.heading.map_or(0.0, |heading| own[heading]);
        // A section that is asked for by name is wanted from its start on.
        let named = paragraph.heading.filter(|&heading| is_named[heading]);
        let within = |index| if paragraph.sentences.contains(&index) { own[index] } else { 0.0 };
        scores.extend(paragraph.sentences.clone().map(|index| {
            let beside = within(index.wrapping_sub(1)).max(0.8 * within(index + 1));
            let in_section =
                named.map_or(0.0, |heading| 1.5 / (1.0 + (index - heading) as f32 / 30.0));
            own[index].max(0.6 * heading.powi(2))
                + 0.3 * beside
                + 0.4 * around
                + 0.2 * (heading + f32::from(is_named[index]))
                + in_section
        }));
    }
    scores
}

/// Without a question: the opening, the headings, and how sections and paragraphs begin.
fn standing(outline: &Outline) -> Vec<f32> {
    let mut scores = Vec::with_capacity(outline.sentences.len());
    let mut since_heading = 0.0;
    for (number, paragraph) in outline.paragraphs.iter().enumerate() {
        since_heading = if paragraph.heading_level.is_some() { 0.0 } else { since_heading + 1.0 };
        let opening = 1.0 / (1.0 + number as f32 / 4.0);
        let closing = 0.3 / (outline.paragraphs.len() - number) as f32;
        scores.extend(paragraph.sentences.clone().enumerate().map(|(place, index)| {
            let own = match paragraph.heading_level {
                Some(level) => 1.1 - 0.15 * level as f32,
                None if !is_wordy(outline.sentences[index]) => return 0.01 + 0.3 * opening,
                None => (0.25 + 0.35 / since_heading + closing) / (1.0 + place as f32),
            };
            own + 0.7 * opening
        }));
    }
    scores
}
