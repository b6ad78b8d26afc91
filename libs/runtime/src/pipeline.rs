//! The steps around every hosted gRPC method, in order: admission, the request's limits,
//! the handler, and the supervision of its stream.
//!
//! Calls from inside the process bypass tonic's transport, and tonic's own timeout ends
//! when a handler returns, so deadlines and panics are handled here.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use prost_reflect::MethodDescriptor;
use tonic::body::Body;
use tonic::{Code, Status};
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use crate::metrics::{Measurement, MethodMetrics, Metrics};
use crate::request::{apply_rules, longest_message, read_limited};
use crate::rules::Rules;
use crate::{Context, Node, Ticket, offload, status};

pub(crate) type Handler = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

/// Whether a call enters the process here, and so counts against its limits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Outside,
    Inside,
}

/// A hosted method.
#[derive(Debug)]
pub(crate) struct Method {
    handler: Handler,
    streams_requests: bool,
    takes_result: bool,
    rules: Option<Arc<Rules>>,
    metrics: Arc<MethodMetrics>,
}

impl Method {
    pub fn new(descriptor: &MethodDescriptor, handler: Handler, metrics: &Metrics) -> Self {
        Self {
            handler,
            streams_requests: descriptor.is_client_streaming(),
            takes_result: flotilla_proto::options::takes_result(descriptor),
            rules: Rules::of(&descriptor.input()).map(Arc::new),
            metrics: metrics.for_method(descriptor.full_name()),
        }
    }

    pub async fn call(
        &self,
        node: &Node,
        origin: Origin,
        context: Context,
        request: Request<Body>,
    ) -> Response<Body> {
        let mut call = Call {
            node: node.clone(),
            context: context.clone(),
            ticket: node.ticket(),
            measurement: self.metrics.start(),
        };
        let started = catch_panic(self.start(origin, &mut call, request));
        let response = match context.within_deadline(started).await.flatten().flatten() {
            Ok(response) => response,
            Err(status) => status.into_http(),
        };
        match code_in(response.headers()) {
            Some(code) => {
                call.measurement.code = code;
                response
            }
            None => response.map(|body| call.supervise(body)),
        }
    }

    async fn start(
        &self,
        origin: Origin,
        call: &mut Call,
        request: Request<Body>,
    ) -> Result<Response<Body>, Status> {
        if origin == Origin::Outside {
            call.ticket.add_call()?;
        }
        let (mut parts, body) = request.into_parts();
        let body = self.checked_body(origin, call, body).await?;
        parts.extensions.insert(call.context.clone());
        let Ok(response) = self.handler.clone().oneshot(Request::from_parts(parts, body)).await;
        Ok(response)
    }

    async fn checked_body(
        &self,
        origin: Origin,
        call: &mut Call,
        body: Body,
    ) -> Result<Body, Status> {
        let mut frames = match origin {
            _ if self.streams_requests => return Ok(body),
            Origin::Inside if self.rules.is_none() => return Ok(body),
            Origin::Inside => body.collect().await?.to_bytes(),
            Origin::Outside => {
                read_limited(body, call.node.limits(), self.takes_result, &mut call.ticket).await?
            }
        };
        if let Some(rules) = self.rules.clone() {
            frames = offload(frames.len(), move || apply_rules(frames, &rules)).await?;
        }
        Ok(Body::new(Full::new(frames)))
    }
}

/// What a call holds until its stream ends or its caller leaves.
struct Call {
    node: Node,
    context: Context,
    ticket: Ticket,
    measurement: Measurement,
}

impl Call {
    /// Relays `body`, and ends it with a status if it overruns, overflows or panics.
    fn supervise(self, body: Body) -> Body {
        let frames = stream::unfold(Some((self, body)), |state| async move {
            let (mut call, mut body) = state?;
            let frame = call.next_frame(&mut body).await.unwrap_or_else(|e| Some(trailers(&e)))?;
            let next = match frame.trailers_ref() {
                Some(trailers) => {
                    call.measurement.code = code_in(trailers).unwrap_or(Code::Unknown);
                    None
                }
                None => Some((call, body)),
            };
            Some((Ok::<_, Status>(frame), next))
        });
        Body::new(StreamBody::new(frames))
    }

    async fn next_frame(&self, body: &mut Body) -> Result<Option<Frame<Bytes>>, Status> {
        let frame = self.context.within_deadline(catch_panic(body.frame())).await??.transpose()?;
        let limits = self.node.limits();
        let chunk = frame.as_ref().and_then(Frame::data_ref);
        if chunk.is_some_and(|chunk| longest_message(chunk) > limits.result_bytes()) {
            return Err(limits.result_too_large());
        }
        Ok(frame)
    }
}

/// Turns a panic in `work` into an `INTERNAL` status. The panic hook has logged it.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, Status> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|_| status::internal("a call panicked"))
}

fn code_in(headers: &HeaderMap) -> Option<Code> {
    headers.get(Status::GRPC_STATUS).map(|code| Code::from_bytes(code.as_bytes()))
}

fn trailers(status: &Status) -> Frame<Bytes> {
    let mut headers = HeaderMap::new();
    status.add_header(&mut headers).expect("a status is percent- and base64-encoded");
    Frame::trailers(headers)
}
