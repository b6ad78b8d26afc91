//! Attachments on web servers. Their clients know nothing of Fabric's key.

use encoding_rs::Encoding;
use flotilla_outbound::{BodyError, describe, http_client, read_body};
use mime::Mime;
use reqwest::header::{CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};

use super::Skip;
use crate::{Address, SetupError};

const MAX_REDIRECTS: usize = 5;

pub struct Origins(Vec<(Url, Client)>);

impl Origins {
    pub fn new(origins: &[Address]) -> Result<Self, SetupError> {
        let with_client = |Address(url): &Address| {
            Ok((url.clone(), http_client(url).redirect(Policy::none()).build()?))
        };
        let clients = origins.iter().map(with_client).collect::<reqwest::Result<_>>();
        clients
            .map(Self)
            .map_err(|e| SetupError(format!("fabric.attachment_origins: {}", describe(e))))
    }

    /// The body, and the encoding that its server declares.
    pub(super) async fn fetch(
        &self,
        url: Url,
        max_bytes: usize,
    ) -> Result<(Vec<u8>, Option<&'static Encoding>), Skip> {
        let response = self.follow(url).await?;
        if !response.status().is_success() {
            return Err(Skip::Unreadable(format!("its server answered {}", response.status())));
        }
        let encoding = encoding_of(&response);
        match read_body(response, max_bytes).await {
            Ok(bytes) => Ok((bytes, encoding)),
            Err(BodyError::TooLarge(_)) => Err(Skip::TooLarge),
            Err(BodyError::Broken(cause)) => Err(Skip::Unreadable(cause)),
        }
    }

    /// Every step of a redirect must be to an allowed origin.
    async fn follow(&self, mut url: Url) -> Result<Response, Skip> {
        for redirects in 0..=MAX_REDIRECTS {
            let origin = url.origin();
            let Some((_, client)) = self.0.iter().find(|(it, _)| it.origin() == origin) else {
                let skip =
                    if redirects == 0 { Skip::OutsideOrigins } else { Skip::RedirectsOutside };
                return Err(skip(origin.ascii_serialization()));
            };
            let response = client.get(url.clone()).send().await;
            let response = response.map_err(|error| Skip::Unreadable(describe(error)))?;
            let location =
                header(&response, LOCATION).filter(|_| response.status().is_redirection());
            match location.and_then(|location| url.join(location).ok()) {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(Skip::Unreadable(format!("it redirects more than {MAX_REDIRECTS} times")))
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn encoding_of(response: &Response) -> Option<&'static Encoding> {
    let media_type: Mime = header(response, CONTENT_TYPE)?.parse().ok()?;
    Encoding::for_label(media_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}
