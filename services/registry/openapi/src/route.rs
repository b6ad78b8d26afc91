//! A path template, and the URLs that it gives.

use std::collections::HashSet;

use reqwest::Url;

use crate::error::{CallError, Defect};

pub struct Route {
    segments: Vec<Vec<Piece>>,
    /// OpenAPI forbids `/search?kind=pet`, but documents use it to tell operations apart.
    fixed_query: String,
}

enum Piece {
    Literal(String),
    Variable(String),
}

impl Route {
    pub fn parse(template: &str) -> Result<Self, Defect> {
        let template = template.split('#').next().unwrap_or_default();
        let (path, query) = template.split_once('?').unwrap_or((template, ""));
        let segments: Option<_> = path.trim_start_matches('/').split('/').map(pieces).collect();
        let segments = segments.ok_or(Defect::Invalid("its path has an unclosed `{`".into()))?;
        let fixed_pairs: Vec<_> = query.split('&').filter(|pair| !pair.contains('{')).collect();
        Ok(Self { segments, fixed_query: fixed_pairs.join("&") })
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().flatten().filter_map(|piece| match piece {
            Piece::Variable(name) => Some(name.as_str()),
            Piece::Literal(_) => None,
        })
    }

    /// The names in the query that the server's URL and the template have settled.
    pub fn fixed_query_names(&self, server: &Url) -> HashSet<String> {
        let url = self.with_query(server.clone(), Vec::new());
        url.query_pairs().map(|(name, _)| name.into_owned()).collect()
    }

    /// `fill` gives a variable's argument name and its encoded text. `query` has encoded pairs.
    pub fn url<'a>(
        &self,
        server: &Url,
        fill: impl Fn(&str) -> Result<(&'a str, String), CallError>,
        query: Vec<String>,
    ) -> Result<Url, CallError> {
        let mut path = server.path().trim_end_matches('/').to_owned();
        for segment in &self.segments {
            let (mut text, mut last_argument) = (String::new(), None);
            for piece in segment {
                match piece {
                    Piece::Literal(literal) => text.push_str(literal),
                    Piece::Variable(name) => {
                        let (argument, value) = fill(name)?;
                        text.push_str(&value);
                        last_argument = Some(argument);
                    }
                }
            }
            if let Some(argument) = last_argument.filter(|_| changes_route(&text)) {
                let problem = "is part of the URL's path, where `.` and `..` are not allowed";
                return Err(CallError::bad_argument(argument, problem));
            }
            path.extend(["/", &text]);
        }
        let mut url = server.clone();
        url.set_path(&path);
        Ok(self.with_query(url, query))
    }

    fn with_query(&self, mut url: Url, pairs: Vec<String>) -> Url {
        let fixed = [url.query().unwrap_or_default().to_owned(), self.fixed_query.clone()];
        let pairs: Vec<_> = fixed.into_iter().chain(pairs).filter(|p| !p.is_empty()).collect();
        url.set_query(Some(pairs.join("&")).filter(|query| !query.is_empty()).as_deref());
        url
    }
}

fn pieces(mut segment: &str) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    while let Some((literal, rest)) = segment.split_once('{') {
        let (name, rest) = rest.split_once('}')?;
        pieces.extend([Piece::Literal(literal.to_owned()), Piece::Variable(name.to_owned())]);
        segment = rest;
    }
    pieces.push(Piece::Literal(segment.to_owned()));
    Some(pieces)
}

/// Looks between encoded slashes too, since some proxies decode them before they resolve dots.
fn changes_route(segment: &str) -> bool {
    let mut steps = segment.split("%2F").flat_map(|step| step.split("%5C"));
    steps.any(|step| matches!(step, "." | ".."))
}
