//! Where `#pragma warning disable` is in force.

use std::collections::{HashMap, HashSet};

use super::lexer::Lexer;

/// Stands for the id of a pragma that names none.
const EVERY_ID: &str = "";

/// For each id in upper case, the offsets at which it is disabled (true) or restored.
#[derive(Default)]
pub struct Pragmas(HashMap<String, Vec<(usize, bool)>>);

impl Pragmas {
    pub fn scan(text: &str, symbols: &HashSet<String>) -> Self {
        let mut pragmas = Self::default();
        let mut lexer = Lexer::new(text, symbols);
        lexer.by_ref().for_each(drop);
        for (offset, line) in lexer.pragmas {
            pragmas.apply(offset, line);
        }
        pragmas
    }

    fn apply(&mut self, offset: usize, line: &str) {
        let code = line.split_once("//").map_or(line, |(code, _comment)| code);
        let mut words =
            code.split(|c: char| c == ',' || c.is_whitespace()).filter(|it| !it.is_empty());
        let disables = match (words.next(), words.next()) {
            (Some("warning"), Some("disable")) => true,
            (Some("warning"), Some("restore")) => false,
            _ => return,
        };
        for id in [words.next().unwrap_or(EVERY_ID)].into_iter().chain(words) {
            self.0.entry(id.to_ascii_uppercase()).or_default().push((offset, disables));
        }
    }

    pub fn is_disabled(&self, id: &str, offset: usize) -> bool {
        let latest = |id| {
            let changes = self.0.get(id)?;
            changes[..changes.partition_point(|&(at, _)| at < offset)].last()
        };
        latest(id).max(latest(EVERY_ID)).is_some_and(|&(_, disables)| disables)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn is_disabled_at_end(text: &str) -> bool {
        Pragmas::scan(text, &HashSet::new()).is_disabled("CA1", text.len())
    }

    #[test]
    fn only_active_pragmas_count() {
        assert!(is_disabled_at_end("  #  pragma warning disable CS8,ca1 // why\r\n"));
        assert!(!is_disabled_at_end("#pragma warning disable CA12 // not CA1\n"));
        assert!(!is_disabled_at_end("#if NO\n#pragma warning disable\n#endif\n"));
        assert!(!is_disabled_at_end("/*\n#pragma warning disable\n*/"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_last_pragma_that_covers_an_id_decides(
            pragmas in prop::collection::vec((any::<bool>(), "|CA1|CA2|CA2, CA1"), 0..8)
        ) {
            let verb = |disables| if disables { "disable" } else { "restore" };
            let text: String = pragmas.iter().map(|(it, ids)| format!("x;\n#pragma warning {} {ids}\n", verb(*it))).collect();
            let last = pragmas.iter().rfind(|(_, ids)| ids != "CA2");
            prop_assert_eq!(is_disabled_at_end(&text), last.is_some_and(|(disables, _)| *disables));
        }
    }
}
