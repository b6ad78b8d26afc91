//! Refuses what would let a caller reach Fabric's host.

use std::collections::BTreeMap;

use flotilla_runtime::status::{self, bad_argument};
use tonic::{Code, Status};

/// No file system has a longer name.
const MAX_NAME_BYTES: usize = 255;

/// Fabric makes a path of a name, so it must be a plain one. Returns it trimmed.
pub fn plain_name(field: &str, name: &str) -> Result<String, Status> {
    let name = name.trim();
    let is_path = name.starts_with(['.', '~'])
        || name.contains("..")
        || name.contains(|letter: char| matches!(letter, '/' | '\\' | ':') || letter.is_control());
    if is_path {
        return Err(bad_argument(field, "must be a name, not a path."));
    }
    if name.len() > MAX_NAME_BYTES {
        return Err(bad_argument(field, format!("must have at most {MAX_NAME_BYTES} bytes.")));
    }
    Ok(name.to_owned())
}

pub fn pattern_name(field: &str, name: &str) -> Result<String, Status> {
    let name = Some(plain_name(field, name)?).filter(|name| !name.is_empty());
    name.ok_or_else(|| bad_argument(field, "is required and must not be empty."))
}

pub fn not_blocked(pattern: &str, blocked: &[String]) -> Result<(), Status> {
    // Fabric's file system may ignore case and, on Windows, a final dot.
    let folder = pattern.trim_end_matches(['.', ' ']);
    if !blocked.iter().any(|blocked| blocked.eq_ignore_ascii_case(folder)) {
        return Ok(());
    }
    let message = format!("The pattern '{pattern}' may not be run: see fabric.blocked_patterns.");
    Err(status::field_failure(Code::PermissionDenied, "PATTERN_BLOCKED", "pattern_name", message))
}

/// Fabric expands `{{…}}` in a value again, where it can read files and run programs.
pub fn inert_values(variables: &BTreeMap<String, String>) -> Result<(), Status> {
    let any_opens = variables.values().any(|value| value.starts_with('{'));
    for (name, value) in variables {
        // A brace may also pair with one beside it: another value's, or the pattern's own.
        let problem = if value.contains("{{") {
            "must not contain '{{', which Fabric would expand."
        } else if any_opens && value.ends_with('{') {
            "must not end in '{' while a value starts with one, for Fabric would expand the pair."
        } else if value.starts_with("{plugin:") || value.starts_with("{ext:") {
            "must not start like a call of a plugin or an extension."
        } else {
            continue;
        };
        let problem = format!("{problem} Put such text in input_text.");
        return Err(bad_argument(&format!("variables.{name}"), problem));
    }
    Ok(())
}
