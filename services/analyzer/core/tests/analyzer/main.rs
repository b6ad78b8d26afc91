//! The analyzer, through its public interface.

mod cases;
mod progress;
mod projects;
mod robustness;
mod roots;
mod sources;
mod support;
