//! Appends text attachments to the input, because Fabric's server drops the field.

mod files;
mod web;

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use encoding_rs::{Encoding, UTF_8};
use reqwest::Url;
use tokio::time::{Instant, timeout_at};

use self::files::Folders;
use self::web::Origins;
use crate::{Settings, SetupError};

/// A name may be a whole `data:` URL.
const MAX_SHOWN_BYTES: usize = 300;

/// Why an attachment was not appended.
#[derive(Debug, thiserror::Error)]
enum Skip {
    #[error("it is not within fabric.attachment_roots")]
    OutsideRoots,
    #[error("{0} is not in fabric.attachment_origins")]
    OutsideOrigins(String),
    #[error("it redirects to {0}, which is not in fabric.attachment_origins")]
    RedirectsOutside(String),
    #[error(
        "only paths and file:// URLs within fabric.attachment_roots, and http(s) URLs within \
         fabric.attachment_origins, are read"
    )]
    Unsupported,
    #[error("the attachments would be larger than fabric.attachment_size")]
    TooLarge,
    #[error("the attachments took longer than fabric.timeout, or half the call's time")]
    TooSlow,
    #[error(
        "it is not text in UTF-8 or UTF-16, and no setting lets Fabric's server take other data"
    )]
    NotText,
    #[error("it cannot be read: {0}")]
    Unreadable(String),
}

/// The places that attachments may come from.
pub struct Sources {
    folders: Arc<Folders>,
    origins: Origins,
    size: ByteSize,
}

impl Sources {
    pub fn new(settings: &Settings) -> Result<Self, SetupError> {
        Ok(Self {
            folders: Arc::new(Folders::new(&settings.attachment_roots)?),
            origins: Origins::new(&settings.attachment_origins)?,
            size: settings.attachment_size,
        })
    }

    /// Appends what it may to `input`, and returns a warning for each of the rest.
    pub async fn append(
        &self,
        names: &[String],
        input: &mut String,
        patience: Duration,
    ) -> Vec<String> {
        let deadline = Instant::now() + patience;
        let mut room = usize::try_from(self.size.as_u64()).unwrap_or(usize::MAX);
        let mut warnings = Vec::new();
        for name in names {
            let read = timeout_at(deadline, self.read(name, room)).await;
            let name = shown(name);
            match read.unwrap_or(Err(Skip::TooSlow)) {
                Ok(text) => {
                    room = room.saturating_sub(text.len());
                    let gap = if input.is_empty() { "" } else { "\n\n" };
                    *input += &format!("{gap}--- Attachment: {name} ---\n{text}");
                }
                Err(why) => {
                    let limit = match why {
                        Skip::TooLarge => format!(" ({})", self.size),
                        _ => String::new(),
                    };
                    warnings.push(format!(
                        "The model did not get the attachment '{name}': {why}{limit}."
                    ));
                }
            }
        }
        warnings
    }

    async fn read(&self, name: &str, room: usize) -> Result<String, Skip> {
        let path = match Url::parse(name) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                let (bytes, encoding) = self.origins.fetch(url, room).await?;
                return text_of(&bytes, encoding.unwrap_or(UTF_8));
            }
            Ok(url) if url.scheme() == "file" => {
                url.to_file_path().map_err(|()| Skip::OutsideRoots)?
            }
            // A scheme of one letter is a drive on Windows.
            Ok(url) if url.scheme().len() > 1 => return Err(Skip::Unsupported),
            _ => name.into(),
        };
        let folders = Arc::clone(&self.folders);
        let reading =
            tokio::task::spawn_blocking(move || text_of(&folders.read(&path, room)?, UTF_8));
        reading.await.map_err(|error| Skip::Unreadable(error.to_string()))?
    }
}

/// A byte order mark overrides `encoding`.
fn text_of(bytes: &[u8], encoding: &'static Encoding) -> Result<String, Skip> {
    let (text, _, is_malformed) = encoding.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(Skip::NotText);
    }
    Ok(text.replace("\r\n", "\n"))
}

/// On one line, and without what a URL may carry for its own server alone.
fn shown(name: &str) -> String {
    let address = crate::Address::try_from(name.to_owned());
    let name = address.map_or_else(|_| name.to_owned(), |address| address.to_string());
    name[..name.floor_char_boundary(MAX_SHOWN_BYTES)].replace(char::is_control, " ")
}
