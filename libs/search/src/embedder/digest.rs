//! SHA-256 in hexadecimal.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use ring::digest::{Context, Digest, SHA256, digest};

pub fn of_bytes(bytes: &[u8]) -> String {
    hex(digest(&SHA256, bytes))
}

pub fn of_file(path: &Path) -> io::Result<String> {
    let mut file = BufReader::new(File::open(path)?);
    let mut context = Context::new(&SHA256);
    loop {
        let chunk = file.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex(context.finish()));
        }
        context.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
}

/// Enough of a digest to tell models apart.
pub fn short(text: &str) -> String {
    of_bytes(text.as_bytes())[..16].to_owned()
}

fn hex(digest: Digest) -> String {
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
