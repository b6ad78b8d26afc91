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
