//! Follows `#if`, `#elif`, `#else`, `#endif`, `#define` and `#undef` through a file.

use std::collections::{HashMap, HashSet};

use crate::limits;

pub struct Directives<'a> {
    project_symbols: &'a HashSet<String>,
    /// What `#define` and `#undef` changed.
    file_symbols: HashMap<&'a str, bool>,
    /// One for each open `#if`.
    branches: Vec<Branch>,
    is_malformed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Active,
    /// No condition has held so far.
    Waiting,
    /// An earlier branch was taken, or the whole `#if` is in inactive text.
    Closed,
}

impl<'a> Directives<'a> {
    pub fn new(project_symbols: &'a HashSet<String>) -> Self {
        Self {
            project_symbols,
            file_symbols: HashMap::new(),
            branches: Vec::new(),
            is_malformed: false,
        }
    }

    pub fn is_active(&self) -> bool {
        self.branches.last().is_none_or(|&branch| branch == Branch::Active)
    }

    /// Meaningful at the end of the file.
    pub fn is_well_formed(&self) -> bool {
        !self.is_malformed && self.branches.is_empty()
    }

    /// Takes the rest of a line after its `#`.
    pub fn apply(&mut self, line: &'a str) {
        let line = line.split_once("//").map_or(line, |(code, _comment)| code);
        let (keyword, argument) = split_word(line.trim_start());
        match keyword {
            "if" => {
                let branch = if self.is_active() { self.test(argument) } else { Branch::Closed };
                self.branches.push(branch);
            }
            "elif" => self.next_branch(argument),
            "else" => self.next_branch("true"),
            "endif" => self.is_malformed |= self.branches.pop().is_none(),
            "define" | "undef" if self.is_active() => {
                self.file_symbols.insert(argument.trim(), keyword == "define");
            }
            _ => {}
        }
    }

    fn next_branch(&mut self, condition: &str) {
        let branch = match self.branches.pop() {
            Some(Branch::Waiting) => self.test(condition),
            Some(_) => Branch::Closed,
            None => return self.is_malformed = true,
        };
        self.branches.push(branch);
    }

    fn test(&mut self, condition: &str) -> Branch {
        let mut parser = Condition { rest: condition, directives: self };
        let truth = parser.any(0).filter(|_| parser.rest.trim().is_empty());
        self.is_malformed |= truth.is_none();
        if truth == Some(true) { Branch::Active } else { Branch::Waiting }
    }

    fn is_defined(&self, symbol: &str) -> bool {
        self.file_symbols
            .get(symbol)
            .copied()
            .unwrap_or_else(|| self.project_symbols.contains(symbol))
    }
}

/// Evaluates while it parses. `None` means malformed.
struct Condition<'a> {
    rest: &'a str,
    directives: &'a Directives<'a>,
}

impl Condition<'_> {
    fn any(&mut self, depth: usize) -> Option<bool> {
        let mut truth = self.all(depth)?;
        while self.eat("||") {
            truth |= self.all(depth)?;
        }
        Some(truth)
    }

    fn all(&mut self, depth: usize) -> Option<bool> {
        let mut truth = self.equality(depth)?;
        while self.eat("&&") {
            truth &= self.equality(depth)?;
        }
        Some(truth)
    }

    fn equality(&mut self, depth: usize) -> Option<bool> {
        let mut truth = self.operand(depth)?;
        loop {
            if self.eat("==") {
                truth = truth == self.operand(depth)?;
            } else if self.eat("!=") {
                truth = truth != self.operand(depth)?;
            } else {
                return Some(truth);
            }
        }
    }

    fn operand(&mut self, depth: usize) -> Option<bool> {
        if depth > limits::DIRECTIVE_DEPTH {
            return None;
        }
        if self.eat("!") {
            return Some(!self.operand(depth + 1)?);
        }
        if self.eat("(") {
            let truth = self.any(depth + 1)?;
            return self.eat(")").then_some(truth);
        }
        let (symbol, rest) = split_word(self.rest);
        self.rest = rest;
        match symbol {
            "" => None,
            "true" => Some(true),
            "false" => Some(false),
            _ => Some(self.directives.is_defined(symbol)),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{formulas, seeded};

    /// Whether text is active after each of the lines, with `ON` defined.
    fn activity(lines: &[&str]) -> Vec<bool> {
        let symbols = HashSet::from(["ON".to_owned()]);
        let mut directives = Directives::new(&symbols);
        let after = |line| {
            directives.apply(line);
            directives.is_active()
        };
        lines.iter().copied().map(after).collect()
    }

    #[test]
    fn only_the_first_true_branch_is_active() {
        let lines = ["if OFF", "elif ON // why", "elif ON", "else", "endif"];
        assert_eq!(activity(&lines), [false, true, false, false, true]);
    }

    #[test]
    fn nothing_in_inactive_text_has_an_effect() {
        let lines = ["if OFF", "undef ON", "if OFF", "else", "endif", "endif", "if ON"];
        assert_eq!(activity(&lines), [false, false, false, false, false, true, true]);
    }

    #[test]
    fn a_file_overrides_the_project() {
        let lines = ["undef ON", "define MINE", "if(MINE != ON) == true"];
        assert_eq!(activity(&lines), [true, true, true]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn follows_boolean_logic((text, expected) in formulas("ON", "OFF", "&&", "||")) {
            prop_assert_eq!(activity(&[&format!("if {text}")]), [expected]);
        }
    }
}
