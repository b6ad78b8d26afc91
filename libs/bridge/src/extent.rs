//! Measures JSON before it is parsed or written out.

use flotilla_runtime::{offload, status};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::Value;
use tonic::Status;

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

/// Roughly how long `result` is as JSON.
pub fn size_of_result(result: &CallToolResult) -> usize {
    let blocks = result.content.iter().map(|block| match block {
        ContentBlock::Text(block) => block.text.len(),
        ContentBlock::Image(block) => block.data.len(),
        ContentBlock::Audio(block) => block.data.len(),
        _ => 0,
    });
    let structured = result.structured_content.as_ref().and_then(Value::as_object);
    blocks.sum::<usize>() + structured.map_or(0, |object| Extent::of(object).bytes)
}

/// The JSON of a `value` of about `size` bytes, in a buffer that seldom has to double.
pub async fn write_json(
    size: usize,
    value: impl Serialize + Send + 'static,
) -> Result<String, Status> {
    const ROOM_FOR_KEYS: usize = 256;
    let writing = move || {
        let mut json = Vec::with_capacity(size + size / 8 + ROOM_FOR_KEYS);
        serde_json::to_writer(&mut json, &value).map_err(status::internal)?;
        String::from_utf8(json).map_err(status::internal)
    };
    offload(size, writing).await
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
