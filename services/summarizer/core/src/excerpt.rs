//! Parts of a text, chosen in any order and shown in their own, with every gap marked.

use std::collections::BTreeMap;
use std::ops::Range;

use flotilla_tokens::count;

use crate::page::counted;

/// After so many parts in a row have not fitted, the rest are not worth pricing.
const PATIENCE: usize = 40;

pub struct Excerpt<'a> {
    units: &'a [&'a str],
    noun: &'static str,
    /// Each with the space or line end that follows it.
    chosen: BTreeMap<usize, String>,
    budget: usize,
    spent: usize,
    refusals: usize,
}

impl<'a> Excerpt<'a> {
    /// An excerpt of `units`, each of which is one `noun`.
    pub fn new(units: &'a [&'a str], noun: &'static str, budget: usize) -> Self {
        let mut excerpt =
            Self { units, noun, chosen: BTreeMap::new(), budget, spent: 0, refusals: 0 };
        excerpt.spent = excerpt.gap_price(0..units.len());
        excerpt
    }

    pub fn has(&self, index: usize) -> bool {
        self.chosen.contains_key(&index)
    }

    pub fn is_full(&self) -> bool {
        self.refusals >= PATIENCE
    }

    /// Shows the unit at `index` as `text`, if that fits. Returns whether it is shown.
    pub fn offer(&mut self, index: usize, text: String) -> bool {
        if self.has(index) {
            return true;
        }
        let start = self.chosen.range(..index).next_back().map_or(0, |(&at, _)| at + 1);
        let end = self.chosen.range(index..).next().map_or(self.units.len(), |(&at, _)| at);
        let marks = self.gap_price(start..index) + self.gap_price(index + 1..end);
        let spent = (self.spent + marks + count(&text)).saturating_sub(self.gap_price(start..end));
        if spent > self.budget {
            self.refusals += 1;
            return false;
        }
        self.chosen.insert(index, text);
        (self.spent, self.refusals) = (spent, 0);
        true
    }

    pub fn finish(self) -> String {
        let mut text = String::new();
        let mut next = 0;
        for (&index, shown) in &self.chosen {
            text.extend(self.mark(next..index));
            text.push_str(shown);
            next = index + 1;
        }
        text.extend(self.mark(next..self.units.len()));
        text.trim_end().to_owned()
    }

    fn gap_price(&self, gap: Range<usize>) -> usize {
        self.mark(gap).map_or(0, |mark| count(&mark))
    }

    /// A few empty lines are no loss.
    fn mark(&self, gap: Range<usize>) -> Option<String> {
        let is_blank =
            gap.len() <= 4 && self.units[gap.clone()].iter().all(|u| u.trim().is_empty());
        (!is_blank).then(|| format!("[… {}]\n", counted(gap.len(), self.noun)))
    }
}

/// The places of the positive scores, best first, and the earlier first among equals.
pub fn ranked(scores: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).filter(|&index| scores[index] > 0.0).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}
