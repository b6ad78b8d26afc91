//! How alike two names look, for "did you mean".

use crate::split_identifier;

/// Edit distance is quadratic, and one of the names is whatever a caller sent.
const MAX_COMPARED_CHARS: usize = 128;

/// What a name that is right but for its qualifier keeps of its score.
const UNQUALIFIED_WEIGHT: f32 = 0.9;

/// How likely `typed` is a misspelling of `name`, from 0 to 1. From about 0.6 it is worth offering.
///
/// Case and punctuation are ignored, and swapping two letters is one mistake. Leaving out or
/// mistaking the qualifier (`files:` in `files:read`, `Cart.` in `Cart.Add`) costs little.
pub fn spelling_similarity(typed: &str, name: &str) -> f32 {
    let whole = similarity(typed, name);
    let unqualified = similarity(last_segment(typed), last_segment(name));
    // The whole name has a say, so that the nearer qualifier wins among equal last segments.
    whole.max(UNQUALIFIED_WEIGHT * unqualified + (1.0 - UNQUALIFIED_WEIGHT) * whole)
}

fn last_segment(name: &str) -> &str {
    name.rsplit([':', '.', '/']).next().unwrap_or(name)
}

fn similarity(a: &str, b: &str) -> f32 {
    let (a, b) = (letters(a), letters(b));
    let longest = a.chars().count().max(b.chars().count());
    if longest == 0 {
        return 0.0;
    }
    1.0 - strsim::osa_distance(&a, &b) as f32 / longest as f32
}

fn letters(name: &str) -> String {
    split_identifier(name)
        .flat_map(str::chars)
        .flat_map(char::to_lowercase)
        .take(MAX_COMPARED_CHARS)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignores_the_naming_style() {
        assert_eq!(spelling_similarity("filesReadFile", "files:read_file"), 1.0);
    }

    #[test]
    fn a_swap_is_one_mistake() {
        assert!((spelling_similarity("ehco", "echo") - 0.75).abs() < 1e-6);
    }

    #[test]
    fn forgives_a_missing_qualifier() {
        assert!(spelling_similarity("echo", "everything:echo") > 0.9);
        assert!(spelling_similarity("GetInvoice", "pay:Billing.GetInvoice") > 0.9);
    }

    #[test]
    fn prefers_the_nearer_qualifier() {
        let score = |name| spelling_similarity("doc:search", name);
        assert!(score("docs:search") > score("web:search"));
    }

    #[test]
    fn unrelated_names_score_low() {
        assert!(spelling_similarity("send_email", "files:read_file") < 0.5);
        assert_eq!(spelling_similarity("", "echo"), 0.0);
        assert_eq!(spelling_similarity("?", "!"), 0.0);
    }
}
