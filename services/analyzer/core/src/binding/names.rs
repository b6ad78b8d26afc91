//! C#'s name lookup: locals, members, inherited members, namespaces and usings, from the inside out.

use super::definitions::nested_type;
use super::ty::{Definition, Part, Substitution, Ty};
use super::{Binder, Site};
use crate::csharp::qualify;
use crate::csharp::syntax::{Access, Expr, Name, Scope, ScopeId, ScopeKind, Using, Variable};
use crate::workspace::File;

#[derive(Clone, Default)]
pub enum Meaning<'a> {
    #[default]
    Unknown,
    Namespace(&'a str),
    Type(Ty<'a>),
    /// With the type arguments of the type that it is a member of.
    Variable(File<'a>, &'a Variable, Substitution<'a>),
    MethodGroup,
}

/// A name as it is written somewhere.
#[derive(Clone, Copy)]
struct Query<'a> {
    file: File<'a>,
    name: &'a Name,
    /// Where a type is expected, variables and methods hide nothing.
    is_type: bool,
}

impl<'a> Binder<'a> {
    /// The type that is written at `site`, as in a declaration or a cast.
    pub fn written_type(&mut self, site: Site<'a>) -> Ty<'a> {
        match self.type_or_namespace(site) {
            Meaning::Type(ty) => ty,
            _ => match site.expr().name().map(|name| &*name.text) {
                None | Some("dynamic") => Ty::Unknown,
                Some(name) => Ty::External(name),
            },
        }
    }

    fn type_or_namespace(&mut self, site: Site<'a>) -> Meaning<'a> {
        self.memoized(
            |binder| &mut binder.type_names,
            site,
            |binder, site| binder.resolve(site, true),
        )
    }

    /// What `A` or `A.B` names, where a value may stand.
    pub fn meaning(&mut self, site: Site<'a>) -> Meaning<'a> {
        self.memoized(
            |binder| &mut binder.meanings,
            site,
            |binder, site| binder.resolve(site, false),
        )
    }

    fn resolve(&mut self, site: Site<'a>, is_type: bool) -> Meaning<'a> {
        let file = site.file;
        match site.expr() {
            Expr::Name(name) => self.look_up(Query { file, name, is_type }).unwrap_or_default(),
            Expr::Member(target, name) => {
                self.look_up_in(site.at(*target), Query { file, name, is_type }).unwrap_or_default()
            }
            Expr::GlobalNamespace => Meaning::Namespace(""),
            Expr::Predefined(keyword) => Meaning::Type(self.keyword_type(file, keyword)),
            Expr::ArrayOf(element) => {
                let element = self.written_type(site.at(*element));
                Meaning::Type(self.system_type(file, "Array", vec![element]))
            }
            Expr::This(scope) => Meaning::Type(self.enclosing_type(file, *scope)),
            _ => Meaning::Unknown,
        }
    }

    /// Static and instance members are not told apart. That also settles `LogLevel.Debug` where
    /// `LogLevel` is both a type and a property of that type.
    fn look_up_in(&mut self, target: Site<'a>, query: Query<'a>) -> Option<Meaning<'a>> {
        let container =
            if query.is_type { self.type_or_namespace(target) } else { self.meaning(target) };
        let ty = match container {
            Meaning::Namespace(namespace) => return self.in_namespace(namespace, query),
            Meaning::Type(ty) => ty,
            _ if query.is_type => return None,
            _ => self.type_of(target),
        };
        self.member(&ty, query)
    }

    fn look_up(&mut self, query: Query<'a>) -> Option<Meaning<'a>> {
        let file = query.file;
        // An internal type of another project counts only if nothing else fits: whether that
        // project names this one as a friend is not tracked.
        let mut last_resort = None;
        for (id, scope) in file.syntax.enclosing(query.name.scope) {
            if !self.afford(1) {
                return None;
            }
            let found = match &scope.kind {
                ScopeKind::Block => in_block(scope, query),
                ScopeKind::Type(_) => {
                    let ty = self.enclosing_type(file, id);
                    self.member(&ty, query)
                }
                ScopeKind::Namespace(namespace) => self.in_namespace(namespace, query),
                ScopeKind::Usings(_) => self.through_usings(scope, query),
            };
            match found {
                Some(meaning) if is_foreign_internal(&meaning, file) => {
                    _ = last_resort.get_or_insert(meaning)
                }
                Some(meaning) => return Some(meaning),
                None => {}
            }
        }
        last_resort
    }

    fn member(&mut self, ty: &Ty<'a>, query: Query<'a>) -> Option<Meaning<'a>> {
        // The base types are left alone if possible: they may be what is being resolved.
        if let Some(own) = self.declared_member(ty, query, true) {
            return Some(own);
        }
        self.lineage(ty).iter().skip(1).find_map(|base| self.declared_member(base, query, false))
    }

    fn declared_member(
        &mut self,
        ty: &Ty<'a>,
        query: Query<'a>,
        sees_private: bool,
    ) -> Option<Meaning<'a>> {
        let instance = ty.instance().filter(|instance| self.afford(instance.definition.len()))?;
        let Name { text, type_arguments, .. } = query.name;
        for part in instance.definition.iter().filter(|_| !query.is_type) {
            // A derived class that is nested in its base sees the private members too.
            let is_visible = |access| {
                sees_private || access != Access::Private || is_inside(query, part.members)
            };
            if let Some(variable) =
                part.members.variables.get(text).filter(|variable| is_visible(variable.access))
            {
                return Some(Meaning::Variable(part.file, variable, instance.substitution()));
            }
            if part
                .members
                .methods
                .get(text)
                .into_iter()
                .flatten()
                .any(|method| is_visible(method.access))
            {
                return Some(Meaning::MethodGroup);
            }
        }
        let nested = nested_type(&instance.definition, text, type_arguments.len())?;
        let is_visible = sees_private || nested[0].declaration.access != Access::Private;
        is_visible.then(|| self.instantiate(nested, query))
    }

    fn in_namespace(&mut self, namespace: &'a str, query: Query<'a>) -> Option<Meaning<'a>> {
        self.type_in_namespace(namespace, query).or_else(|| {
            let inner =
                self.workspace.namespace(query.file.project, &qualify(namespace, &query.name.text));
            inner.filter(|_| query.name.type_arguments.is_empty()).map(Meaning::Namespace)
        })
    }

    fn type_in_namespace(&mut self, namespace: &'a str, query: Query<'a>) -> Option<Meaning<'a>> {
        let definition = self.outer_type(
            query.file,
            namespace,
            &query.name.text,
            query.name.type_arguments.len(),
        )?;
        Some(self.instantiate(definition, query))
    }

    fn instantiate(&mut self, definition: Definition<'a>, query: Query<'a>) -> Meaning<'a> {
        let arguments = query
            .name
            .type_arguments
            .iter()
            .map(|&argument| self.written_type(query.file.at(argument)));
        Meaning::Type(Ty::declared(definition, arguments.collect()))
    }

    fn through_usings(&mut self, scope: &'a Scope, query: Query<'a>) -> Option<Meaning<'a>> {
        let mut found = Vec::new();
        for (file, using) in self.usings(query.file, scope) {
            match using {
                Using::Alias(alias, target)
                    if *alias == query.name.text && query.name.type_arguments.is_empty() =>
                {
                    return Some(match self.type_or_namespace(file.at(*target)) {
                        namespace @ Meaning::Namespace(_) => namespace,
                        _ => Meaning::Type(self.written_type(file.at(*target))),
                    });
                }
                Using::Alias(..) => {}
                Using::Namespace(target) | Using::Static(target) => {
                    found.extend(match self.type_or_namespace(file.at(*target)) {
                        Meaning::Namespace(namespace) => self.type_in_namespace(namespace, query),
                        Meaning::Type(ty) => self.declared_member(&ty, query, false),
                        _ => None,
                    });
                }
            }
        }
        found.into_iter().min_by_key(|meaning| is_foreign_internal(meaning, query.file))
    }

    fn usings(&self, file: File<'a>, scope: &'a Scope) -> Vec<(File<'a>, &'a Using)> {
        let ScopeKind::Usings(own) = &scope.kind else { return Vec::new() };
        let global = scope.parent.is_none().then(|| self.workspace.global_usings(file.project));
        let usings = own.iter().map(|using| (file, using)).chain(global.into_iter().flatten());
        usings.take_while(|_| self.afford(1)).collect()
    }

    /// The namespaces and `using static` types whose extension methods apply, nearest first.
    pub fn imports(&mut self, file: File<'a>, scope: ScopeId) -> Vec<Meaning<'a>> {
        let mut imports = Vec::new();
        for (_, scope) in file.syntax.enclosing(scope) {
            if let ScopeKind::Namespace(namespace) = &scope.kind {
                imports.push(Meaning::Namespace(namespace));
            }
            for (file, using) in self.usings(file, scope) {
                if let Using::Namespace(target) | Using::Static(target) = using {
                    imports.push(self.type_or_namespace(file.at(*target)));
                }
            }
        }
        imports
    }
}

fn in_block<'a>(scope: &'a Scope, query: Query<'a>) -> Option<Meaning<'a>> {
    let name = &query.name.text;
    if !query.is_type {
        if let Some(variable) = scope.variables.get(name) {
            return Some(Meaning::Variable(query.file, variable, Substitution::new()));
        }
        if scope.methods.contains_key(name) {
            return Some(Meaning::MethodGroup);
        }
    }
    let parameter = scope.type_parameters.iter().find(|parameter| parameter.name == *name)?;
    Some(Meaning::Type(Ty::Parameter(query.file, parameter)))
}

fn is_inside(query: Query, members: &Scope) -> bool {
    query.file.syntax.enclosing(query.name.scope).any(|(_, scope)| std::ptr::eq(scope, members))
}

fn is_foreign_internal(meaning: &Meaning, viewer: File) -> bool {
    let Meaning::Type(Ty::Declared(instance)) = meaning else {
        return false;
    };
    let is_hidden = |part: &Part| {
        part.file.project != viewer.project
            && part.declaration.outer.is_none()
            && part.declaration.access != Access::Open
    };
    instance.definition.iter().all(is_hidden)
}
