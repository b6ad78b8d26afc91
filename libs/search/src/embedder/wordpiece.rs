//! BERT's uncased tokenizer.
//!
//! It is written here because `tokenizers` costs far more to build than this one algorithm, and
//! `rten-text` departs from the reference on Chinese, control characters and unknown words.

use std::collections::HashMap;

use serde::Deserialize;
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::UnicodeNormalization;

/// Longer words are unknown without a look at the vocabulary.
const MAX_WORD_CHARS: usize = 100;

type Vocabulary = HashMap<Box<str>, i32>;

pub struct WordPiece {
    word_starts: Vocabulary,
    /// The pieces written `##ing`, without their mark.
    continuations: Vocabulary,
    begin: i32,
    end: i32,
    unknown: i32,
}

/// What is needed of a `tokenizer.json`.
#[derive(Deserialize)]
struct TokenizerFile {
    normalizer: Normalizer,
    model: Model,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Normalizer {
    BertNormalizer { lowercase: bool },
}

#[derive(Deserialize)]
struct Model {
    vocab: Vocabulary,
}

impl WordPiece {
    pub fn from_json(json: &[u8]) -> Result<Self, String> {
        let TokenizerFile { normalizer, model } = serde_json::from_slice(json)
            .map_err(|error| format!("it is not a BERT tokenizer: {error}"))?;
        let Normalizer::BertNormalizer { lowercase: true } = normalizer else {
            return Err("only uncased models are supported".to_owned());
        };

        let special = |token| {
            let id = model.vocab.get(token).copied();
            id.ok_or_else(|| format!("its vocabulary lacks {token}"))
        };
        let continuations = model
            .vocab
            .iter()
            .filter_map(|(piece, &id)| Some((piece.strip_prefix("##")?.into(), id)));
        Ok(Self {
            begin: special("[CLS]")?,
            end: special("[SEP]")?,
            unknown: special("[UNK]")?,
            continuations: continuations.collect(),
            word_starts: model.vocab,
        })
    }

    /// At most `max_tokens` ids, the two markers included. A `[SEP]` in `text` is only text.
    pub fn encode(&self, text: &str, max_tokens: usize) -> Vec<i32> {
        let text = normalize(text);
        let pieces = text
            .split_whitespace()
            .flat_map(|word| self.pieces(word).unwrap_or_else(|| vec![self.unknown]));

        let mut tokens = vec![self.begin];
        tokens.extend(pieces.take(max_tokens - 2));
        tokens.push(self.end);
        tokens
    }

    /// Takes the longest known piece again and again. `None` if some part of the word is unknown.
    fn pieces(&self, mut word: &str) -> Option<Vec<i32>> {
        if word.chars().count() > MAX_WORD_CHARS {
            return None;
        }
        let mut pieces = Vec::new();
        let mut vocabulary = &self.word_starts;
        while !word.is_empty() {
            let (end, &id) = (1..=word.len())
                .rev()
                .find_map(|end| Some((end, vocabulary.get(word.get(..end)?)?)))?;
            pieces.push(id);
            word = &word[end..];
            vocabulary = &self.continuations;
        }
        Some(pieces)
    }
}

/// Lower case without accents, and with spaces around whatever is a word by itself.
fn normalize(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    for c in text.nfd().filter(|&c| !is_ignored(c)) {
        if is_punctuation(c) || is_ideograph(c) {
            normal.extend([' ', c, ' ']);
        } else {
            normal.extend(c.to_lowercase());
        }
    }
    normal
}

fn is_ignored(c: char) -> bool {
    match get_general_category(c) {
        Category::Control => !matches!(c, '\t' | '\n' | '\r'),
        Category::Format | Category::PrivateUse | Category::NonspacingMark => true,
        _ => c == char::REPLACEMENT_CHARACTER,
    }
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || get_general_category(c).abbreviation().starts_with('P')
}

fn is_ideograph(c: char) -> bool {
    matches!(c,
        '\u{3400}'..='\u{4dbf}'
        | '\u{4e00}'..='\u{9fff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{2a6df}'
        | '\u{2a700}'..='\u{2ceaf}'
        | '\u{2f800}'..='\u{2fa1f}'
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PIECES: [&str; 11] =
        ["[CLS]", "[SEP]", "[UNK]", "un", "und", "##o", "##ing", "cafe", "!", "天", "气"];

    fn tokenizer(lowercase: bool) -> Result<WordPiece, String> {
        let vocab: HashMap<_, _> = PIECES.into_iter().zip(0..).collect();
        let normalizer = json!({"type": "BertNormalizer", "lowercase": lowercase});
        let file = json!({"normalizer": normalizer, "model": {"vocab": vocab}});
        WordPiece::from_json(file.to_string().as_bytes())
    }

    fn encode(text: &str, max_tokens: usize) -> String {
        let ids = tokenizer(true).unwrap().encode(text, max_tokens);
        let pieces: Vec<_> = ids.into_iter().map(|id| PIECES[id as usize]).collect();
        pieces.join(" ")
    }

    #[test]
    fn takes_the_longest_pieces() {
        assert_eq!(encode("undoing", 9), "[CLS] und ##o ##ing [SEP]");
    }

    #[test]
    fn a_partly_known_word_is_unknown() {
        assert_eq!(encode("undox un", 9), "[CLS] [UNK] un [SEP]");
    }

    #[test]
    fn normalizes_as_bert_does() {
        assert_eq!(encode("CA\u{200b}FÉ!\n天气\0", 9), "[CLS] cafe ! 天 气 [SEP]");
    }

    #[test]
    fn keeps_the_end_marker_when_it_cuts() {
        assert_eq!(encode("undoing", 4), "[CLS] und ##o [SEP]");
    }

    #[test]
    fn refuses_a_cased_model() {
        assert_eq!(tokenizer(false).err().unwrap(), "only uncased models are supported");
    }
}
