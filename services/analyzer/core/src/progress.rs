//! Turns files that finish in any order, on any thread, into an ordered series of steps.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// Follows an analysis, and can stop it. Called from the worker threads.
pub trait Observer: Sync {
    /// Receives steps one at a time, with `done` strictly increasing. Should not block.
    fn step(&self, step: Step);

    /// Polled often. Once it is true, the analysis ends with [`Error::Cancelled`](crate::Error).
    fn is_cancelled(&self) -> bool;
}

/// Nobody is watching.
impl Observer for () {
    fn step(&self, _: Step) {}

    fn is_cancelled(&self) -> bool {
        false
    }
}

/// How far an analysis has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// Files finished.
    pub done: usize,
    /// The source files of the projects that were asked for.
    pub total: usize,
    /// What is happening. The last step has none.
    pub message: Option<String>,
}

pub(crate) struct Progress<'a> {
    observer: &'a dyn Observer,
    total: usize,
    done: Mutex<usize>,
}

impl<'a> Progress<'a> {
    pub fn start(observer: &'a dyn Observer, total: usize) -> Self {
        let progress = Self { observer, total, done: Mutex::new(0) };
        progress.send(0, Some("Starting analysis".to_owned()));
        progress
    }

    /// Sends a step for each new whole percent, which up to 100 files is a step for each file.
    pub fn file_done(&self, file: &Path) {
        // The lock is held while sending, to keep the steps in order.
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += 1;
        let percent = |files: usize| files * 100 / self.total;
        if *done < self.total && percent(*done) > percent(*done - 1) {
            let name = file.file_name().unwrap_or_default();
            self.send(*done, Some(format!("Analyzing {}", name.display())));
        }
    }

    pub fn finish(&self) {
        self.send(self.total, None);
    }

    fn send(&self, done: usize, message: Option<String>) {
        if self.total > 0 {
            self.observer.step(Step { done, total: self.total, message });
        }
    }
}
