//! `Condition` attributes, evaluated while they are parsed.

use std::cmp::Ordering;

use super::expand::{known, split_parenthesized};
use super::framework::Version;
use crate::limits;

/// `None` if the condition is malformed, or hangs on a value that could not be computed.
pub fn evaluate(
    condition: &str,
    expand: &dyn Fn(&str) -> String,
    exists: &dyn Fn(&str) -> bool,
) -> Option<bool> {
    if condition.trim().is_empty() {
        return Some(true);
    }
    let mut parser = Parser { rest: condition, expand, exists };
    let truth = parser.any(0).ok()?;
    truth.filter(|_| parser.rest.trim().is_empty())
}

struct Malformed;

/// `None` is "unknown": `false and unknown` is still false.
type Truth = Option<bool>;

struct Parser<'a> {
    rest: &'a str,
    expand: &'a dyn Fn(&str) -> String,
    exists: &'a dyn Fn(&str) -> bool,
}

impl Parser<'_> {
    fn any(&mut self, depth: usize) -> Result<Truth, Malformed> {
        let mut truth = self.all(depth)?;
        while self.eat("or") {
            truth = combine(truth, self.all(depth)?, true);
        }
        Ok(truth)
    }

    fn all(&mut self, depth: usize) -> Result<Truth, Malformed> {
        let mut truth = self.factor(depth)?;
        while self.eat("and") {
            truth = combine(truth, self.factor(depth)?, false);
        }
        Ok(truth)
    }

    fn factor(&mut self, depth: usize) -> Result<Truth, Malformed> {
        if depth > limits::MSBUILD_DEPTH {
            return Err(Malformed);
        }
        if self.eat("!") {
            return Ok(self.factor(depth + 1)?.map(|truth| !truth));
        }
        if self.eat("(") {
            let truth = self.any(depth + 1)?;
            self.expect(")")?;
            return Ok(truth);
        }
        if self.eat("exists") {
            return Ok(self.argument()?.map(|path| (self.exists)(path.trim())));
        }
        if self.eat("hastrailingslash") {
            return Ok(self.argument()?.map(|path| path.ends_with(['/', '\\'])));
        }
        self.comparison()
    }

    fn comparison(&mut self) -> Result<Truth, Malformed> {
        let left = self.operand()?;
        let Some(operator) =
            ["==", "!=", "<=", ">=", "<", ">"].into_iter().find(|operator| self.eat(operator))
        else {
            return Ok(left.as_deref().and_then(boolean));
        };
        let operands = left.zip(self.operand()?);
        Ok(operands.and_then(|(left, right)| compare(&left, operator, &right)))
    }

    fn argument(&mut self) -> Result<Option<String>, Malformed> {
        self.expect("(")?;
        let value = self.operand()?;
        self.expect(")")?;
        Ok(value)
    }

    fn operand(&mut self) -> Result<Option<String>, Malformed> {
        let is_quoted = self.eat("'");
        let is_end = |c: char| {
            if is_quoted { c == '\'' } else { c.is_whitespace() || "=!<>()'".contains(c) }
        };

        let start = self.rest;
        let mut mentions_items = false;
        while let Some(c) = self.rest.chars().next().filter(|&c| !is_end(c)) {
            self.rest = &self.rest[c.len_utf8()..];
            if matches!(c, '$' | '@' | '%') && self.rest.starts_with('(') {
                self.rest = split_parenthesized(self.rest).ok_or(Malformed)?.1;
                mentions_items |= c != '$';
            }
        }
        let text = &start[..start.len() - self.rest.len()];
        if is_quoted {
            self.expect("'")?;
        } else if text.is_empty() {
            return Err(Malformed);
        }
        Ok(known(&(self.expand)(text)).filter(|_| !mentions_items))
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let Some((head, tail)) = self.rest.split_at_checked(token.len()) else {
            return false;
        };
        let splits_word =
            token.starts_with(char::is_alphabetic) && tail.starts_with(char::is_alphanumeric);
        let is_next = head.eq_ignore_ascii_case(token) && !splits_word;
        if is_next {
            self.rest = tail;
        }
        is_next
    }

    fn expect(&mut self, token: &str) -> Result<(), Malformed> {
        self.eat(token).then_some(()).ok_or(Malformed)
    }
}

/// `decisive` is the value that settles the operator by itself: true for `or`, false for `and`.
fn combine(left: Truth, right: Truth, decisive: bool) -> Truth {
    if left == Some(decisive) || right == Some(decisive) {
        return Some(decisive);
    }
    left.and(right)
}

fn compare(left: &str, operator: &str, right: &str) -> Truth {
    match operator {
        "==" => Some(are_equal(left, right)),
        "!=" => Some(!are_equal(left, right)),
        "<" => order(left, right).map(Ordering::is_lt),
        "<=" => order(left, right).map(Ordering::is_le),
        ">" => order(left, right).map(Ordering::is_gt),
        _ => order(left, right).map(Ordering::is_ge),
    }
}

fn are_equal(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right)
        || boolean(left).is_some_and(|left| boolean(right) == Some(left))
        || left.parse::<f64>().is_ok_and(|left| right.parse() == Ok(left))
}

fn order(left: &str, right: &str) -> Option<Ordering> {
    match (left.parse::<f64>(), right.parse::<f64>()) {
        (Ok(left), Ok(right)) => left.partial_cmp(&right),
        _ => Some(Version::parse(left)?.cmp(&Version::parse(right)?)),
    }
}

fn boolean(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "true" | "on" | "yes" => Some(true),
        "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::msbuild::expand::UNKNOWN;
    use crate::testing::{formulas, seeded};

    fn truth(condition: &str) -> Option<bool> {
        let expand = |text: &str| text.replace("$(Mode)", "Debug").replace("$(Odd)", UNKNOWN);
        evaluate(condition, &expand, &|path| path == "here.props")
    }

    #[test]
    fn compares_text_numbers_and_versions() {
        assert_eq!(truth(" '$(Mode)|x' == 'DEBUG|X' "), Some(true));
        assert_eq!(truth("$(Mode)!=Debug"), Some(false));
        assert_eq!(truth("'10' > '9' AND '4.7.2' >= '4.6' and 'on' == 'true'"), Some(true));
        assert_eq!(
            truth("Exists('here.props') and !exists('gone') and HasTrailingSlash('a\\')"),
            Some(true)
        );
    }

    #[test]
    fn an_unknown_value_matters_only_where_it_decides() {
        assert_eq!(truth("'$(Odd)' == ''"), None);
        assert_eq!(truth("'@(Compile)' == ''"), None);
        assert_eq!(truth("'$(Odd)' == '' and false"), Some(false));
        assert_eq!(truth("'$(Odd)' == '' or true"), Some(true));
    }

    #[test]
    fn malformed_and_bottomless_conditions_are_unknown() {
        for condition in
            ["'a' ==", "'a' = 'a'", "(true", "true false", "'$(Mode' == ''", &"(".repeat(100_000)]
        {
            assert_eq!(truth(condition), None);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn follows_boolean_logic((text, expected) in formulas("'a' == 'A'", "'a' == 'b'", "And", "or")) {
            prop_assert_eq!(truth(&text), Some(expected));
        }

        #[test]
        fn never_panics(text in "([()'!=<>$@% é`]|and|or|Exists|true){0,24}") {
            truth(&text);
        }
    }
}
