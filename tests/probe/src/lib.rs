//! A service that the adapter has never heard of, and that misbehaves on request.

#[allow(missing_docs, clippy::all)]
pub mod proto {
    tonic::include_proto!("flotilla.probe.v1");
}

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use flotilla_runtime::progress::Progress;
use flotilla_runtime::{Context, Events, Job, Node, status};
use futures_util::{StreamExt, stream};
use tonic::{Code, Request, Response, Status, Streaming};

use crate::proto::probe_service_server::{ProbeService, ProbeServiceServer};
use crate::proto::work_event::Event;
use crate::proto::*;

/// The probe's contract, with its imports.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.binpb"));

/// The service. Clones share their counts.
#[derive(Clone, Debug, Default)]
pub struct Probe(Arc<State>);

#[derive(Debug, Default)]
struct State {
    started: AtomicUsize,
    ended: AtomicUsize,
    released: AtomicBool,
}

impl Probe {
    /// Hosts the service on `node`.
    pub fn host(&self, node: &Node) {
        let server = ProbeServiceServer::new(self.clone());
        node.host(server.max_decoding_message_size(node.limits().message_bytes()));
    }

    /// How many calls of `work` and `hang` have started.
    pub fn started(&self) -> usize {
        self.0.started.load(SeqCst)
    }

    /// How many of those have ended, in any way.
    pub fn ended(&self) -> usize {
        self.0.ended.load(SeqCst)
    }

    /// Lets `RESULT_WHEN_RELEASED` finish.
    pub fn release(&self) {
        self.0.released.store(true, SeqCst);
    }

    fn start(&self) -> Running {
        self.0.started.fetch_add(1, SeqCst);
        Running(Arc::clone(&self.0))
    }
}

struct Running(Arc<State>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, SeqCst);
    }
}

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl ProbeService for Probe {
    type WorkStream = Events<WorkEvent>;
    type MirrorStream = Streaming<Tree>;

    async fn echo(&self, request: Request<Everything>) -> Answer<Everything> {
        Ok(request.into_inner().into())
    }

    async fn check(&self, request: Request<Limited>) -> Answer<Limited> {
        Ok(request.into_inner().into())
    }

    async fn work(&self, request: Request<WorkRequest>) -> Answer<Self::WorkStream> {
        let context = Context::of(&request)?;
        let request = request.into_inner();
        match request.ending() {
            Ending::PanicInHandler => panic!("secret in the handler"),
            Ending::PanicInStream => {
                let events = stream::poll_fn(|_| panic!("secret in the stream"));
                return Ok(Response::new(events.boxed()));
            }
            _ => {}
        }
        let running = self.start();
        let progress = |progress| WorkEvent { event: Some(Event::Progress(progress)) };
        Ok(Response::new(Job::spawn(context, progress, move |job| work(job, &request, &running))))
    }

    async fn hang(&self, _: Request<()>) -> Answer<()> {
        let _running = self.start();
        std::future::pending().await
    }

    async fn inspect(&self, request: Request<()>) -> Answer<CallContext> {
        let context = Context::of(&request)?;
        let trace = context.trace().map(|(key, value)| (key.into(), value.into())).collect();
        Ok(CallContext { caller: context.caller.to_string(), trace, exposed: context.exposed }
            .into())
    }

    async fn show(&self, request: Request<Switch>) -> Answer<Shown> {
        let image = r#"{"type":"image","data":"AAAA","mimeType":"image/png"}"#;
        let success = request.get_ref().on;
        Ok(Shown { success, text: "Look.".into(), content: vec![image.into()] }.into())
    }

    async fn mirror(&self, request: Request<Streaming<Tree>>) -> Answer<Self::MirrorStream> {
        Ok(request.into_inner().into())
    }

    async fn administer(&self, _: Request<()>) -> Answer<()> {
        Ok(().into())
    }
}

fn work(job: &Job, request: &WorkRequest, running: &Running) -> Result<WorkEvent, Status> {
    let message = Some("m".repeat(request.message_length as usize)).filter(|m| !m.is_empty());
    for &progress in &request.steps {
        job.report(Progress { progress, message: message.clone(), ..Progress::default() });
    }
    let is_held = || match request.ending() {
        Ending::WaitForCancellation => true,
        Ending::ResultWhenReleased => !running.0.released.load(SeqCst),
        _ => false,
    };
    while is_held() {
        if job.is_cancelled() {
            return Err(Status::cancelled("stopped"));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    match request.ending() {
        Ending::NotFound => Err(status::failure(Code::NotFound, "NO_SUCH_PET", "No such pet.")),
        Ending::BareInternal => Err(Status::internal("secret in a status")),
        Ending::PanicInJob => panic!("secret in the job"),
        _ => {
            let text = "r".repeat(request.result_length as usize);
            Ok(WorkEvent { event: Some(Event::Result(WorkResult { text })) })
        }
    }
}
