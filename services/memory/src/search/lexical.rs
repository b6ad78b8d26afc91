//! BM25 with a workspace's own statistics, and which chunks are worth scoring.
//!
//! Neither engine's ranking serves: FTS5's mixes workspaces, that of Postgres ignores how rare a
//! term is, and both score every chunk that shares a word with the query, however common.

use flotilla_search::idf;

use crate::store::Workspace;

/// Chunks are all short, so repeats and length count for less than among whole documents.
const K1: f32 = 0.9;
const B: f32 = 0.4;

/// Of a longer query, the rarest terms are used.
const MAX_TERMS: usize = 64;
/// Terms are rare while, together, they are in at most this many chunks.
const RARE_CHUNKS: usize = 1000;
/// How many chunks each probe for common terms reads.
const COMMON_CHUNKS: usize = 400;
/// Fewer within a tag or a source, where a probe passes over many chunks for each that it keeps.
const COMMON_LABELLED_CHUNKS: usize = 100;
/// Of the common terms, this many of the rarest are tried in pairs.
const PAIRED_TERMS: usize = 4;
/// A common term is telling if at most one chunk in this many holds it.
const TELLING_ONE_IN: usize = 10;

pub struct Query {
    /// The rarest first.
    terms: Vec<Term>,
    chunks: usize,
    mean_length: f32,
}

struct Term {
    text: String,
    ending: u64,
    chunks: usize,
    weight: f32,
}

/// The last eight bytes, which tell most terms apart: all begin with their workspace.
fn ending(term: &str) -> u64 {
    term.bytes().fold(0, |ending, byte| ending << 8 | u64::from(byte))
}

/// Asks for `most` chunks that hold every term of one of the `groups`.
#[derive(Debug, PartialEq)]
pub struct Probe<'a> {
    pub groups: Vec<Vec<&'a str>>,
    pub most: usize,
    /// Whether it is needed only if those before it found little.
    pub is_fallback: bool,
}

impl Query {
    /// `frequencies` says how many of the workspace's chunks hold each term of the query.
    pub fn new(workspace: &Workspace, frequencies: Vec<(String, i64)>) -> Self {
        let term = |(text, chunks): (String, i64)| {
            // The workspace was read a moment earlier, and may have grown.
            let weight = idf(workspace.chunks.max(chunks) as usize, chunks as usize);
            Term { ending: ending(&text), text, chunks: chunks as usize, weight }
        };
        let mut terms: Vec<_> = frequencies.into_iter().map(term).collect();
        terms.sort_by(|a, b| (a.chunks, &a.text).cmp(&(b.chunks, &b.text)));
        terms.truncate(MAX_TERMS);
        let chunks = workspace.chunks.max(1) as usize;
        Self { terms, chunks, mean_length: workspace.terms.max(1) as f32 / chunks as f32 }
    }

    /// Every chunk with a rare term, then those with all common terms, with two, and with one.
    pub fn probes(&self, is_within_labels: bool) -> Vec<Probe<'_>> {
        let mut chunks = 0;
        let is_rare = |term: &&Term| {
            chunks += term.chunks;
            chunks <= RARE_CHUNKS
        };
        let texts: Vec<&str> = self.terms.iter().map(|term| &*term.text).collect();
        let (rare, common) = texts.split_at(self.terms.iter().take_while(is_rare).count());

        // Terms that are in much of the workspace say little, and are the dearest to look up.
        let is_telling = |term: &&Term| term.chunks <= self.chunks / TELLING_ONE_IN;
        let telling = self.terms[rare.len()..].iter().take_while(is_telling).count();
        let paired = &common[..telling.min(PAIRED_TERMS)];
        let mut pairs = Vec::new();
        for (index, first) in paired.iter().enumerate().filter(|_| common.len() > 2) {
            pairs.extend(paired[index + 1..].iter().map(|second| vec![*first, *second]));
        }
        let all = if common.len() > 1 { vec![common.to_vec()] } else { Vec::new() };

        let most = if is_within_labels { COMMON_LABELLED_CHUNKS } else { COMMON_CHUNKS };
        let probe = |groups, is_fallback| Probe { groups, most, is_fallback };
        let rare = rare.iter().map(|term| vec![*term]).collect();
        let rare = Probe { groups: rare, most: RARE_CHUNKS, is_fallback: false };
        let singly = common.iter().map(|term| probe(vec![vec![*term]], true));
        let probes = [rare, probe(all, telling == 0), probe(pairs, false)].into_iter();
        probes.chain(singly).filter(|probe| !probe.groups.is_empty()).collect()
    }

    /// The score of a chunk, given its terms with a space between them.
    pub fn score(&self, terms: &str) -> f32 {
        let (mut frequencies, mut length) = ([0.0; MAX_TERMS], 0.0);
        for text in terms.split_ascii_whitespace() {
            length += 1.0;
            let ending = ending(text);
            let is_it = |term: &Term| term.ending == ending && term.text == text;
            if let Some(index) = self.terms.iter().position(is_it) {
                frequencies[index] += 1.0;
            }
        }
        let half_saturation = K1 * (1.0 - B + B * length / self.mean_length);
        let earned = |(term, frequency): (&Term, f32)| {
            term.weight * frequency / (frequency + half_saturation)
        };
        self.terms.iter().zip(frequencies).map(earned).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(frequencies: &[(&str, i64)]) -> Query {
        let workspace = Workspace { id: 1, chunks: 100_000, terms: 400_000, deletions: 0 };
        Query::new(&workspace, frequencies.iter().map(|&(term, n)| (term.into(), n)).collect())
    }

    #[test]
    fn a_rare_term_outweighs_a_repeated_common_one() {
        let query = query(&[("owl", 3), ("tree", 20_000)]);
        assert!(query.score("owl a b c") > query.score("tree tree tree tree"));
        assert!(query.score("owl") > query.score("owl a b c"));
        assert_eq!(query.score("a b"), 0.0);
    }

    #[test]
    fn common_terms_are_probed_together_before_singly() {
        let query = query(&[("c", 9000), ("owl", 3), ("a", 5000), ("b", 7000)]);
        let spelled = |probe: &Probe| Vec::from_iter(probe.groups.iter().map(|all| all.join("&")));
        let probes: Vec<_> =
            query.probes(false).iter().map(|probe| spelled(probe).join("|")).collect();
        assert_eq!(probes, ["owl", "a&b&c", "a&b|a&c|b&c", "a", "b", "c"]);
    }
}
