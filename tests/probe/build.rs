//! Compiles the probe's contract against the fleet's annotations.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=flotilla");
    println!("cargo::rerun-if-changed=../../proto/flotilla/mcp");

    let mut compiler = protox::Compiler::new([".", "../../proto"])?;
    compiler.include_imports(true).include_source_info(true);
    compiler.open_file("flotilla/probe/v1/probe.proto")?;
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.binpb");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;

    tonic_prost_build::configure()
        .build_transport(false)
        .extern_path(".flotilla.mcp.v1", "::flotilla_proto::mcp::v1")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
