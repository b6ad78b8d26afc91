//! Finds the `Microsoft.Extensions.Logging` usages of a C# project, with no .NET SDK and no build.

mod analysis;
mod error;
mod progress;
mod roots;
mod usage;

use std::path::Path;

pub use analysis::{Analysis, Summary};
pub use error::Error;
pub use progress::{Observer, Step};
pub use roots::{RootError, Roots};
pub use usage::{Location, LogLevel, MethodType, Usage};

/// Lists the logging usages in a project's own source files. Blocks until it is done.
pub fn analyze_project(
    csproj: &Path,
    _roots: &Roots,
    _observer: &dyn Observer,
) -> Result<Analysis, Error> {
    if !csproj.is_absolute() {
        return Err(Error::NotAbsolute(csproj.to_owned()));
    }
    Ok(Analysis::default())
}
