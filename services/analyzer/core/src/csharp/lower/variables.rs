//! Fields, locals, parameters, and the other places where a variable gets its name.

use tree_sitter::Node;

use super::{Lowering, Modifiers, all_children, child_after, child_of_kind, children};
use crate::csharp::syntax::{Access, Expr, ExprId, Parameter, ScopeId, Slot, Storage, Variable};

impl Variable {
    pub(super) fn local(ty: Option<ExprId>, value: ExprId) -> Self {
        Self { ty, value, storage: Storage::Other, access: Access::Open }
    }
}

impl Lowering<'_> {
    /// Declares the variable under the node's `name` field.
    pub(super) fn declare(&mut self, node: Node, scope: ScopeId, variable: Variable) {
        if let Some(name) = self.declared_name(node) {
            self.syntax[scope].variables.insert(name, variable);
        }
    }

    /// `None` for `var`, or where no type is written.
    pub(super) fn written_type(&mut self, node: Node, scope: ScopeId) -> Option<ExprId> {
        let ty = node.child_by_field_name("type").filter(|&ty| self.source(ty) != "var")?;
        Some(self.visit(ty, scope))
    }

    pub(super) fn modified_variables(&mut self, node: Node, scope: ScopeId) {
        if let Some(declaration) = child_of_kind(node, "variable_declaration") {
            self.variables(declaration, &self.modifiers(node), scope);
        }
    }

    pub(super) fn variables(&mut self, declaration: Node, modifiers: &Modifiers, scope: ScopeId) {
        let ty = self.written_type(declaration, scope);
        let access = modifiers.access().unwrap_or(Access::Private);
        let storage = if modifiers.has("const") {
            Storage::Constant
        } else if modifiers.has("static") && modifiers.has("readonly") {
            Storage::StaticReadOnly
        } else {
            Storage::Other
        };
        for declarator in
            children(declaration).into_iter().filter(|child| child.kind() == "variable_declarator")
        {
            let value = self.visit_if_present(child_after(declarator, "="), scope);
            self.declare(declarator, scope, Variable { ty, value, storage, access });
        }
    }

    /// Patterns, `catch`, deconstruction and query clauses.
    pub(super) fn designations(&mut self, node: Node, scope: ScopeId) {
        let ty = self.written_type(node, scope);
        let names: Vec<_> = node.children_by_field_name("name", &mut node.walk()).collect();
        for name in names {
            let name = self.identifier(name);
            self.syntax[scope].variables.insert(name, Variable::local(ty, ExprId::UNKNOWN));
        }
        let type_node = node.child_by_field_name("type");
        for child in children(node).into_iter().filter(|&child| Some(child) != type_node) {
            self.visit(child, scope);
        }
    }

    pub(super) fn foreach(&mut self, node: Node, scope: ScopeId) {
        let inner = self.block_in(scope);
        let collection = self.visit_field(node, "right", inner);
        match node.child_by_field_name("left") {
            Some(name) if name.kind() == "identifier" => {
                let variable = Variable::local(
                    self.written_type(node, inner),
                    self.add(Expr::ElementOf(collection)),
                );
                let name = self.identifier(name);
                self.syntax[inner].variables.insert(name, variable);
            }
            deconstruction => _ = self.visit_if_present(deconstruction, inner),
        }
        self.visit_field(node, "body", inner);
    }

    /// Declares a function's parameters in `scope`. `slot` is where a lambda is passed.
    pub(super) fn parameters(
        &mut self,
        function: Node,
        scope: ScopeId,
        slot: Option<Slot>,
    ) -> Vec<Parameter> {
        let list = function
            .child_by_field_name("parameters")
            .or_else(|| child_of_kind(function, "parameter_list"));
        let nodes = match list {
            Some(list) if list.kind().ends_with("parameter_list") => all_children(list),
            Some(_) => children(function),
            None => return Vec::new(),
        };

        let mut parameters = Vec::new();
        for (index, &node) in nodes.iter().enumerate() {
            let (name, ty) = match node.kind() {
                "parameter" => (node.child_by_field_name("name"), node.child_by_field_name("type")),
                "implicit_parameter" => (Some(node), None),
                // The grammar gives `params T name` no node of its own.
                "params" => (nodes.get(index + 2).copied(), nodes.get(index + 1).copied()),
                _ => continue,
            };
            let ty = ty.map(|ty| self.visit(ty, scope));
            let position = parameters.len();
            let value =
                slot.map_or(ExprId::UNKNOWN, |slot| self.add(Expr::LambdaInput { slot, position }));
            if let Some(name) = name.map(|name| self.identifier(name)) {
                self.syntax[scope].variables.insert(name, Variable::local(ty, value));
            }
            parameters.push(Parameter {
                ty: ty.unwrap_or(ExprId::UNKNOWN),
                is_optional: child_of_kind(node, "=").is_some(),
                is_params: node.kind() == "params",
            });
        }
        parameters
    }
}
