//! Finds the comments of a `.proto` file, which become descriptions.

use prost_reflect::FileDescriptor;

/// The comment before the element at `path`, else the one after it, on one line.
pub(crate) fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let locations = file.file_descriptor_proto().source_code_info.iter().flat_map(|i| &i.location);
    let text = locations.filter(|location| location.path == path).find_map(|location| {
        location.leading_comments.as_deref().or(location.trailing_comments.as_deref())
    });
    text.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}
