//! Splits text where the tokenizer would, so that it can be counted a part at a time.

use std::iter;

const USUAL_BYTES: usize = 2 << 10;
/// Merging one word takes more than linear time, and dozens of times its size in memory.
const MOST_BYTES: usize = 16 << 10;

pub fn chunks(mut text: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let most = text.floor_char_boundary(MOST_BYTES);
        let bytes = text.as_bytes();
        let end = (USUAL_BYTES..most).find(|&at| {
            always_splits(bytes[at - 1], bytes[at]) || ends_han_sentence(&bytes[at - 3..])
        });
        let (chunk, rest) = text.split_at(end.unwrap_or(most));
        text = rest;
        (!chunk.is_empty()).then_some(chunk)
    })
}

/// Whether the pattern of `o200k_base` ends a word between these bytes, whatever surrounds them.
fn always_splits(before: u8, after: u8) -> bool {
    match before {
        b'0'..=b'9' => after.is_ascii() && !after.is_ascii_digit(),
        b'a'..=b'z' | b'A'..=b'Z' => {
            after.is_ascii() && !after.is_ascii_alphabetic() && after != b'\''
        }
        // These bytes start letters and signs of other scripts, but no kind of space.
        b'\n' => after.is_ascii_alphanumeric() || matches!(after, 0xc3..=0xe0 | 0xe4..),
        _ => before.is_ascii_graphic() && after == b' ',
    }
}

/// A Chinese character and a full stop. Chinese has no spaces to split at.
fn ends_han_sentence(bytes: &[u8]) -> bool {
    matches!(bytes, [0xe5..=0xe9, _, _, rest @ ..] if rest.starts_with("。".as_bytes()))
}
