//! Turns files that finish in any order, on any thread, into an ordered series of steps.

/// Follows an analysis, and can stop it. Called from the worker threads.
pub trait Observer: Sync {
    /// Receives steps one at a time, with `done` strictly increasing. Should not block.
    fn step(&self, step: Step);

    /// Polled often. Once it is true, the analysis ends with [`Error::Cancelled`](crate::Error).
    fn is_cancelled(&self) -> bool;
}

/// How far an analysis has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// Files finished.
    pub done: usize,
    /// The project's own source files.
    pub total: usize,
    /// What is happening. The last step has none.
    pub message: Option<String>,
}
