//! Orders candidates by their words, their meaning and their neighbours.

use std::collections::{HashMap, HashSet};

use flotilla_search::fuse;

use crate::store::Neighbours;

const MEANING_WEIGHT: f32 = 0.5;
/// How many of the best chunks lend to their neighbours.
pub const LENDERS: usize = 50;
/// The share of its lead over the other chunks that one lends. Being below 1, and the same in
/// both directions, it never lets a neighbour overtake the best match.
const LENT_SHARE: f32 = 0.6;

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub chunk: i64,
    pub memory: i64,
    pub bm25: f32,
    pub cosine: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranked {
    pub chunk: i64,
    pub memory: i64,
    pub score: f32,
}

/// Those that match at all, the best first. Each method's best candidate sets its scale.
pub fn fused(candidates: &[Candidate], is_hybrid: bool) -> Vec<Ranked> {
    // The zero at the end makes each scale start at zero, not at the worst candidate.
    let column = |of: fn(&Candidate) -> f32| Vec::from_iter(candidates.iter().map(of).chain([0.0]));
    let weight = if is_hybrid { MEANING_WEIGHT } else { 0.0 };
    let scores = fuse(&column(|it| it.cosine.max(0.0)), &column(|it| it.bm25), weight);

    let scored = candidates.iter().zip(scores).filter(|(_, score)| *score > 0.0);
    sorted(scored.map(|(it, score)| Ranked { chunk: it.chunk, memory: it.memory, score }))
}

/// Lifts the chunks near a good match in a thread: an answer often follows the words that were
/// asked about. The best score stays what it was.
pub fn lifted(ranking: &[Ranked], neighbours: &[Neighbours]) -> Vec<Ranked> {
    let scores: HashMap<_, _> = ranking.iter().map(|it| (it.chunk, it.score)).collect();
    let ordinary = ranking.get(LENDERS).map_or(0.0, |it| it.score);
    let mut lifts = HashMap::<i64, f32>::new();
    for (lender, neighbours) in neighbours {
        let lent = LENT_SHARE * scores.get(lender).map_or(0.0, |score| score - ordinary);
        for neighbour in neighbours {
            let lift = lifts.entry(*neighbour).or_default();
            *lift = lift.max(lent);
        }
    }

    let lift =
        |it: &Ranked| Ranked { score: it.score + lifts.get(&it.chunk).unwrap_or(&0.0), ..*it };
    let mut lifted = sorted(ranking.iter().map(lift));
    let scale = ranking.first().zip(lifted.first()).map_or(1.0, |(old, new)| old.score / new.score);
    lifted.iter_mut().for_each(|it| it.score *= scale);
    lifted
}

/// The best chunk of each of the `most` best memories.
pub fn best_of_each_memory(ranking: Vec<Ranked>, most: usize) -> Vec<Ranked> {
    let mut seen = HashSet::new();
    ranking.into_iter().filter(|it| seen.insert(it.memory)).take(most).collect()
}

/// Of two that tie, the newer comes first.
fn sorted(ranking: impl Iterator<Item = Ranked>) -> Vec<Ranked> {
    let mut ranking = Vec::from_iter(ranking);
    ranking.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.chunk.cmp(&a.chunk)));
    ranking
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate(chunk: i64, bm25: f32, cosine: f32) -> Candidate {
        Candidate { chunk, memory: chunk, bm25, cosine }
    }

    fn order(ranking: &[Ranked]) -> Vec<i64> {
        ranking.iter().map(|it| it.chunk).collect()
    }

    #[test]
    fn words_and_meaning_count_equally() {
        let candidates =
            [candidate(1, 4.0, 0.125), candidate(2, 0.0, 0.5), candidate(3, 0.0, -0.1)];
        let scores = |hybrid| Vec::from_iter(fused(&candidates, hybrid).iter().map(|it| it.score));
        assert_eq!(scores(true), [0.625, 0.5]);
        assert_eq!(scores(false), [1.0]);
    }

    #[test]
    fn a_neighbour_rises_but_not_above_the_match() {
        let candidates = [candidate(1, 9.0, 0.0), candidate(2, 2.0, 0.0), candidate(7, 3.0, 0.0)];
        let ranking = fused(&candidates, false);
        assert_eq!(order(&ranking), [1, 7, 2]);
        let lifted = lifted(&ranking, &[(1, vec![2]), (2, vec![1])]);
        assert_eq!(order(&lifted), [1, 2, 7]);
        assert!((lifted[0].score - 1.0).abs() < 1e-6);
    }
}
