//! How a request to Fabric fails, and what a caller is told of it.

use std::time::Duration;

use flotilla_outbound::describe;
use flotilla_runtime::status;
use serde_json::Value;
use tonic::{Code, Status};

use super::Api;

#[derive(Debug)]
pub enum Error {
    Unreachable(String),
    Interrupted(String),
    Silent(Duration),
    Refused { status: u16, complaint: String },
    Malformed(String),
    TooLarge,
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_connect() { Self::Unreachable } else { Self::Interrupted };
        kind(describe(error))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl Error {
    /// Fabric complains with a bare JSON string or with `{"error": …}`; a proxy, with anything.
    pub(super) fn refusal(status: u16, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let text = String::from_utf8_lossy(body);
        let complaint = json.as_str().or(json["error"].as_str()).unwrap_or(text.trim());
        Self::Refused { status, complaint: complaint.to_owned() }
    }

    /// Fabric answers 500 for lasting faults too, so only its words tell them apart.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Interrupted(_) => true,
            Self::Refused { status: 429 | 502..=504, .. } => true,
            Self::Refused { status: 500, complaint } => {
                let is_missing =
                    says_not_found(complaint) || complaint.contains("missing required");
                !is_missing && !self.means_no_strategies()
            }
            _ => false,
        }
    }

    pub(super) fn means_no_strategies(&self) -> bool {
        matches!(self, Self::Refused { status: 500, complaint } if complaint.contains("strategies"))
    }
}

/// Releases before 1.4.352 pass on the operating system's words.
pub fn says_not_found(complaint: &str) -> bool {
    let phrases = ["not found", "no such file or directory", "system cannot find the"];
    phrases.iter().any(|phrase| complaint.contains(phrase))
}

impl Api {
    pub fn explain(&self, error: Error) -> Status {
        let (code, reason, problem) = match error {
            Error::Unreachable(cause) => (
                Code::Unavailable,
                "FABRIC_UNREACHABLE",
                format!(
                    "cannot be reached ({cause}). Start it with `fabric --serve`, or set \
                     fabric.url (FABRIC_BASE_URL) to its address."
                ),
            ),
            Error::Interrupted(cause) => (
                Code::Unavailable,
                "FABRIC_INTERRUPTED",
                format!("broke off before its answer was complete ({cause}). Try again."),
            ),
            Error::Silent(timeout) => (
                Code::DeadlineExceeded,
                "FABRIC_TIMEOUT",
                format!("did not answer within fabric.timeout ({timeout:?})."),
            ),
            Error::Refused { status: 401, complaint } => (
                // UNAUTHENTICATED would blame the caller's own credential.
                Code::FailedPrecondition,
                "FABRIC_KEY_REFUSED",
                format!(
                    "refused the API key ({complaint}). Set fabric.api_key (FABRIC_API_KEY) to \
                     the key that Fabric was started with."
                ),
            ),
            Error::Refused { status, complaint } => (
                if matches!(status, 429 | 502..=504) { Code::Unavailable } else { Code::Aborted },
                "FABRIC_ERROR",
                format!("answered HTTP {status}: {complaint}"),
            ),
            Error::Malformed(cause) => (
                Code::FailedPrecondition,
                "FABRIC_BAD_REPLY",
                format!("sent a reply that cannot be read ({cause}). Check fabric.url."),
            ),
            Error::TooLarge => (
                Code::ResourceExhausted,
                "RESULT_TOO_LARGE",
                format!("sent more than limits.result_size ({} bytes).", self.max_reply_bytes),
            ),
        };
        status::failure(code, reason, format!("Fabric at {} {problem}", self.address))
    }
}
