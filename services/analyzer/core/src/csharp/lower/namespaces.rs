//! Namespaces and using directives.

use std::sync::Arc;

use tree_sitter::Node;

use super::{Lowering, child_of_kind, children};
use crate::csharp::syntax::{ScopeId, ScopeKind, Using};
use crate::csharp::{MAX_NAME_BYTES, qualify};

impl Lowering<'_> {
    pub(super) fn compilation_unit(&mut self, root: Node) {
        let global = self.namespace_scope(root, None);
        let top_level_statements = self.block_in(global);
        for child in children(root) {
            let is_statement = child.kind() == "global_statement";
            self.visit(child, if is_statement { top_level_statements } else { global });
        }
    }

    pub(super) fn namespace(&mut self, node: Node, mut scope: ScopeId) {
        let Some(name_node) = node.child_by_field_name("name") else {
            return;
        };
        let name = self.source(name_node).replace([' ', '\n', '@'], "");
        if self.namespace.len() + name.len() > MAX_NAME_BYTES {
            return self.is_too_deep = true;
        }

        // `namespace A.B` is short for `namespace A { namespace B }`.
        let outer = self.namespace.clone();
        for (dot, _) in name.match_indices('.') {
            let implied = ScopeKind::Namespace(qualify(&outer, &name[..dot]).into());
            scope = self.syntax.add_scope(Some(scope), implied);
        }
        self.namespace = qualify(&outer, &name).into();

        let body = node.child_by_field_name("body").unwrap_or(node);
        let inner = self.namespace_scope(body, Some(scope));
        self.visit_children(body, inner);
        self.namespace = outer;
    }

    fn namespace_scope(&mut self, body: Node, parent: Option<ScopeId>) -> ScopeId {
        let namespace = Arc::clone(&self.namespace);
        // A using directive does not see those beside it.
        let without_usings = self.syntax.add_scope(parent, ScopeKind::Namespace(namespace.clone()));
        let mut usings = Vec::new();
        for directive in
            children(body).into_iter().filter(|child| child.kind() == "using_directive")
        {
            let using = self.using(directive, without_usings);
            match child_of_kind(directive, "global") {
                Some(_) => self.syntax.global_usings.push(using),
                None => usings.push(using),
            }
        }
        let usings = self.syntax.add_scope(parent, ScopeKind::Usings(usings));
        self.syntax.add_scope(Some(usings), ScopeKind::Namespace(namespace))
    }

    fn using(&mut self, directive: Node, scope: ScopeId) -> Using {
        let target = self.visit_if_present(children(directive).pop(), scope);
        match self.declared_name(directive) {
            Some(alias) => Using::Alias(alias, target),
            None if child_of_kind(directive, "static").is_some() => Using::Static(target),
            None => Using::Namespace(target),
        }
    }
}
