//! Sorts media types by how their content is written.

/// In order of preference, where an operation offers several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Json,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Format {
    pub fn of(media_type: &str) -> Self {
        let essence = essence(media_type);
        let (kind, subtype) = essence.split_once('/').unwrap_or_default();
        let syntax = subtype.rsplit('+').next().unwrap_or_default();
        match (kind, syntax.trim_start_matches("x-")) {
            (_, "json") => Self::Json,
            ("application", "www-form-urlencoded") => Self::Form,
            ("multipart", "form-data") => Self::Multipart,
            ("text", _) => Self::Text,
            (_, "xml" | "yaml" | "toml" | "ndjson" | "jsonl" | "json-seq") => Self::Text,
            (_, "javascript" | "graphql" | "sql" | "jwt") => Self::Text,
            _ => Self::Binary,
        }
    }
}

/// Without parameters, in lower case.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Whether this names one type, as a `Content-Type` must: not `image/*`, nor a list.
pub fn is_concrete(media_type: &str) -> bool {
    !media_type.contains('*') && media_type.parse::<mime::Mime>().is_ok()
}
