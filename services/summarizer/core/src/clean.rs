//! Removes what a terminal would not show.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Colour codes, also where a pager has spelt the escape as `^[`, and other control sequences.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\x1b\[[0-9;?]*[A-Za-z]|\^\[\[[0-9;]*[mK]|\x1b\][ -~]{0,500}(\x07|\x1b\\)|\x1b\(B")
});

/// Compiles one of this crate's own patterns.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// `text` without a byte order mark and colour codes, and with every line ended by `\n`.
pub fn clean(text: &str) -> Cow<'_, str> {
    let text = UNSEEN.replace_all(text.trim_start_matches('\u{feff}'), "");
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// Up to `most` items, spread evenly, for guesses that need not read everything.
pub fn sample<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> + Clone {
    let taken = items.len().min(most);
    (0..taken).map(move |index| &items[index * items.len() / taken])
}

/// The share of `items` that pass `test`, or zero of none.
pub fn share<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> bool) -> f32 {
    let (passed, all) =
        items.into_iter().fold((0, 0), |(passed, all), item| (passed + test(item) as u32, all + 1));
    passed as f32 / all.max(1) as f32
}
