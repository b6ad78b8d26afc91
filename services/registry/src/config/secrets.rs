//! Expands `${NAME}` just before it is needed, and keeps the values out of every message.

use super::UpstreamSettings;

/// Shorter values would be found in ordinary words.
const SHORTEST_VARIABLE: usize = 4;
const SHORTEST_LITERAL: usize = 8;

/// The values that an upstream was given, each with what to show in its place.
#[derive(Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

/// Gives a variable's value, `None` if it is unset, or why it may not be read.
pub(crate) trait Lookup: Fn(&str) -> Result<Option<String>, String> {}
impl<F: Fn(&str) -> Result<Option<String>, String>> Lookup for F {}

impl Secrets {
    /// `settings` with every variable expanded.
    pub fn reveal(
        settings: &UpstreamSettings,
        lookup: impl Lookup,
    ) -> Result<(UpstreamSettings, Self), String> {
        let mut secrets = Self::default();
        let mut revealed = settings.clone();
        for text in revealed.expandable() {
            *text = secrets.expand(text, &lookup)?;
        }
        // People also write keys in place. The last word leaves out a scheme such as `Bearer`.
        let literals = settings.headers.values().chain(settings.env.values());
        let literals = literals.chain(settings.oauth.as_ref().map(|oauth| &oauth.client_secret));
        let literals = literals.filter_map(|value| value.split_whitespace().last());
        let literals = literals.filter(|v| v.len() >= SHORTEST_LITERAL && !v.contains("${"));
        secrets.0.extend(literals.map(|value| (value.to_owned(), "***".to_owned())));
        // The longest first, in case one holds another.
        secrets.0.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Ok((revealed, secrets))
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (value, mask)| text.replace(value, mask))
    }

    /// Knows `${NAME}`, `${env:NAME}` and `${NAME:-default}`; `$${` is a literal `${`. Other
    /// forms are a shell's, and stay.
    fn expand(&mut self, text: &str, lookup: &impl Lookup) -> Result<String, String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before.strip_suffix('$').unwrap_or(before);
            let Some((name, default, tail)) = reference(after).filter(|_| !before.ends_with('$'))
            else {
                expanded += "${";
                rest = after;
                continue;
            };
            match (lookup(name)?.filter(|value| !value.is_empty() || default.is_none()), default) {
                (Some(value), _) => {
                    expanded += &value;
                    let secret = value.trim();
                    if secret.len() >= SHORTEST_VARIABLE {
                        self.0.push((secret.to_owned(), format!("${{{name}}}")));
                    }
                }
                (None, Some(default)) => expanded += default,
                (None, None) => return Err(format!("the environment variable {name} is not set")),
            }
            rest = tail;
        }
        Ok(expanded + rest)
    }
}

/// The name, the default and the remaining text, given what follows `${`.
fn reference(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let (inside, tail) = text.split_once('}')?;
    let (name, default) = inside.split_once(":-").map_or((inside, None), |(n, d)| (n, Some(d)));
    let name = name.strip_prefix("env:").unwrap_or(name);
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    is_name.then_some((name, default, tail))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lookup(name: &str) -> Result<Option<String>, String> {
        let known = [("KEY", "s3cret${KEY}"), ("EMPTY", "")];
        Ok(known.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned()))
    }

    #[test]
    fn every_form_expands_once() {
        for (text, expanded) in [
            ("a ${KEY} b ${env:KEY}", "a s3cret${KEY} b s3cret${KEY}"),
            ("${NONE:-x}${EMPTY:-y}${EMPTY}", "xy"),
            ("$${KEY} $KEY ${1} ${x%y} ${} ${", "${KEY} $KEY ${1} ${x%y} ${} ${"),
        ] {
            assert_eq!(Secrets::default().expand(text, &lookup).unwrap(), expanded);
        }
        assert!(Secrets::default().expand("${NONE}", &lookup).unwrap_err().contains("NONE"));
    }

    #[test]
    fn values_are_taken_out_of_messages() {
        let headers = [("a", "${KEY}"), ("b", "Bearer written-in-place")];
        let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
        let settings = UpstreamSettings { headers, ..Default::default() };
        let (_, secrets) = Secrets::reveal(&settings, lookup).unwrap();
        assert_eq!(secrets.redact("s3cret${KEY}, written-in-place"), "${KEY}, ***");
    }
}
