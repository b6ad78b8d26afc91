//! Measures JSON without writing it out.

use serde_json::Value;

use crate::Object;

/// How deep and roughly how large a JSON object is.
#[derive(Debug, Default, PartialEq)]
pub struct Extent {
    /// The object itself is one level.
    pub depth: usize,
    /// Mostly those of its keys and strings.
    pub bytes: usize,
}

impl Extent {
    /// Measures `object`.
    pub fn of(object: &Object) -> Self {
        let keys = object.keys().map(String::len).sum();
        Self::around(object.values(), keys)
    }

    fn around<'a>(values: impl Iterator<Item = &'a Value>, bytes: usize) -> Self {
        values.fold(Self { depth: 1, bytes }, |outer, value| {
            let inner = match value {
                Value::Object(object) => Self::of(object),
                Value::Array(items) => Self::around(items.iter(), 0),
                Value::String(text) => Self { depth: 0, bytes: text.len() },
                _ => Self::default(),
            };
            Self { depth: outer.depth.max(inner.depth + 1), bytes: outer.bytes + inner.bytes + 1 }
        })
    }
}

/// About how many bytes it takes to parse `json`, beyond its own. A text of small numbers takes
/// a hundred times its length, and that must be known before it is parsed.
pub fn parsing_cost(json: &[u8]) -> usize {
    const BYTES_FOR_A_VALUE: usize = 256;
    const FREE_VALUES: usize = 1024;
    if json.len() <= FREE_VALUES {
        return 0;
    }
    let (mut values, mut in_string, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    values.saturating_sub(FREE_VALUES) * BYTES_FOR_A_VALUE
}

#[cfg(test)]
mod tests {
    use super::parsing_cost;

    #[test]
    fn values_cost_and_commas_in_text_do_not() {
        let commas = "0,".repeat(2023);
        assert_eq!(parsing_cost(format!("[{commas}0]").as_bytes()), 1000 * 256);
        assert_eq!(parsing_cost(format!(r#"["\"{commas}"]"#).as_bytes()), 0);
    }
}
