//! API keys.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};

/// A key that nobody has yet.
pub struct NewKey {
    /// For its holder.
    pub key: String,
    /// For the policy file.
    pub sha256: String,
}

impl NewKey {
    /// 256 random bits, behind a prefix by which scanners can tell a leaked one.
    ///
    /// # Panics
    ///
    /// If the system has no source of randomness.
    pub fn generate() -> Self {
        let bits: [u8; 32] = generate(&SystemRandom::new()).expect("randomness").expose();
        let key = format!("flk_{}", URL_SAFE_NO_PAD.encode(bits));
        Self { sha256: hash(&key), key }
    }
}

/// A key is too random to be guessed, so a slow hash would add nothing.
pub(crate) fn hash(key: &str) -> String {
    let digits =
        |byte: &u8| [byte >> 4, byte & 15].map(|n| char::from(b"0123456789abcdef"[usize::from(n)]));
    digest(&SHA256, key.as_bytes()).as_ref().iter().flat_map(digits).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_what_sha256sum_prints() {
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(super::hash("abc"), expected);
    }
}
