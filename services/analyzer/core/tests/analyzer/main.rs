//! The analyzer, through its public interface.

mod cases;
mod details;
mod progress;
mod projects;
mod robustness;
mod roots;
mod rules;
mod rules_page;
mod solutions;
mod sources;
mod support;
