//! For any text, question and budget: no panic, never over the budget, and nothing lost.

use flotilla_summarizer_core::{first_page, summarize};
use flotilla_tokens::count;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{diffs, logs, records, texts};

/// What the readers of the kinds look for, and what is hard to cut.
const PIECE: &str = "\\PC{0,6}|[ \t\r\n]{1,9}|[\\[\\]{}\",;:|.#=+-]{1,4}|[0-9]{1,22}|[天я🦀İ\u{301}\0]{1,40}|\
    \x1b\\[3|<\\|endoftext\\|>|\nerror: |\n@@ -1,9 \\+1 @@\n|\n## |\n```|12:30:01 |\\\\ud800";
const WORD: &str = "\\PC{0,5}|largest|top|not|over|between|and|or|than|before|errors|amount|city|Oslo|\
    votes|locked|when|K-45|r-45|oven7\\.rs|2031|-?[0-9]{1,30}|[<>=\"]|маяк|灯塔";

fn noise() -> impl Strategy<Value = String> {
    let pieces = prop::collection::vec(PIECE, 1..40);
    (pieces, 1..60_usize).prop_map(|(pieces, times)| pieces.concat().repeat(times))
}

/// An output of some kind, cut short and damaged.
fn output() -> impl Strategy<Value = String> {
    let outputs = vec![
        logs::service_log(),
        logs::build_log(),
        records::csv(","),
        records::aligned(),
        records::tickets().to_string(),
        format!("{:#}", records::tickets()),
        diffs::diff(),
        texts::english(),
    ];
    let damage = prop::collection::vec((any::<Index>(), PIECE), 0..6);
    (select(outputs), 2000..30_000_usize, damage).prop_map(|(mut text, length, damage)| {
        text.truncate(text.floor_char_boundary(length));
        for (place, piece) in damage {
            text.insert_str(text.floor_char_boundary(place.index(text.len())), &piece);
        }
        text
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(200),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_summary_keeps_its_budget(
        text in prop_oneof![1 => noise(), 3 => output()],
        words in prop::collection::vec(WORD, 0..7),
        budget in prop_oneof![0..100_usize, 100..130_usize, 100..900_usize],
    ) {
        let summary = summarize(&text, budget, &words.join(" "));
        prop_assert!(count(&summary.text) <= budget);
        prop_assert!(budget == 0 || text.is_empty() || !summary.text.is_empty());
        // Hash tables are seeded anew each time, and must not show.
        prop_assert_eq!(summarize(&text, budget, &words.join(" ")), summary);
    }

    #[test]
    fn pages_restore_the_original(text in noise(), budget in 100..600_usize) {
        let mut joined = String::new();
        while joined.len() < text.len() {
            let page = first_page(&text[joined.len()..], budget);
            prop_assert!(!page.is_empty() && count(page) <= budget);
            joined.push_str(page);
        }
        prop_assert_eq!(joined, text);
    }
}
