//! Runs analyses for gRPC callers.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::thread::available_parallelism;

use flotilla_analyzer_core::{Error, Observer, Roots, Step, analyze_project};
use flotilla_proto::analyzer::v1::analyze_logger_usages_response::Event;
use flotilla_proto::analyzer::v1::analyzer_service_server::AnalyzerService;
use flotilla_proto::analyzer::v1::{AnalyzeLoggerUsagesRequest, AnalyzeLoggerUsagesResponse};
use flotilla_runtime::progress::Progress;
use flotilla_runtime::{Context, Events, Job, status};
use tokio::sync::Semaphore;
use tonic::{Code, Request, Response, Status};

use crate::messages;

const PATH_FIELD: &str = "fullPathToCsproj";

pub(crate) struct Analyzer {
    roots: Option<Roots>,
    /// One analysis fills every core, so more at once would only add memory.
    turns: Arc<Semaphore>,
}

impl Analyzer {
    pub fn new(roots: Option<Roots>) -> Self {
        let cores = available_parallelism().map_or(1, NonZero::get);
        Self { roots, turns: Arc::new(Semaphore::new(cores.max(4))) }
    }

    fn roots_for(&self, context: &Context) -> Result<Roots, Status> {
        match &self.roots {
            Some(roots) => Ok(roots.clone()),
            None if !context.exposed => Ok(Roots::anywhere()),
            None => Err(status::failure(
                Code::PermissionDenied,
                "ROOTS_NOT_SET",
                "The fleet listens beyond loopback, so the analyzer reads nothing until \
                 analyzer.roots names the folders that it may read.",
            )),
        }
    }
}

#[tonic::async_trait]
impl AnalyzerService for Analyzer {
    type AnalyzeLoggerUsagesStream = Events<AnalyzeLoggerUsagesResponse>;

    async fn analyze_logger_usages(
        &self,
        request: Request<AnalyzeLoggerUsagesRequest>,
    ) -> Result<Response<Self::AnalyzeLoggerUsagesStream>, Status> {
        let context = Context::of(&request)?;
        let roots = self.roots_for(&context)?;
        let csproj = request.into_inner().full_path_to_csproj;
        let turn = Arc::clone(&self.turns).acquire_owned().await.map_err(status::internal)?;

        let progress = |progress| response(Event::Progress(progress));
        Ok(Response::new(Job::spawn(context, progress, move |job| {
            let _turn = turn;
            let analysis = analyze_project(Path::new(&csproj), &roots, &Caller(job));
            Ok(response(Event::Result(messages::usages(analysis.map_err(status_of)?))))
        })))
    }
}

fn response(event: Event) -> AnalyzeLoggerUsagesResponse {
    AnalyzeLoggerUsagesResponse { event: Some(event) }
}

struct Caller<'a>(&'a Job);

impl Observer for Caller<'_> {
    fn step(&self, Step { done, total, message }: Step) {
        self.0.report(Progress {
            progress: done as f64,
            total: Some(total as f64),
            message,
            is_chunk: false,
        });
    }

    fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

fn status_of(error: Error) -> Status {
    let (code, reason, remedy) = match error {
        Error::NotAbsolute(_) => (Code::InvalidArgument, "PATH_NOT_ABSOLUTE", ""),
        Error::NotCsproj(_) => (Code::InvalidArgument, "NOT_A_CSPROJ", ""),
        Error::NotAFile(_) => (Code::InvalidArgument, "NOT_A_FILE", ""),
        Error::NotFound(_) => {
            (Code::NotFound, "PROJECT_NOT_FOUND", " It must exist where the analyzer runs.")
        }
        Error::OutsideRoots(_) => {
            (Code::PermissionDenied, "OUTSIDE_ROOTS", " The setting analyzer.roots names them.")
        }
        Error::InvalidProject { .. } => (Code::FailedPrecondition, "INVALID_PROJECT", ""),
        Error::Cancelled => {
            tracing::info!("an analysis was stopped");
            return Status::cancelled("The analysis was cancelled.");
        }
    };
    let message = format!("Argument '{PATH_FIELD}': {error}.{remedy}");
    status::field_failure(code, reason, PATH_FIELD, message)
}
