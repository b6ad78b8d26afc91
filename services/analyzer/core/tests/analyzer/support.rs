//! Projects in temporary folders, and an observer that remembers.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use flotilla_analyzer_core::{
    Analysis, Error, Observer, Roots, Step, Survey, analyze_project, survey,
};
use tempfile::TempDir;

/// Where [`Folder::with_project`] puts the project.
pub const APP: &str = "app/App.csproj";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_project(extra_xml: &str) -> Self {
        let folder = Self::new();
        folder.write(APP, project(extra_xml));
        folder
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes a file that logs its own relative path.
    pub fn write_logging(&self, relative: &str) {
        self.write(relative, method(&format!(r#"logger.LogDebug("{relative}");"#)));
    }

    #[cfg(unix)]
    pub fn link(&self, relative: &str, target: &str) {
        std::os::unix::fs::symlink(self.path(target), self.path(relative)).unwrap();
    }

    pub fn analyze(&self) -> Analysis {
        analyze(&self.path(APP), &Roots::anywhere()).unwrap()
    }

    pub fn survey(&self, relative: &str) -> Survey {
        survey(&self.path(relative), &Roots::anywhere(), &()).unwrap()
    }
}

/// The survey of a project with one file, which must give no warning.
#[track_caller]
pub fn survey_of(source: &str) -> Survey {
    let folder = Folder::with_project("");
    folder.write("app/Code.cs", source);
    let survey = folder.survey(APP);
    assert_eq!(survey.warnings, [""; 0]);
    survey
}

pub fn project(extra_xml: &str) -> String {
    format!(
        r#"<Project Sdk="Microsoft.NET.Sdk.Worker">
             <PropertyGroup>
               <TargetFramework>net8.0</TargetFramework>
               <ImplicitUsings>enable</ImplicitUsings>
             </PropertyGroup>
             {extra_xml}
           </Project>"#
    )
}

/// A class whose one method has `logger` at hand.
pub fn method(statements: &str) -> String {
    format!("partial class Worker {{ void Run(ILogger logger) {{\n{statements}\n}} }}\n")
}

pub fn analyze(csproj: &Path, roots: &Roots) -> Result<Analysis, Error> {
    analyze_project(csproj, roots, &Recorder::default())
}

/// `?` stands for a message that is no constant.
pub fn templates(analysis: &Analysis) -> Vec<&str> {
    analysis.usages.iter().map(|usage| usage.message_template.as_deref().unwrap_or("?")).collect()
}

#[track_caller]
pub fn assert_clean(analysis: &Analysis, expected: &[&str]) {
    assert_eq!(analysis.warnings, [""; 0]);
    assert_eq!(templates(analysis), expected);
}

#[track_caller]
pub fn assert_warns(analysis: &Analysis, text: &str) {
    let warnings = &analysis.warnings;
    assert!(warnings.iter().any(|warning| warning.contains(text)), "no `{text}` in {warnings:#?}");
}

#[derive(Default)]
pub struct Recorder {
    steps: Mutex<Vec<Step>>,
    cancel_after_steps: Option<usize>,
}

impl Recorder {
    pub fn cancelling_after(steps: usize) -> Self {
        Self { cancel_after_steps: Some(steps), ..Self::default() }
    }

    pub fn steps(&self) -> Vec<Step> {
        self.steps.lock().unwrap().clone()
    }
}

impl Observer for Recorder {
    fn step(&self, step: Step) {
        self.steps.lock().unwrap().push(step);
    }

    fn is_cancelled(&self) -> bool {
        self.cancel_after_steps.is_some_and(|steps| self.steps.lock().unwrap().len() >= steps)
    }
}
