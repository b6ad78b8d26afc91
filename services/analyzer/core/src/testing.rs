//! What the unit tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The same cases on every run.
pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(7410),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Boolean formulas in the given spelling, each with its value.
pub fn formulas(
    yes: &'static str,
    no: &'static str,
    and: &'static str,
    or: &'static str,
) -> impl Strategy<Value = (String, bool)> {
    let leaf =
        any::<bool>().prop_map(move |value| (if value { yes } else { no }.to_owned(), value));
    leaf.prop_recursive(4, 24, 3, move |inner| {
        prop_oneof![
            inner.clone().prop_map(|(text, value)| (format!("!({text})"), !value)),
            // No inner parentheses: "and" must bind tighter than "or".
            (inner.clone(), inner.clone(), inner).prop_map(move |((a, x), (b, y), (c, z))| {
                (format!("({a} {or} {b} {and} {c})"), x || (y && z))
            }),
        ]
    })
}
