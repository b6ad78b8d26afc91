//! A text's meaning as a direction.

use std::fmt;
use std::sync::Arc;

/// A vector of length one. Clones share their numbers.
#[derive(Clone, PartialEq)]
pub struct Embedding(Arc<[f32]>);

impl Embedding {
    /// Scales `values` to length one. `None` if they have no direction: all zero, or not finite.
    pub fn new(values: &[f32]) -> Option<Self> {
        let length = dot(values, values).sqrt();
        length.is_normal().then(|| Self(values.iter().map(|value| value / length).collect()))
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, exactly. `None` if it is no unit vector.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (numbers, []) = bytes.as_chunks() else {
            return None;
        };
        let values: Arc<[f32]> = numbers.iter().copied().map(f32::from_le_bytes).collect();
        let is_unit = (dot(&values, &values) - 1.0).abs() < 1e-3;
        is_unit.then_some(Self(values))
    }

    /// The values as little-endian 32-bit floats.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    /// One number for each dimension.
    pub fn values(&self) -> &[f32] {
        &self.0
    }

    /// The similarity, from -1 to 1. `None` if the dimensions differ, as between two models.
    pub fn cosine(&self, other: &Self) -> Option<f32> {
        (self.0.len() == other.0.len()).then(|| dot(&self.0, &other.0).clamp(-1.0, 1.0))
    }
}

impl fmt::Debug for Embedding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Embedding({} dimensions)", self.0.len())
    }
}

/// Keeps several sums, because the compiler may not reorder a single one to vectorise it.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 16;
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b.as_chunks::<LANES>();

    let mut sums = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.into_iter().chain(rest).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn embedding(values: &[f32]) -> Embedding {
        Embedding::new(values).unwrap()
    }

    #[test]
    fn has_length_one() {
        assert_eq!(embedding(&[3.0, -4.0]).values(), [0.6, -0.8]);
        assert_eq!(embedding(&[2.0; 25]).values(), [0.2; 25]);
    }

    #[test]
    fn needs_a_direction() {
        for values in [&[][..], &[0.0], &[1.0, f32::NAN], &[f32::INFINITY]] {
            assert_eq!(Embedding::new(values), None);
        }
    }

    #[test]
    fn compares_only_equal_dimensions() {
        let east = embedding(&[1.0, 0.0]);
        assert_eq!(east.cosine(&embedding(&[3.0, 4.0])), Some(0.6));
        assert_eq!(east.cosine(&embedding(&[1.0])), None);
    }

    #[test]
    fn survives_storage_exactly() {
        assert_eq!(embedding(&[1.0]).to_bytes(), [0, 0, 0x80, 0x3f]);
        let original = embedding(&[0.1, -0.7, 0.3]);
        assert_eq!(Embedding::from_bytes(&original.to_bytes()), Some(original));
    }

    #[test]
    fn refuses_damaged_bytes() {
        let bytes = embedding(&[3.0, 4.0]).to_bytes();
        for damaged in [&bytes[..7], &bytes[..4], &[], &[0xff; 8]] {
            assert_eq!(Embedding::from_bytes(damaged), None);
        }
    }
}
