use std::path::PathBuf;

/// Why a project could not be analyzed at all. Lesser trouble becomes a warning.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The path is relative.
    #[error("the path must be absolute, but `{}` is not", .0.display())]
    NotAbsolute(PathBuf),

    /// The path does not end in `.csproj`, in any letter case.
    #[error("the path must name a .csproj file, but `{}` does not", .0.display())]
    NotCsproj(PathBuf),

    /// Nothing exists at the path.
    #[error("project file not found: `{}`", .0.display())]
    NotFound(PathBuf),

    /// The path names a folder, a device or the like.
    #[error("`{}` is not a file", .0.display())]
    NotAFile(PathBuf),

    /// The path leads out of the roots. Says nothing of whether it exists.
    #[error("`{}` is outside the folders that the analyzer may read", .0.display())]
    OutsideRoots(PathBuf),

    /// The project file cannot be read, or is not an MSBuild project.
    #[error("cannot read the project file `{}`: {reason}", path.display())]
    InvalidProject {
        /// The project file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },

    /// The observer asked for the work to stop.
    #[error("the analysis was cancelled")]
    Cancelled,
}
