//! Which workspace a call may use.

use std::ops::Deref;

use flotilla_runtime::{Context, status};
use tonic::Status;

const DEFAULT: &str = "default";
const MAX_LENGTH: usize = 64;

/// A workspace that the caller may use. The store takes no other name, and only
/// [`resolve`](Self::resolve) makes one.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct WorkspaceName(String);

impl WorkspaceName {
    /// The workspace that a call means by `requested`.
    pub fn resolve(context: &Context, requested: &str) -> Result<Self, Status> {
        let name = if requested.is_empty() { DEFAULT } else { requested };
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if name.len() > MAX_LENGTH || !name.bytes().all(is_allowed) {
            let problem =
                format!("must be at most {MAX_LENGTH} ASCII letters, digits, '.', '_' and '-'.");
            return Err(status::bad_argument("workspace_id", problem));
        }
        context.may_enter(name)?;
        Ok(Self(name.to_owned()))
    }

    /// Stands for a source, tag or thread of this workspace, whatever its length and characters.
    pub fn label(&self, kind: &str, value: &str) -> i64 {
        u128::from_le_bytes(crate::digest(&[self, kind, value])) as i64
    }
}

impl Deref for WorkspaceName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
