//! An upstream's listing, filtered, checked and named for the catalogue.

use std::sync::{Arc, OnceLock};

use flotilla_bridge::Object;
use jsonschema::Validator;
use rmcp::model;
use tonic::Status;

use super::validation;
use crate::config::{Kind, UpstreamSettings};
use crate::store::Pin;
use crate::upstream::{Listing, Offer, Unusable};

pub(crate) struct Tools {
    pub usable: Vec<Arc<Tool>>,
    /// By their names in the catalogue.
    pub unusable: Vec<Unusable>,
}

pub(crate) struct Tool {
    /// `upstream:tool`, or the plain name of one of the fleet's.
    pub name: String,
    pub alias: Option<String>,
    /// As the upstream gave it.
    pub definition: model::Tool,
    pub category: String,
    pub tags: Vec<String>,
    pub version: String,
    route: Option<String>,
    /// Compiled for the first call: most tools of a large catalogue are never called. It is
    /// `None` for gRPC methods, whose arguments are checked as they are converted.
    validator: Option<OnceLock<Validator>>,
}

impl Tools {
    pub fn new(upstream: &str, settings: &UpstreamSettings, listing: Listing) -> Self {
        let kind = settings.target().0;
        let qualified = |name: &str| match kind {
            Kind::Fleet => name.to_owned(),
            _ => format!("{upstream}:{name}"),
        };
        let has_foreign_schemas = !matches!(kind, Kind::Fleet | Kind::Grpc);

        let mut unusable = listing.unusable;
        unusable.retain(|tool| settings.admits([&*tool.name].into_iter()));
        let mut usable = Vec::new();
        for Offer { mut definition, alias, category, tags, route } in listing.offers {
            if !settings.admits([&*definition.name].into_iter().chain(alias.as_deref())) {
                continue;
            }
            if has_foreign_schemas && let Err(reason) = validation::vet(&mut definition) {
                unusable.push(Unusable { name: definition.name.into(), reason });
                continue;
            }
            usable.push(Arc::new(Tool {
                name: qualified(&definition.name),
                alias: alias.as_deref().map(qualified),
                definition,
                category: settings.category.clone().or(category).unwrap_or(upstream.to_owned()),
                tags: settings.tags.iter().cloned().chain(tags).collect(),
                route,
                version: listing.version.clone(),
                validator: has_foreign_schemas.then(OnceLock::new),
            }));
        }
        for tool in &mut unusable {
            tool.name = qualified(&tool.name);
        }
        Self { usable, unusable }
    }
}

impl Tool {
    pub fn description(&self) -> &str {
        self.definition.description.as_deref().unwrap_or_default()
    }

    /// Keys are sorted, because some servers write them in any order.
    pub fn pin(&self) -> Pin {
        let mut definition = serde_json::json!(self.definition);
        if let Some(route) = &self.route {
            definition["route"] = route.as_str().into();
        }
        definition.sort_all_objects();
        let definition = definition.to_string();
        Pin { tool: self.name.clone(), digest: crate::digest(&definition), definition }
    }

    /// Every tool is in the empty category.
    pub fn is_in(&self, category: &str) -> bool {
        category.is_empty() || self.category.eq_ignore_ascii_case(category)
    }

    pub fn declares(&self, argument: &str) -> bool {
        self.definition
            .input_schema
            .get("properties")
            .is_some_and(|all| all.get(argument).is_some())
    }

    /// Returns `arguments` as the tool should get them, if they match its schema.
    pub fn check(&self, arguments: Object) -> Result<Object, Status> {
        let Some(validator) = &self.validator else { return Ok(arguments) };
        let compile = || validation::compile(&self.definition.input_schema).expect("it was vetted");
        validation::check(validator.get_or_init(compile), arguments)
    }
}
