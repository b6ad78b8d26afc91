//! Cuts a text into pieces that the embedding model can read whole.

use std::iter;

/// The default model reads 256 tokens. Costs are in quarters of a token, estimated without the
/// model, so that a text is cut the same way whether or not one is loaded.
const BUDGET: usize = 250 * 4;

/// Where a chunk may end, the most natural first.
const BOUNDARIES: [&[&str]; 5] = [
    &["\n\n", "\n\r\n"],
    &[".\n", "!\n", "?\n", ".\r\n", ". ", "! ", "? ", "。", "！", "？"],
    &["\n"],
    &["; ", ", ", "，", "、"],
    &[" ", "\t"],
];

/// The chunks of `text`. End to end, they are `text` again.
pub fn chunks(mut text: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let (chunk, rest) = text.split_at(end_of_chunk(text));
        text = rest;
        (!chunk.is_empty()).then_some(chunk)
    })
}

fn end_of_chunk(text: &str) -> usize {
    let mut spent = 0;
    let overrun = text.char_indices().find(|&(_, character)| {
        spent += cost(character);
        spent > BUDGET
    });
    let Some((most, _)) = overrun else { return text.len() };

    // An earlier boundary would leave a scrap too short to mean much.
    let least = text.floor_char_boundary(most / 3);
    let end_after = |mark: &&str| Some(least + text[least..most].rfind(mark)? + mark.len());
    let last_of = |marks: &&[&str]| marks.iter().filter_map(end_after).max();
    BOUNDARIES.iter().find_map(last_of).unwrap_or(most)
}

fn cost(character: char) -> usize {
    match character {
        'a'..='z' | ' ' | '\t' | '\r' | '\n' => 1,
        'A'..='Z' | '0'..='9' => 2,
        _ => 4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_text_is_one_chunk() {
        assert_eq!(Vec::from_iter(chunks("One.\n\nTwo.")), ["One.\n\nTwo."]);
    }

    #[test]
    fn paragraphs_are_preferred_to_sentences_and_sentences_to_words() {
        let sentence = "The tide turns at the harbour wall. ";
        for gap in ["\n\n", "\r\n\r\n"] {
            let paragraph = sentence.repeat(15) + gap;
            assert_eq!(Vec::from_iter(chunks(&paragraph.repeat(3))), [&*paragraph; 3]);
        }
        assert!(chunks(&sentence.repeat(100)).all(|chunk| chunk.ends_with("wall. ")));
    }

    #[test]
    fn any_text_is_kept_whole_in_chunks_that_fit() {
        let pieces = ["word", " ", "\n", "\n\n", ". ", "。", "天", "🦀", "\0", "9", "é"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let pieces = &pieces[random.usize(..pieces.len())..];
            let text: String =
                (0..random.usize(..2000)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(String::from_iter(chunks(&text)), text);
            assert!(chunks(&text).all(|chunk| chunk.chars().map(cost).sum::<usize>() <= BUDGET));
        }
    }
}
