//! The words inside a programmer's name for something.

use std::iter;

use unicode_normalization::char::is_combining_mark;

/// Splits a name at punctuation and at changes of case.
///
/// ```
/// let words: Vec<_> = flotilla_search::split_identifier("web:parseHTTPHeader_v2").collect();
/// assert_eq!(words, ["web", "parse", "HTTP", "Header", "v2"]);
/// ```
pub fn split_identifier(name: &str) -> impl Iterator<Item = &str> {
    words(name).flat_map(split_camel_case)
}

/// The runs of letters and digits in `text`.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_character(c)).filter(|word| !word.is_empty())
}

/// Indic scripts and Thai spell with combining marks, not all of which count as letters.
fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c))
}

pub(crate) fn split_camel_case(mut word: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let end = word
            .chars()
            .zip(word.char_indices().skip(1))
            .find(|&(previous, (at, _))| starts_part(previous, &word[at..]))
            .map_or(word.len(), |(_, (at, _))| at);
        let (part, rest) = word.split_at(end);
        word = rest;
        (!part.is_empty()).then_some(part)
    })
}

fn starts_part(previous: char, rest: &str) -> bool {
    let mut rest = rest.chars();
    if !rest.next().is_some_and(char::is_uppercase) {
        return false;
    }
    let mut lowercase = rest.take_while(|c| c.is_lowercase());
    // After an acronym or a number, a capital starts a word only if a word follows:
    // `HTTPServer` and `S3Bucket` split, but `URLs` and `IPv6` do not.
    previous.is_lowercase() || lowercase.nth(1).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_the_common_naming_styles() {
        for (name, expected) in [
            ("getWeather", "get Weather"),
            ("read_text-file", "read text file"),
            ("pay:Invoices.Get/v1", "pay Invoices Get v1"),
            ("XMLHttpRequest", "XML Http Request"),
            ("listS3Buckets", "list S3 Buckets"),
            ("listURLsByIPv6", "list URLs By IPv6"),
            ("MAX_SIZE", "MAX SIZE"),
            ("получитьПогоду", "получить Погоду"),
            ("__", ""),
        ] {
            let words: Vec<_> = split_identifier(name).collect();
            assert_eq!(words.join(" "), expected);
        }
    }
}
