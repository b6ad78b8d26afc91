//! Reads TOML files that may hold secrets.

use figment::providers::{Format, Toml};
use serde::de::DeserializeOwned;

/// The error gives a line's number. The parser's own would quote the line.
pub fn read_toml<T: DeserializeOwned>(contents: &[u8]) -> Result<T, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(contents);
    if is_malformed {
        return Err("it is not UTF-8; save it as that".into());
    }
    Toml::from_str(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        format!("line {line}: {}", error.message().replace('\n', "; "))
    })
}
