//! Text to the terms that lexical search matches.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use crate::identifier::{split_camel_case, words};

/// Longer words are hashes or encoded data, which stemming cannot help.
const MAX_STEMMED_BYTES: usize = 40;

/// English function words, and what is left of contractions. Particles such as `on`, `off`, `up`
/// and `down` are absent on purpose: often they alone tell two commands apart.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about also am an and any are aren as at be because been being both but by can could couldn \
     d did didn do does doesn doing don each for from had has hasn have haven having he her here \
     hers herself him himself his how i if in into is isn it its itself just ll m may me might \
     must my myself nor of or other our ours ourselves please re s shall she should shouldn so \
     some such t than that the their theirs them themselves then there these they this those \
     through to too us ve very was wasn we were weren what when where which while who whom whose \
     why will with would wouldn you your yours yourself yourselves"
        .split_whitespace()
        .collect()
});

/// The terms of `text`, in order and with repeats.
///
/// Identifiers are split, case and accents are folded, and English stop words and endings are
/// dropped. Scripts written without spaces yield their characters and each adjacent pair.
///
/// ```
/// assert_eq!(flotilla_search::terms("Lists the open_issues"), ["list", "open", "issu"]);
/// ```
pub fn terms(text: &str) -> Vec<String> {
    let text = fold_accents(text);
    let mut terms = Vec::new();
    for mut word in words(&text) {
        while !word.is_empty() {
            let (spaced, rest) = split_before(word, is_unspaced);
            let (unspaced, rest) = split_before(rest, |c| !is_unspaced(c));
            push_stems(spaced, &mut terms);
            push_characters_and_pairs(unspaced, &mut terms);
            word = rest;
        }
    }
    terms
}

/// Also folds compatibility forms, such as ligatures and full-width letters.
fn fold_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    text.nfkd().filter(|c| !is_accent(c)).nfc().collect()
}

fn split_before(text: &str, boundary: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(boundary).unwrap_or(text.len()))
}

/// Whether finding the words in this character's script would take a dictionary.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{0e00}'..='\u{0eff}' // Thai, Lao
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3005}'..='\u{30ff}' // Kana
        | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}' // Han
        | '\u{ac00}'..='\u{d7af}' // Hangul, which joins particles to their words
    )
}

fn push_stems(word: &str, terms: &mut Vec<String>) {
    for part in split_camel_case(word) {
        terms.extend(stem(part));
    }
    // `GitHub` must also match `github`.
    if split_camel_case(word).nth(1).is_some() {
        terms.extend(stem(word));
    }
}

fn stem(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    if STOP_WORDS.contains(word.as_str()) {
        return None;
    }
    if word.len() > MAX_STEMMED_BYTES {
        return Some(word);
    }
    Some(Stemmer::create(Algorithm::English).stem(&word).into_owned())
}

fn push_characters_and_pairs(run: &str, terms: &mut Vec<String>) {
    let pairs = run.chars().zip(run.chars().skip(1));
    terms.extend(run.chars().map(String::from));
    terms.extend(pairs.map(|(first, second)| String::from_iter([first, second])));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_stop_words_and_endings() {
        assert_eq!(terms("I'm running the queries"), ["run", "queri"]);
        assert_eq!(terms("turn it off"), ["turn", "off"]);
        assert!(terms(" ... of the ").is_empty());
    }

    #[test]
    fn keeps_a_camel_case_word_beside_its_parts() {
        assert_eq!(terms("GitHub"), ["git", "hub", "github"]);
    }

    #[test]
    fn folds_case_accents_and_width() {
        assert_eq!(terms("CAFÉ cafe\u{301} ＰＤＦ"), ["cafe", "cafe", "pdf"]);
    }

    #[test]
    fn keeps_words_of_other_alphabets_whole() {
        assert_eq!(terms("Погода, हिन्दी"), ["погода", "हिन्दी"]);
    }

    #[test]
    fn pairs_the_characters_of_unspaced_scripts() {
        assert_eq!(terms("查天气API"), ["查", "天", "气", "查天", "天气", "api"]);
        assert_eq!(terms("날씨"), ["날", "씨", "날씨"]);
    }
}
