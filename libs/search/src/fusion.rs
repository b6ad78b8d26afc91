//! One ranking from two.

/// The weighted sum of two scores for each document, after scaling each method's scores to 0..1.
///
/// `dense_weight` is the share of `dense`, and `lexical` has the rest. The result is relative to
/// the other documents: it orders them, but does not say whether the best is any good.
///
/// # Panics
///
/// If the slices differ in length.
pub fn fuse(dense: &[f32], lexical: &[f32], dense_weight: f32) -> Vec<f32> {
    assert_eq!(dense.len(), lexical.len(), "each document needs both scores");
    scaled(dense)
        .zip(scaled(lexical))
        .map(|(dense, lexical)| dense_weight * dense + (1.0 - dense_weight) * lexical)
        .collect()
}

/// Min-max scaling. Scores that are all equal tell nothing apart, and become zero.
fn scaled(scores: &[f32]) -> impl Iterator<Item = f32> {
    let min = scores.iter().copied().fold(f32::INFINITY, f32::min);
    let max = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let range = if max > min { max - min } else { 1.0 };
    scores.iter().map(move |score| (score - min) / range)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weighs_scaled_scores() {
        let fused = fuse(&[-0.5, 0.0, 0.5], &[8.0, 0.0, 4.0], 0.75);
        assert_eq!(fused, [0.25, 0.375, 0.875]);
    }

    #[test]
    fn a_method_without_an_opinion_adds_nothing() {
        assert_eq!(fuse(&[0.25, 0.5], &[3.0, 3.0], 0.75), [0.0, 0.75]);
    }
}
