//! Counts and cuts text in real `o200k_base` tokens.
//!
//! The vocabulary is loaded by the first call that needs it. Time is linear in the text, and the
//! spellings of special tokens, such as `<|endoftext|>`, are ordinary text.
//!
//! ```
//! assert_eq!(flotilla_tokens::count("Hello, world!"), 4);
//! assert_eq!(flotilla_tokens::head("Hello, world!", 2), "Hello,");
//! ```

mod chunks;

use tiktoken::CoreBpe;

use crate::chunks::chunks;

/// The bytes in the vocabulary's longest token.
const LONGEST_TOKEN: usize = 128;

fn vocabulary() -> &'static CoreBpe {
    tiktoken::get_encoding("o200k_base").expect("the vocabulary's feature is on")
}

/// The tokens in `text`.
///
/// The count is exact, except that 16 KiB without the end of a word are counted on their own,
/// which can cost a token more.
pub fn count(text: &str) -> usize {
    chunk_counts(text).sum()
}

/// Whether `text` has at most `max_tokens`. Reads no more of it than it takes to know.
pub fn fits(text: &str, max_tokens: usize) -> bool {
    if text.len() <= max_tokens {
        return true;
    }
    text.len().div_ceil(LONGEST_TOKEN) <= max_tokens
        && chunk_counts(text).try_fold(max_tokens, usize::checked_sub).is_some()
}

/// The start of `text`, within `max_tokens`. From four tokens on, it holds at least a character.
pub fn head(text: &str, max_tokens: usize) -> &str {
    cut(text, max_tokens, End::Head)
}

/// The end of `text`, within `max_tokens`.
pub fn tail(text: &str, max_tokens: usize) -> &str {
    cut(text, max_tokens, End::Tail)
}

/// `text` if it fits, else its start and its end around a mark that says how much is gone.
/// A budget too small for the mark gets an ellipsis, and a budget of zero nothing.
pub fn head_and_tail(text: &str, max_tokens: usize) -> String {
    if fits(text, max_tokens) {
        return text.to_owned();
    }
    let mark = |bytes: usize| format!("\n[… {bytes} bytes omitted …]\n");
    let mut room = max_tokens.checked_sub(count(&mark(text.len())));
    while let Some(tokens) = room {
        let start = to_last_line_end(head(text, tokens / 2));
        let end = from_first_line_start(tail(&text[start.len()..], tokens - count(start)));
        let joined = [start, &mark(text.len() - start.len() - end.len()), end].concat();
        match count(&joined).saturating_sub(max_tokens) {
            0 => return joined,
            excess => room = tokens.checked_sub(excess),
        }
    }
    head("…", max_tokens).to_owned()
}

/// Half a line can mislead, so it goes unless it is a large part of what is kept.
fn to_last_line_end(start: &str) -> &str {
    start.rfind('\n').filter(|&at| at >= start.len() * 3 / 4).map_or(start, |at| &start[..at])
}

fn from_first_line_start(end: &str) -> &str {
    end.find('\n').filter(|&at| at < end.len() / 4).map_or(end, |at| &end[at + 1..])
}

fn chunk_counts(text: &str) -> impl Iterator<Item = usize> {
    // Padding is the slowest text to merge, and its chunks are all alike.
    let mut last = ("", 0);
    chunks(text).map(move |chunk| {
        if chunk != last.0 {
            last = (chunk, vocabulary().count(chunk));
        }
        last.1
    })
}

#[derive(Clone, Copy)]
enum End {
    Head,
    Tail,
}

impl End {
    fn of(self, text: &str, bytes: usize) -> &str {
        match self {
            Self::Head => &text[..text.floor_char_boundary(bytes)],
            Self::Tail => &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..],
        }
    }
}

fn cut(text: &str, max_tokens: usize, end: End) -> &str {
    let mut bytes = max_tokens.saturating_add(1).saturating_mul(6);
    while bytes < text.len() && fits(end.of(text, bytes), max_tokens) {
        bytes = bytes.saturating_mul(2);
    }
    let mut kept = end.of(text, bytes);
    // A cut can change the tokens beside it, so what is left is counted again.
    while !fits(kept, max_tokens) {
        let tokens: Vec<u32> = chunks(kept).flat_map(|chunk| vocabulary().encode(chunk)).collect();
        let within = match end {
            End::Head => &tokens[..max_tokens],
            End::Tail => &tokens[tokens.len() - max_tokens..],
        };
        kept = end.of(kept, vocabulary().decode(within).len());
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn special_tokens_are_plain_text() {
        assert_eq!(count("<|endoftext|>"), 7);
    }

    #[test]
    fn no_token_is_longer_than_assumed() {
        let lengths = (0..200_100).map(|token| vocabulary().decode(&[token]).len());
        assert_eq!(lengths.max(), Some(LONGEST_TOKEN));
    }

    #[test]
    fn a_megabyte_of_spaces_is_counted() {
        assert_eq!(count(&" ".repeat(1 << 20)), (1 << 20) / LONGEST_TOKEN);
    }

    #[test]
    fn the_mark_says_how_much_is_gone() {
        let text: String = (1..=500).map(|number| format!("line {number}\n")).collect();
        let cut = head_and_tail(&text, 100);
        let (start, rest) = cut.split_once("\n[… ").unwrap();
        let (gone, end) = rest.split_once(" bytes omitted …]\n").unwrap();
        assert!(start.starts_with("line 1\n") && end.starts_with("line 4"), "{cut}");
        assert!(text.ends_with(end));
        assert_eq!(start.len() + gone.parse::<usize>().unwrap() + end.len(), text.len());
    }

    const TEXT: &str =
        "([a-cA-C]{1,5}|[0-9]{1,5}|[ \t\r\n]{1,3}|'s|[/.,{\"-]{1,2}|\\PC|[天。я🦀])*";

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn chunks_do_not_change_the_count(piece in TEXT) {
            let text = piece.repeat(10_000 / (piece.len() + 1));
            prop_assert_eq!(count(&text), vocabulary().count(&text));
        }

        #[test]
        fn cuts_keep_the_budget(text in TEXT, budget in 0..40_usize) {
            prop_assert_eq!(fits(&text, budget), count(&text) <= budget);
            prop_assert!(count(&head_and_tail(&text, budget)) <= budget);
            prop_assert!(count(tail(&text, budget)) <= budget);
            prop_assert!(count(head(&text, budget)) <= budget);
            prop_assert!(budget < 4 || text.is_empty() || !head(&text, budget).is_empty());
        }
    }
}
