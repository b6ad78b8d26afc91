//! The crate through its public interface, in one binary so that it is linked once.

mod endpoint;
mod index;
mod local;
mod mini_lm;
mod toy_model;
