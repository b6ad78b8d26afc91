//! End-to-end tests, in one binary to keep linking short.
//!
//! Most run the real `flotilla`. Those that need a service to misbehave use the probe,
//! which exists only here, behind the real adapter and runtime.

#[macro_use]
mod support;

mod analyzer;
mod cancellation;
mod command_line;
mod errors;
mod grpc;
mod limits;
mod manual;
mod progress;
mod protocol;
mod real_clients;
mod real_upstreams;
mod registry_calls;
mod registry_catalogue;
mod summarizer;
mod summarizer_llm;
mod tools_from_descriptors;
mod upstream_admin;
mod upstream_children;
mod upstream_faults;
mod upstream_kinds;
