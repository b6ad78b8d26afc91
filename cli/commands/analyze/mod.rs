//! `flotilla analyze`.

mod calls;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::Context;
use clap::{Args, ValueEnum};
use flotilla_analyzer_report::Report;
use flotilla_proto::analyzer::v1::{AnalyzeLoggingRequest, LoggingAnalysis, Severity, View};

use crate::arguments::ClientFlags;
use crate::terminal;

/// 1 is a failure to analyze, and 2 a mistake on the command line.
const FINDINGS_EXIT_CODE: u8 = 3;

#[derive(Debug, Args)]
#[command(mut_arg("server", |it| it.help("Send the source and build files to this fleet [default: analyze them in this process]")))]
pub struct Command {
    /// A .csproj, a .sln, a .slnx, or a folder for all projects beneath it
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The kind of report
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    format: Format,
    /// Write the report to a file [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit with 3 if a finding is at least this severe
    #[arg(long, value_enum, value_name = "LEVEL", ignore_case = true)]
    fail_on: Option<Level>,
    /// Report only findings at least this severe
    #[arg(long, value_enum, value_name = "LEVEL", ignore_case = true)]
    severity: Option<Level>,
    /// Report only findings of these rules, by id or name
    #[arg(long = "rule", value_name = "RULE", value_delimiter = ',')]
    rules: Vec<String>,
    /// Report only on the project of this name
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Report only on files whose path contains this
    #[arg(long, value_name = "TEXT")]
    file: Option<String>,
    #[command(flatten)]
    client: ClientFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Sarif,
    Html,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Level {
    Note,
    Warning,
    Error,
}

impl From<Level> for Severity {
    fn from(level: Level) -> Self {
        match level {
            Level::Note => Self::Note,
            Level::Warning => Self::Warning,
            Level::Error => Self::Error,
        }
    }
}

pub async fn run(command: Command) -> anyhow::Result<ExitCode> {
    let here = env::current_dir()?;
    let path = flotilla_analyzer::normalize(&here.join(&command.path));
    let request = AnalyzeLoggingRequest {
        path: path.to_str().context("the path must be Unicode")?.to_owned(),
        view: View::Everything.into(),
        rules: command.rules,
        severity: command.severity.map(Severity::from).unwrap_or_default().into(),
        project: command.project.unwrap_or_default(),
        file: command.file.unwrap_or_default(),
        ..AnalyzeLoggingRequest::default()
    };
    let analysis = calls::analyze(request, &command.client).await?;

    let report = render(&analysis, command.format, &path, &here);
    match &command.output {
        Some(file) => fs::write(file, report + "\n")
            .with_context(|| format!("cannot write {}", file.display()))?,
        None => terminal::print(&report)?,
    }

    let threshold = command.fail_on.map(Severity::from);
    let is_failing = |severity| threshold.is_some_and(|least| severity >= least);
    match analysis.findings.iter().filter(|finding| is_failing(finding.severity())).count() {
        0 => Ok(ExitCode::SUCCESS),
        count => {
            terminal::complain(&format!("Findings that reach the level of --fail-on: {count}."));
            Ok(FINDINGS_EXIT_CODE.into())
        }
    }
}

fn render(analysis: &LoggingAnalysis, format: Format, path: &Path, here: &Path) -> String {
    let title = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    // A file is read elsewhere, so its paths start at the repository, as code scanning wants.
    let repository = path.ancestors().find(|folder| folder.join(".git").exists());
    let report = Report { title: &title, base: repository.unwrap_or(here), analysis };
    match format {
        Format::Text => Report { base: here, ..report }.text(),
        Format::Json => format!("{:#}", flotilla_analyzer_report::json(analysis)),
        Format::Markdown => report.markdown(),
        Format::Sarif => report.sarif(),
        Format::Html => report.html(),
    }
}
