//! How one member vouches for a caller to another, without passing on the caller's token.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::hmac;

use crate::caller::Identity;

/// A seal is checked when its call starts. This only has to cover the difference between clocks.
const LIFETIME_SECONDS: u64 = 120;

#[derive(Debug)]
pub(crate) struct Seal(hmac::Key);

impl Seal {
    pub fn new(secret: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))
    }

    /// Good for the method at `path` alone, and briefly.
    pub fn apply(&self, identity: &Identity, path: &str, now: u64) -> String {
        let claims = serde_json::json!([identity, now + LIFETIME_SECONDS]).to_string();
        let claims = URL_SAFE_NO_PAD.encode(claims);
        let tag = hmac::sign(&self.0, format!("{claims} {path}").as_bytes());
        format!("{claims}.{}", URL_SAFE_NO_PAD.encode(tag))
    }

    pub fn open(&self, sealed: &str, path: &str, now: u64) -> Option<Identity> {
        let (claims, tag) = sealed.split_once('.')?;
        let tag = URL_SAFE_NO_PAD.decode(tag).ok()?;
        hmac::verify(&self.0, format!("{claims} {path}").as_bytes(), &tag).ok()?;
        let (identity, expiry): (_, u64) =
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?;
        (now <= expiry).then_some(identity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_holds_only_for_its_secret_method_time_and_caller() {
        let (seal, agent) = (Seal::new("secret"), Identity::Key("agent".into()));
        let sealed = seal.apply(&agent, "/a", 1000);
        assert_eq!(seal.open(&sealed, "/a", 1001), Some(agent));

        let other = seal.apply(&Identity::Local, "/a", 1000);
        let spliced =
            format!("{}.{}", other.split('.').next().unwrap(), sealed.split('.').nth(1).unwrap());
        assert_eq!(seal.open(&spliced, "/a", 1001), None);
        assert_eq!(Seal::new("other").open(&sealed, "/a", 1001), None);
        assert_eq!(seal.open(&sealed, "/b", 1001), None);
        assert_eq!(seal.open(&sealed, "/a", 2000), None);
    }
}
