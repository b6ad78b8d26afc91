//! One module for each command.

pub mod call;
pub mod serve;
pub mod tools;
pub mod upstream;
