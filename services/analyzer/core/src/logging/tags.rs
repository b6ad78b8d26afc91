//! The attributes of `Microsoft.Extensions.Telemetry` and `.Compliance` on a logged value.
//!
//! They live in packages, so they are known by name.

use crate::binding::{Binder, Ty};
use crate::csharp::syntax::{Annotated, Argument, Attribute, Constant};
use crate::workspace::File;
use crate::{Origin, Parameter, limits};

/// The base of every data classification attribute, and those that Microsoft ships.
const CLASSIFICATIONS: [&str; 5] = [
    "DataClassification",
    "NoDataClassification",
    "UnknownDataClassification",
    "PrivateData",
    "PublicData",
];

/// A method's parameter, and the properties that `[LogProperties]` logs of it.
pub fn describe<'a>(
    binder: &mut Binder<'a>,
    file: File<'a>,
    parameter: &'a Annotated,
    ty: &Ty<'a>,
) -> (Parameter, Vec<Parameter>) {
    let described = tagged(binder, file, parameter, ty);
    let mut walk = Walk { binder, inside: Vec::new(), found: Vec::new() };
    if described.log_properties.is_some() {
        walk.add_properties(&parameter.name, ty, is_transitive(&described));
    }
    (described, walk.found)
}

fn tagged<'a>(
    binder: &mut Binder<'a>,
    file: File<'a>,
    it: &'a Annotated,
    ty: &Ty<'a>,
) -> Parameter {
    let mut described = Parameter { name: it.name.clone(), ty: ty.name(), ..Parameter::default() };
    for attribute in &it.attributes {
        let mut text = |argument: &Argument| binder.constant_text(file.at(argument.value));
        match (name_of(file, attribute), &attribute.arguments[..]) {
            ("TagName", [name]) => described.tag_name = text(name).map(|name| name.to_string()),
            ("TagProvider", [class, method, ..]) => {
                let class = file.syntax.source(class.span).trim_start_matches("typeof");
                let class = class.trim_matches(['(', ' ', ')']);
                described.tag_provider = text(method).map(|method| format!("{class}.{method}"));
            }
            ("LogProperties", options) => {
                let is_on = |option: &&Argument| {
                    binder.constant(file.at(option.value)) == Some(Constant::Bool(true))
                };
                let names = options.iter().filter(is_on).filter_map(|option| option.name.clone());
                described.log_properties = Some(names.collect());
            }
            (name, _) => {
                if is_classification(binder, file, attribute) {
                    described.classifications.push(name.to_owned());
                }
            }
        }
    }
    described
}

fn name_of<'a>(file: File<'a>, attribute: &Attribute) -> &'a str {
    let [_, as_written] = attribute.types;
    file.syntax[as_written].name().map_or("", |name| name.text.trim_end_matches("Attribute"))
}

fn is_classification<'a>(binder: &mut Binder<'a>, file: File<'a>, attribute: &Attribute) -> bool {
    let is_known = |name: String| CLASSIFICATIONS.contains(&name.trim_end_matches("Attribute"));
    attribute.types.iter().any(|&ty| {
        let ty = binder.written_type(file.at(ty));
        binder.lineage(&ty).iter().filter_map(Ty::name).any(is_known)
    })
}

fn is_transitive(parameter: &Parameter) -> bool {
    parameter.log_properties.iter().flatten().any(|option| option == "Transitive")
}

struct Walk<'a, 'b> {
    binder: &'b mut Binder<'a>,
    /// The types whose properties are being listed. One that holds itself is listed once.
    inside: Vec<Ty<'a>>,
    found: Vec<Parameter>,
}

impl<'a> Walk<'a, '_> {
    fn add_properties(&mut self, path: &str, ty: &Ty<'a>, goes_deep: bool) {
        let is_cycle = self.inside.iter().any(|outer| outer.has_definition_of(ty));
        if is_cycle || self.inside.len() == limits::PROPERTY_DEPTH {
            return;
        }
        self.inside.push(ty.clone());
        let mut names = Vec::new();
        for (file, property, ty) in self.binder.properties(ty) {
            let is_ignored =
                property.attributes.iter().any(|it| name_of(file, it) == "LogPropertyIgnore");
            let is_overridden = names.contains(&&property.name);
            names.push(&property.name);
            if is_ignored || is_overridden || self.found.len() == limits::PROPERTIES {
                continue;
            }
            let name = format!("{path}.{}", property.name);
            let described = tagged(self.binder, file, property, &ty);
            let is_expanded = described.log_properties.is_some()
                || (goes_deep && described.tag_provider.is_none());
            let goes_deep = goes_deep || is_transitive(&described);
            self.found.push(Parameter {
                name: name.clone(),
                origin: Origin::Property,
                ..described
            });
            if is_expanded {
                self.add_properties(&name, &ty, goes_deep);
            }
        }
        self.inside.pop();
    }
}
