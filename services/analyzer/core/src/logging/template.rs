//! Message templates, read as the library's own formatter reads them.

/// The placeholders' names in order, or `None` if formatting the template would throw.
pub fn placeholders(template: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    // The library rewrites names to numbers, and hands the result to .NET's composite formatting.
    let mut composite = String::new();
    let mut rest = template;
    while let Some((open, close)) = next_placeholder(rest) {
        let inside = &rest[open + 1..close];
        let (name, format) = inside.split_at(inside.find([',', ':']).unwrap_or(inside.len()));
        names.push(name.strip_prefix(['@', '$']).unwrap_or(name).to_owned());
        composite.extend([&rest[..open], "{0", format, "}"]);
        rest = &rest[close + 1..];
    }
    composite.push_str(rest);
    is_composite_format(&composite).then_some(names)
}

/// How many values it takes, or `None` if it is malformed. In `{A) {B}`, the library would not
/// throw but see one placeholder with an odd name, which nobody means.
pub fn value_count(template: &str) -> Option<usize> {
    let names = placeholders(template)?;
    names.iter().all(|name| !name.contains('{')).then_some(names.len())
}

/// A placeholder opens at the last of an odd run of `{`, and closes at the first of an odd run of `}`.
fn next_placeholder(text: &str) -> Option<(usize, usize)> {
    let (start, length) = odd_run(text, 0, '{')?;
    let open = start + length - 1;
    Some((open, odd_run(text, open, '}')?.0))
}

fn odd_run(text: &str, mut from: usize, brace: char) -> Option<(usize, usize)> {
    loop {
        let start = from + text[from..].find(brace)?;
        let length = text[start..].chars().take_while(|&c| c == brace).count();
        if length % 2 == 1 {
            return Some((start, length));
        }
        from = start + length;
    }
}

fn is_composite_format(mut text: &str) -> bool {
    while let Some(brace) = text.find(['{', '}']) {
        text = &text[brace..];
        let escaped = text.strip_prefix("{{").or_else(|| text.strip_prefix("}}"));
        let Some(rest) = escaped.or_else(|| after_format_item(text)) else {
            return false;
        };
        text = rest;
    }
    true
}

/// Skips `{0,-8:C2}`.
fn after_format_item(text: &str) -> Option<&str> {
    let (item, rest) = text.strip_prefix("{0")?.split_once('}')?;
    let (alignment, format) = item.split_once(':').unwrap_or((item, ""));
    let is_width = |width: &str| {
        let digits = width.strip_prefix('-').unwrap_or(width);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    let is_aligned_well =
        alignment.is_empty() || is_width(alignment.strip_prefix(',')?.trim_matches(' '));
    (is_aligned_well && !format.contains('{')).then_some(rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn drops_prefixes_alignments_and_formats() {
        let names = placeholders("{@Order} {$Kind} {Price,-8:C2} {When:HH:mm} {Order}").unwrap();
        assert_eq!(names, ["Order", "Kind", "Price", "When", "Order"]);
    }

    #[test]
    fn doubled_braces_are_text() {
        assert_eq!(placeholders("{{literal}} {{{Wrapped}}}").unwrap(), ["Wrapped"]);
    }

    #[test]
    fn rejects_what_would_throw() {
        for template in ["{A} {", "{A} }", "{A, B}", "{A}}", "{A:{B}"] {
            assert_eq!(placeholders(template), None, "{template}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn finds_the_names_that_were_put_in(
            parts in prop::collection::vec((r"([a-zé ,:]|\{\{|\}\}){0,5}", "[A-Zé.]{1,6}", "(,-?[1-9])?(:[A-Z:]{1,3})?"), 0..6)
        ) {
            let template: String = parts.iter().map(|(text, name, format)| format!("{text}{{{name}{format}}}")).collect();
            let names: Vec<_> = parts.into_iter().map(|(_, name, _)| name).collect();
            prop_assert_eq!(placeholders(&template), Some(names));
        }
    }
}
