//! `new`, and the initializers of objects and collections.

use tree_sitter::Node;

use super::{Lowering, all_children, child_of_kind, children, last_child};
use crate::csharp::syntax::{Argument, Expr, ExprId, ScopeId};

impl Lowering<'_> {
    pub(super) fn creation(&mut self, node: Node, scope: ScopeId) -> Expr {
        Expr::New {
            ty: self.written_type(node, scope),
            arguments: self.arguments(node, ExprId::UNKNOWN, scope),
            initializer: self
                .visit_if_present(child_of_kind(node, "initializer_expression"), scope),
        }
    }

    pub(super) fn anonymous_object(&mut self, node: Node, scope: ScopeId) -> Expr {
        let mut members = Vec::new();
        let mut name = None;
        let mut nodes = all_children(node).into_iter().peekable();
        while let Some(child) = nodes.next() {
            if nodes.next_if(|next| next.kind() == "=").is_some() {
                name = Some(self.identifier(child));
            } else if child.is_named() {
                members.push(self.argument(name.take(), child, scope));
            }
        }
        Expr::Anonymous(members)
    }

    pub(super) fn elements(&mut self, node: Node, scope: ScopeId) -> Expr {
        Expr::Elements(children(node).into_iter().map(|it| self.element(it, scope)).collect())
    }

    fn element(&mut self, node: Node, scope: ScopeId) -> Argument {
        let Some(pair) = key_and_value(node) else {
            return self.argument(None, node, scope);
        };
        let pair = Expr::Elements(pair.map(|part| self.argument(None, part, scope)).into());
        Argument { name: None, value: self.add(pair), span: self.span(node) }
    }
}

/// The two sides of `[key] = value`.
fn key_and_value(node: Node) -> Option<[Node; 2]> {
    let index = node.child_by_field_name("left").filter(|left| {
        node.kind() == "assignment_expression" && left.kind() == "element_binding_expression"
    })?;
    let [key] = children(index)[..] else { return None };
    Some([last_child(key)?, node.child_by_field_name("right")?])
}
