//! As much of MSBuild's evaluation as it takes to learn what a project compiles.
//!
//! No target runs and no environment variable is read. `sdk/` stands in for the .NET SDK.

mod condition;
mod document;
mod evaluation;
mod expand;
mod files;
mod framework;
mod functions;
mod items;
mod pattern;
mod references;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use references::{LinkedProject, with_references};

use self::document::{Element, LoadError};
use self::evaluation::Evaluation;
use self::files::Files;
use self::framework::Framework;
use self::items::{Item, Items};
use crate::job::Job;

/// A project as it is built for Debug and its first target framework.
pub struct Project {
    pub path: PathBuf,
    /// The `Compile` items, ordered by path.
    pub sources: Vec<PathBuf>,
    /// The symbols that `#if` sees.
    pub symbols: HashSet<String>,
    /// The `Using` items, as the C# source that the SDK would generate from them.
    pub global_usings: String,
    /// The C# projects that it compiles against directly.
    references: Vec<PathBuf>,
}

impl Project {
    pub fn evaluate(path: &Path, job: &Job) -> Result<Self, LoadError> {
        let root = Element::load(path, job.roots)?;
        let files = Files::new(job, path);
        let mut evaluation = Evaluation::run(path, &root, &files, None);
        if let Some(framework) = evaluation.first_of_several_frameworks() {
            evaluation = Evaluation::run(path, &root, &files, Some(&framework));
        }
        for (file, problem) in &evaluation.problems {
            job.warn(file, problem);
        }

        let items = Items::evaluate(&evaluation, &["compile", "projectreference", "using"]);
        let references = items.of("projectreference").filter(|item| {
            is_csproj(&item.path)
                && !item.metadata("ReferenceOutputAssembly").eq_ignore_ascii_case("false")
        });
        Ok(Self {
            path: path.to_owned(),
            sources: files.existing(items.of("compile").map(|item| &*item.path)),
            symbols: symbols(&evaluation),
            global_usings: items.of("using").map(global_using).collect(),
            references: files.existing(references.map(|item| &*item.path)),
        })
    }
}

pub fn is_csproj(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csproj"))
}

fn symbols(evaluation: &Evaluation) -> HashSet<String> {
    let defined = evaluation.property("DefineConstants");
    let mut symbols: HashSet<_> =
        defined.split([';', ',']).map(|symbol| symbol.trim().to_owned()).collect();
    let is_set = |name| evaluation.property(name).eq_ignore_ascii_case("true");
    if is_set("UsingMicrosoftNETSdk") && !is_set("DisableImplicitFrameworkDefines") {
        let framework = Framework::parse(&evaluation.property("TargetFramework"));
        symbols.extend(framework.iter().flat_map(Framework::symbols));
    }
    symbols
}

fn global_using(item: &Item) -> String {
    let target = &item.identity;
    match item.metadata("Alias") {
        "" if item.metadata("Static").eq_ignore_ascii_case("true") => {
            format!("global using static {target};\n")
        }
        "" => format!("global using {target};\n"),
        alias => format!("global using {alias} = {target};\n"),
    }
}
