//! Finds declared types, their parts and their base types.

use std::collections::HashMap;

use super::Binder;
use super::ty::{Definition, KEYWORDS, Part, Ty};
use crate::csharp::syntax::{Access, Annotated, ScopeId};
use crate::limits;
use crate::workspace::{File, ProjectId};

/// Outer types by the viewing project, namespace, name and arity.
pub type Cache<'a> = HashMap<(ProjectId, &'a str, &'a str, usize), Definition<'a>>;

impl<'a> Binder<'a> {
    /// A type declared directly in a namespace, as seen from `viewer`.
    pub(super) fn outer_type(
        &mut self,
        viewer: File<'a>,
        namespace: &'a str,
        name: &'a str,
        arity: usize,
    ) -> Option<Definition<'a>> {
        let parts_in = |file: File<'a>| {
            let scopes = file.syntax.outer_types.get(name).into_iter().flatten();
            let parts = scopes.filter_map(move |&scope| Part::new(file, scope));
            parts.filter(move |part| {
                *part.declaration.namespace == *namespace && part.declaration.arity == arity
            })
        };
        let is_file_local = |part: &Part| part.declaration.access == Access::File;
        if parts_in(viewer).next().is_some_and(|part| is_file_local(&part)) {
            return Some(parts_in(viewer).collect());
        }

        let key = (viewer.project, namespace, name, arity);
        let workspace = Some(self.workspace).filter(|it| it.declares(namespace, name))?;
        let definition = self.definitions.entry(key).or_insert_with(|| {
            let files = workspace.files_declaring(viewer.project, namespace, name);
            let parts: Vec<_> =
                files.flat_map(parts_in).filter(|part| !is_file_local(part)).collect();
            // Several projects may declare the name, often from one linked file.
            let rank = |part: &&Part| {
                (part.file.project != viewer.project, part.declaration.access != Access::Open)
            };
            let home = parts.iter().min_by_key(rank).map(|part| part.file.project);
            parts.into_iter().filter(|part| Some(part.file.project) == home).collect()
        });
        Some(definition.clone()).filter(|definition| !definition.is_empty())
    }

    /// One of the types that `framework.cs` declares.
    pub(super) fn system_type(
        &mut self,
        viewer: File<'a>,
        name: &'a str,
        arguments: Vec<Ty<'a>>,
    ) -> Ty<'a> {
        let definition = self.outer_type(viewer, "System", name, arguments.len());
        definition.map_or(Ty::Unknown, |definition| Ty::declared(definition, arguments))
    }

    pub(super) fn keyword_type(&mut self, viewer: File<'a>, keyword: &'a str) -> Ty<'a> {
        match KEYWORDS.into_iter().find(|(known, _)| *known == keyword) {
            Some((_, name)) => self.system_type(viewer, name, Vec::new()),
            None => self.system_type(viewer, "ValueType", vec![Ty::External(keyword)]),
        }
    }

    /// The type of `this` in a scope.
    pub fn enclosing_type(&mut self, file: File<'a>, scope: ScopeId) -> Ty<'a> {
        let Some(part) = file.syntax.enclosing(scope).find_map(|(id, _)| Part::new(file, id))
        else {
            return Ty::Unknown;
        };
        let arguments =
            part.type_parameters().iter().map(|parameter| Ty::Parameter(file, parameter));
        Ty::declared(self.definition_of(part), arguments.collect())
    }

    fn definition_of(&mut self, part: Part<'a>) -> Definition<'a> {
        let declaration = part.declaration;
        if !self.afford(1) {
            return [part].into();
        }
        let found = match declaration.outer.and_then(|outer| Part::new(part.file, outer)) {
            Some(outer) => {
                nested_type(&self.definition_of(outer), &declaration.name, declaration.arity)
            }
            None => self.outer_type(
                part.file,
                &declaration.namespace,
                &declaration.name,
                declaration.arity,
            ),
        };
        // A broken file can be missing from the index.
        found.unwrap_or_else(|| [part].into())
    }

    /// The type, its base classes and then its interfaces, with type arguments filled in.
    pub fn lineage(&mut self, ty: &Ty<'a>) -> Vec<Ty<'a>> {
        let mut lineage: Vec<Ty> = Vec::new();
        let mut pending = vec![ty.clone()];
        while let Some(next) = pending.pop().filter(|_| lineage.len() < limits::TYPE_SIZE) {
            let parts = next.instance().map_or(0, |instance| instance.definition.len());
            if !self.afford(lineage.len() + parts) {
                break;
            }
            if !lineage.iter().any(|seen| seen.has_definition_of(&next)) {
                pending.extend(self.direct_bases(&next).into_iter().rev());
                lineage.push(next);
            } else if let Some(instance) = ty.instance().filter(|_| ty.has_definition_of(&next)) {
                let part = instance.definition[0];
                self.warn(
                    part.file,
                    format_args!("`{}` inherits from itself", part.declaration.name),
                );
            }
        }
        if let Some(instance) = ty.instance().filter(|_| lineage.len() == limits::TYPE_SIZE) {
            let part = instance.definition[0];
            self.warn(
                part.file,
                format_args!("`{}` has too many base types to follow", part.declaration.name),
            );
        }
        lineage
    }

    /// The public properties that the projects declare for a type and its bases, with their types.
    pub fn properties(&mut self, ty: &Ty<'a>) -> Vec<(File<'a>, &'a Annotated, Ty<'a>)> {
        let mut properties = Vec::new();
        for instance in self.lineage(ty).iter().filter_map(Ty::instance) {
            let own = instance.definition.iter().filter(|it| !self.workspace.is_framework(it.file));
            let declared = own.flat_map(|it| it.members.properties.iter().map(|p| (it.file, p)));
            for (file, property) in declared.take(limits::PROPERTIES).collect::<Vec<_>>() {
                let ty = self.written_type(file.at(property.ty));
                properties.push((file, property, ty.substitute(&instance.substitution())));
            }
        }
        properties.truncate(if self.afford(properties.len()) { limits::PROPERTIES } else { 0 });
        properties
    }

    pub fn inherits(&mut self, ty: &Ty<'a>, namespace: &str, name: &str) -> bool {
        self.lineage(ty).iter().any(|ancestor| ancestor.is(namespace, name))
    }

    pub(super) fn direct_bases(&mut self, ty: &Ty<'a>) -> Vec<Ty<'a>> {
        match ty {
            Ty::Declared(instance) => {
                let substitution = instance.substitution();
                let written = instance
                    .definition
                    .iter()
                    .flat_map(|part| part.declaration.bases.iter().map(|&base| part.file.at(base)));
                written
                    .take(limits::TYPE_SIZE)
                    .map(|base| self.written_type(base).substitute(&substitution))
                    .collect()
            }
            Ty::Parameter(file, parameter) => parameter
                .constraints
                .iter()
                .map(|&constraint| self.written_type(file.at(constraint)))
                .collect(),
            Ty::Unknown | Ty::External(_) => Vec::new(),
        }
    }
}

pub fn nested_type<'a>(outer: &Definition<'a>, name: &str, arity: usize) -> Option<Definition<'a>> {
    let parts = outer.iter().flat_map(|outer| {
        outer
            .members
            .types
            .get(name)
            .into_iter()
            .flatten()
            .filter_map(|&scope| Part::new(outer.file, scope))
    });
    let definition: Definition = parts.filter(|part| part.declaration.arity == arity).collect();
    (!definition.is_empty()).then_some(definition)
}
