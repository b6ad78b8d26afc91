//! Checks JWTs against their issuer's keys.

mod keys;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use serde::Deserialize;
use serde_json::Value;

use self::keys::{KeySet, KeySource};
use crate::caller::Identity;
use crate::{JwtSettings, Refusal, key, unix_time};

/// For the difference between our clock and the issuer's.
const LEEWAY_SECONDS: u64 = 10;
const MAX_REMEMBERED: usize = 10_000;

#[derive(Debug)]
pub(crate) struct Verifier {
    settings: JwtSettings,
    keys: KeySource,
    /// By a token's hash. Checking a signature costs more than the rest of a call.
    verified: Mutex<HashMap<String, Verified>>,
}

#[derive(Clone, Debug)]
struct Verified {
    identity: Identity,
    expiry: u64,
    /// So that a token does not outlive the key that signed it.
    by: Weak<KeySet>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    exp: f64,
    /// Words in a string, as RFC 9068 has it, or a list.
    #[serde(default)]
    scope: Value,
    /// What Entra and Okta call it.
    #[serde(default)]
    scp: Value,
}

impl Verifier {
    pub fn new(settings: JwtSettings) -> Self {
        Self { keys: KeySource::new(settings.clone()), settings, verified: Mutex::default() }
    }

    pub async fn verify(&self, token: &str) -> Result<Identity, Refusal> {
        let (hash, keys) = (key::hash(token), self.keys.current().await?);
        if let Some(known) = self.verified().get(&hash)
            && unix_time() < known.expiry
            && known.by.as_ptr() == Arc::as_ptr(&keys)
        {
            return Ok(known.identity.clone());
        }
        let verified = match self.check(token, &keys) {
            // The issuer may have started to use a new key.
            Err(Refusal::Invalid(UNKNOWN_SIGNER)) => self.check(token, &self.keys.fresh().await?),
            outcome => outcome,
        }?;
        let mut known = self.verified();
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        known.insert(hash, verified.clone());
        Ok(verified.identity)
    }

    fn check(&self, token: &str, keys: &Arc<KeySet>) -> Result<Verified, Refusal> {
        let header = jsonwebtoken::decode_header(token).map_err(|error| refusal(error.kind()))?;
        // With these, a published key would be enough to sign.
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(Refusal::Invalid("the token must be signed with a private key"));
        }
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.settings.issuer]);
        rules.set_audience(&[&self.settings.audience]);
        rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        (rules.leeway, rules.validate_nbf) = (LEEWAY_SECONDS, true);

        let mut outcome = Err(Refusal::Invalid(UNKNOWN_SIGNER));
        for key in keys.candidates(header.kid.as_deref()) {
            outcome =
                jsonwebtoken::decode::<Claims>(token, key, &rules).map_err(|e| refusal(e.kind()));
            if !matches!(outcome, Err(Refusal::Invalid(UNKNOWN_SIGNER))) {
                break;
            }
        }
        let Claims { sub, exp, scope, scp } = outcome?.claims;
        let lists = [&scope, &scp]
            .into_iter()
            .flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |all| all));
        let scopes = lists.filter_map(Value::as_str).flat_map(str::split_whitespace);
        let identity = Identity::Subject { name: sub, scopes: scopes.map(str::to_owned).collect() };
        Ok(Verified { identity, expiry: exp as u64, by: Arc::downgrade(keys) })
    }

    fn verified(&self) -> MutexGuard<'_, HashMap<String, Verified>> {
        self.verified.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const UNKNOWN_SIGNER: &str = "the token is not signed by any of the issuer's keys";

fn refusal(error: &ErrorKind) -> Refusal {
    Refusal::Invalid(match error {
        ErrorKind::ExpiredSignature => "the token has expired",
        ErrorKind::ImmatureSignature => "the token is not valid yet",
        ErrorKind::InvalidAudience => "the token is meant for another audience",
        ErrorKind::InvalidIssuer => "the token is from another issuer",
        ErrorKind::MissingRequiredClaim(_) => "the token must have exp, iss, aud and sub",
        ErrorKind::InvalidSignature
        | ErrorKind::InvalidEcdsaKey
        | ErrorKind::InvalidAlgorithm
        | ErrorKind::InvalidKeyFormat => UNKNOWN_SIGNER,
        _ => "the token is malformed, or lacks a claim",
    })
}
