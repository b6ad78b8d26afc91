//! An output's id: when it expires, then 128 random bits. The time is there so that an id can be
//! told from a mistyped one long after its output has gone.

use std::time::Duration;

use ring::error::Unspecified;
use ring::rand::{SystemRandom, generate};

const TIME_DIGITS: usize = 9;
const RANDOM_DIGITS: usize = 32;

/// `expires_at` counts from 1970.
pub fn new_id(expires_at: Duration) -> Result<String, Unspecified> {
    let random = u128::from_be_bytes(generate(&SystemRandom::new())?.expose());
    Ok(format!("{:0TIME_DIGITS$x}{random:0RANDOM_DIGITS$x}", expires_at.as_secs()))
}

/// Rounded down to a second; `None` if this is no id.
pub fn expiry_of(id: &str) -> Option<Duration> {
    let is_id =
        id.len() == TIME_DIGITS + RANDOM_DIGITS && id.bytes().all(|b| b.is_ascii_hexdigit());
    let seconds = u64::from_str_radix(id.get(..TIME_DIGITS).filter(|_| is_id)?, 16);
    seconds.ok().map(Duration::from_secs)
}
