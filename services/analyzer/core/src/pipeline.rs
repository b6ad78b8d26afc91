//! The phases of an analysis, in order.

use std::num::NonZero;
use std::path::Path;
use std::thread;

use rayon::prelude::*;

use crate::job::Job;
use crate::msbuild::{self, Project};
use crate::progress::Progress;
use crate::roots::normalize;
use crate::workspace::{ProjectId, SourceFile, Workspace};
use crate::{Analysis, Error, Observer, Roots, Usage, limits, logging};

/// Lists the logging usages in a project's own source files.
///
/// Blocks until it is done. The work runs on threads of its own, so it needs little of the
/// caller's stack, and a small analysis never queues behind a large one.
///
/// # Panics
///
/// If the operating system refuses to start a thread.
pub fn analyze_project(
    csproj: &Path,
    roots: &Roots,
    observer: &dyn Observer,
) -> Result<Analysis, Error> {
    if !csproj.is_absolute() {
        return Err(Error::NotAbsolute(csproj.to_owned()));
    }
    if !msbuild::is_csproj(csproj) {
        return Err(Error::NotCsproj(csproj.to_owned()));
    }
    let job = Job::new(roots, observer);
    let usages = workers().install(|| analyze(&normalize(csproj), &job, observer))?;
    Ok(Analysis { usages, warnings: job.into_warnings() })
}

fn workers() -> rayon::ThreadPool {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    rayon::ThreadPoolBuilder::new()
        .num_threads(cores.min(limits::WORKERS))
        .stack_size(limits::WORKER_STACK_BYTES)
        .thread_name(|index| format!("analyzer-{index}"))
        .build()
        .expect("the system should be able to start threads")
}

fn analyze(csproj: &Path, job: &Job, observer: &dyn Observer) -> Result<Vec<Usage>, Error> {
    let project = Project::evaluate(csproj, job).map_err(|error| error.for_project(csproj))?;
    job.checkpoint()?;

    let progress = Progress::start(observer, project.sources.len());
    let files = scan(&project, job, |file| {
        if !file.may_log() {
            // The others are parsed, which gives a more exact warning.
            if let Some(flaw) = file.flaw() {
                job.warn(&file.path, flaw);
            }
            progress.file_done(&file.path);
        }
    })?;
    let projects = msbuild::with_references(project, job);

    // Where nothing can log, the referenced projects' sources need not even be read.
    let mut usages = Vec::new();
    if files.iter().any(SourceFile::may_log) {
        let mut files_by_project = vec![files];
        for referenced in &projects[1..] {
            files_by_project.push(scan(&referenced.project, job, |_| {})?);
        }
        let workspace = Workspace::new(&projects, files_by_project, job);
        usages = find_usages(&workspace, ProjectId(0), &progress)?;
    }

    job.checkpoint()?;
    progress.finish();
    Ok(usages)
}

fn scan(
    project: &Project,
    job: &Job,
    on_scanned: impl Fn(&SourceFile) + Sync,
) -> Result<Vec<SourceFile>, Error> {
    let scan_file = |path: &Path| {
        job.checkpoint()?;
        let file = SourceFile::scan(path, &project.symbols, job);
        on_scanned(&file);
        Ok(file)
    };
    project.sources.par_iter().map(|path| scan_file(path)).collect()
}

fn find_usages(
    workspace: &Workspace,
    project: ProjectId,
    progress: &Progress,
) -> Result<Vec<Usage>, Error> {
    let by_file: Vec<Vec<Usage>> = workspace
        .sources(project)
        .par_iter()
        .filter(|source| source.may_log())
        .map(|source| {
            workspace.job.checkpoint()?;
            let usages = logging::usages_in(workspace, workspace.parsed(project, source));
            workspace.job.checkpoint()?;
            progress.file_done(&source.path);
            Ok(usages)
        })
        .collect::<Result<_, Error>>()?;
    Ok(by_file.into_iter().flatten().collect())
}
