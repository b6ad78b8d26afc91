//! Small stand-ins for vectors, which are quick to compare with a query's.

use std::array::from_fn;

use flotilla_search::Embedding;

/// The compiler does twice as well with products in blocks of this size as with a plain loop.
const BLOCK: usize = 32;

pub enum Sketch {
    /// A byte for each dimension, which ranks as the vector would.
    Steps { step: f32, values: Box<[[i8; BLOCK]]> },
    /// A bit for each dimension, the first one highest, which is good for a shortlist.
    Signs(Box<[u8]>),
}

impl Sketch {
    pub fn steps_of(embedding: &Embedding) -> Self {
        let values = embedding.values();
        let step = values.iter().fold(0.0, |largest, value| value.abs().max(largest)) / 127.0;
        // Rounds, without the call that `round` is on plain x86-64.
        let steps = |value: f32| (value / step + 0.5_f32.copysign(value)) as i8;
        Self::Steps { step, values: in_blocks(values, steps) }
    }

    pub fn is_rough(&self) -> bool {
        matches!(self, Self::Signs(_))
    }
}

/// A query's vector, prepared for either kind of sketch.
pub struct Target {
    /// Small enough that the sum of the products fits 32 bits in any number of dimensions.
    steps: Box<[[i16; BLOCK]]>,
    /// For each eight dimensions, and each byte of signs, the sum of those that are positive.
    sums: Vec<[f32; 256]>,
}

impl Target {
    pub fn new(embedding: &Embedding) -> Self {
        let values = embedding.values();
        let sums = |eight: &[f32]| {
            from_fn(|signs| {
                let positive = eight.iter().enumerate().filter(|(bit, _)| signs & 0x80 >> bit != 0);
                positive.map(|(_, value)| value).sum()
            })
        };
        Self {
            steps: in_blocks(values, |value| (value * 8192.0) as i16),
            sums: values.chunks(8).map(sums).collect(),
        }
    }

    /// Higher is nearer, among sketches of one kind.
    pub fn nearness(&self, sketch: &Sketch) -> f32 {
        match sketch {
            Sketch::Steps { step, values } => {
                step * values.iter().zip(&self.steps).map(|(a, b)| dot(a, b)).sum::<i32>() as f32
            }
            Sketch::Signs(signs) => {
                signs.iter().zip(&self.sums).map(|(&byte, sums)| sums[usize::from(byte)]).sum()
            }
        }
    }
}

/// The last is filled with zeros.
fn in_blocks<T>(values: &[f32], convert: impl Fn(f32) -> T) -> Box<[[T; BLOCK]]> {
    let block =
        |values: &[f32]| from_fn(|index| convert(values.get(index).copied().unwrap_or(0.0)));
    values.chunks(BLOCK).map(block).collect()
}

fn dot(row: &[i8; BLOCK], target: &[i16; BLOCK]) -> i32 {
    row.iter().zip(target).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_are_weighed_by_the_query() {
        let values = [0.0, 0.6, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -0.8];
        let target = Target::new(&Embedding::new(&values).unwrap());
        let nearness = |signs: [u8; 2]| target.nearness(&Sketch::Signs(signs.into()));
        assert!((nearness([0b0100_0000, 0]) - 0.6).abs() < 1e-6);
        assert!((nearness([0b1111_1111, 0b0100_0000]) + 0.2).abs() < 1e-6);
    }
}
