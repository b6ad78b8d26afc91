//! Lines written one after another, within a budget.

use flotilla_tokens::count;

/// What to hold back for a short mark, such as `[… 1234 more rows]`.
pub const MARK_TOKENS: usize = 9;

/// The tokens of `line` with its line end.
pub fn price(line: &str) -> usize {
    count(&[line, "\n"].concat())
}

/// The tokens of `lines`, if they are at most `budget`. Reads no further than that.
pub fn total_within(lines: impl IntoIterator<Item: AsRef<str>>, budget: usize) -> Option<usize> {
    lines.into_iter().try_fold(0, |total, line| {
        Some(total + price(line.as_ref())).filter(|&total| total <= budget)
    })
}

/// `1 line`, `2 lines`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub struct Page {
    text: String,
    left: usize,
}

impl Page {
    pub fn new(budget: usize) -> Self {
        Self { text: String::new(), left: budget }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// Adds `lines` if they fit.
    pub fn push(&mut self, lines: &str) -> bool {
        self.push_leaving(lines, 0)
    }

    /// Adds `lines` if they fit with `spare` tokens left over.
    pub fn push_leaving(&mut self, lines: &str, spare: usize) -> bool {
        if lines.is_empty() {
            return true;
        }
        let price = price(lines);
        let fits = price + spare <= self.left;
        if fits {
            self.left -= price;
            self.text.extend([lines, "\n"]);
        }
        fits
    }

    /// Adds lines until one does not fit, and then a mark for the rest of the `total`.
    pub fn push_list(
        &mut self,
        lines: impl IntoIterator<Item: AsRef<str>>,
        total: usize,
        noun: &str,
    ) {
        let mut missing = total;
        for line in lines {
            if !self.push_leaving(line.as_ref(), if missing > 1 { MARK_TOKENS } else { 0 }) {
                break;
            }
            missing = missing.saturating_sub(1);
        }
        if missing > 0 {
            self.push(&format!("[… {}]", counted(missing, &format!("more {noun}"))));
        }
    }

    pub fn finish(mut self) -> String {
        self.text.pop();
        self.text
    }
}
