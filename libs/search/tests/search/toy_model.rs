//! The smallest sentence encoder: an ONNX graph that looks each token up in a table.

use std::fs;
use std::path::Path;

use serde_json::json;

/// Writes a model that knows two words. Its other tokens have a zero vector.
pub fn write(dir: &Path, cat: [f32; 2], dog: [f32; 2]) {
    let tokenizer = json!({
        "normalizer": {"type": "BertNormalizer", "lowercase": true},
        "model": {"vocab": {"[CLS]": 0, "[SEP]": 0, "cat": 1, "dog": 2, "[UNK]": 3}},
    });
    fs::write(dir.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    fs::write(dir.join("model.onnx"), onnx([[0.0; 2], cat, dog, [1.0; 2]])).unwrap();
}

/// The field numbers are those of `onnx.proto`.
fn onnx(rows: [[f32; 2]; 4]) -> Vec<u8> {
    const FLOAT: u8 = 1;
    let data: Vec<_> = rows.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect();
    let table = [number(1, 4), number(1, 2), number(2, FLOAT), bytes(8, "table"), bytes(9, data)];
    let gather = [
        bytes(1, "table"),
        bytes(1, "input_ids"),
        bytes(2, "last_hidden_state"),
        bytes(4, "Gather"),
    ];
    let graph = [
        bytes(1, gather.concat()),
        bytes(5, table.concat()),
        bytes(11, bytes(1, "input_ids")),
        bytes(12, bytes(1, "last_hidden_state")),
    ];
    let (ir_version, opset) = (number(1, 8), bytes(8, number(2, 13)));
    [ir_version, bytes(7, graph.concat()), opset].concat()
}

fn number(field: u8, value: u8) -> Vec<u8> {
    vec![field << 3, value]
}

/// The length is always a varint of two bytes, which Protocol Buffers allows.
fn bytes(field: u8, value: impl AsRef<[u8]>) -> Vec<u8> {
    let (value, length) = (value.as_ref(), value.as_ref().len());
    let header = [field << 3 | 2, length as u8 | 0x80, (length >> 7) as u8];
    [&header, value].concat()
}
