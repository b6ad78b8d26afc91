//! The calls of `[LoggerMessage]` methods.

use std::collections::HashMap;
use std::path::Path;

use crate::Location;
use crate::binding::Binder;
use crate::csharp::Positions;
use crate::workspace::{File, ProjectId, Workspace};

/// Calls by the project, file and offset of the method's name where it is declared.
#[derive(Default)]
pub struct Callers<'a>(HashMap<(ProjectId, &'a Path, usize), Vec<Location>>);

impl<'a> Callers<'a> {
    pub(super) fn in_file(binder: &mut Binder<'a>, workspace: &Workspace, file: File<'a>) -> Self {
        let named = file.syntax.calls().filter_map(|it| Some((file.syntax[it.callee].name()?, it)));
        let mut calls: Vec<_> =
            named.filter(|(name, _)| workspace.may_call_message_method(&name.text, "(")).collect();
        calls.sort_by_key(|(name, _)| name.offset);

        let mut callers = Self::default();
        let mut positions = Positions::new(&file.syntax.text);
        for (name, call) in calls.into_iter().take_while(|_| !workspace.job.is_cancelled()) {
            if let Some(callee) = binder.callee(file, call) {
                let declared_at = (callee.file.project, callee.file.path, callee.method.offset);
                let location = workspace.job.location(file.path, positions.advance_to(name.offset));
                callers.0.entry(declared_at).or_default().push(location);
            }
        }
        callers
    }

    pub fn join(parts: Vec<Self>) -> Self {
        let mut joined = Self::default();
        for (declared_at, locations) in parts.into_iter().flat_map(|part| part.0) {
            joined.0.entry(declared_at).or_default().extend(locations);
        }
        joined
    }

    /// The calls of the method whose name stands at `offset`, in order.
    pub fn take(&mut self, file: File<'a>, offset: usize) -> Vec<Location> {
        let mut locations = self.0.remove(&(file.project, file.path, offset)).unwrap_or_default();
        locations.sort();
        // Several projects may compile one file.
        locations.dedup();
        locations
    }
}
