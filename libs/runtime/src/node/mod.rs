//! One process of the fleet: what it hosts, and where it finds the rest.

mod entry;
mod life;

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use flotilla_auth::Guard;
use flotilla_outbound::Secret;
use flotilla_proto::{member_of, path_of};
use http::{HeaderMap, Request, Response};
use prost_reflect::DescriptorPool;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::{Code, Status};

use crate::admission::Admission;
use crate::channel::Remote;
use crate::history::{self, History};
use crate::metrics::Metrics;
use crate::pipeline::{Handler, Method, Origin};
use crate::tls::Tls;
use crate::{Channel, Context, Endpoint, Limits, status};

/// Where a member of the fleet runs.
#[derive(Clone, Debug)]
pub enum Place {
    /// In this process.
    Here,
    /// In another process.
    At(Endpoint),
    /// It belongs to the fleet, but this process has no address for it.
    Unknown,
}

/// What a [`Node`] is made from.
#[derive(Clone, Debug)]
pub struct Blueprint {
    /// The fleet's contracts, as an encoded `FileDescriptorSet`.
    pub descriptors: &'static [u8],
    /// The fleet's members by name.
    pub members: BTreeMap<String, Place>,
    /// What this process accepts.
    pub limits: Limits,
    /// Whether this process listens beyond loopback.
    pub exposed: bool,
}

/// How a [`Node`] proves itself, and checks others. The default does neither.
#[derive(Clone, Debug, Default)]
pub struct Security {
    /// Authenticates whatever reaches its listeners.
    pub guard: Option<Arc<Guard>>,
    /// What a client command shows the fleet.
    pub token: Option<Secret>,
    /// Its certificates.
    pub tls: Tls,
}

/// One process of the fleet. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Node(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    blueprint: Blueprint,
    security: Security,
    pool: DescriptorPool,
    remotes: HashMap<String, Arc<Remote>>,
    /// A slot for each method by its path. They are filled late, because services hold
    /// channels to each other.
    methods: HashMap<String, OnceLock<Method>>,
    admission: Arc<Admission>,
    metrics: Metrics,
    history: History,
    /// Why the process cannot do its work, if it cannot.
    impediment: watch::Sender<Option<String>>,
    stopping: CancellationToken,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Node {
    /// Makes a node that hosts nothing yet. It connects to other members on first use.
    ///
    /// # Panics
    ///
    /// If the descriptors are malformed, or outside a Tokio runtime.
    pub fn new(blueprint: Blueprint) -> Self {
        Self::secured(blueprint, Security::default())
    }

    /// Like [`new`](Self::new), with authentication or TLS.
    pub fn secured(blueprint: Blueprint, security: Security) -> Self {
        let pool = DescriptorPool::decode(blueprint.descriptors).expect("valid descriptors");
        let mut methods = HashMap::new();
        for service in pool.services() {
            methods.extend(service.methods().map(|method| (path_of(&method), OnceLock::new())));
        }
        let remotes = blueprint.members.iter().filter_map(|(name, place)| match place {
            Place::At(endpoint) => Some((name.clone(), Arc::new(Remote::member(name, endpoint)))),
            Place::Here | Place::Unknown => None,
        });
        let (history, records) = History::new();
        let node = Self(Arc::new(Inner {
            remotes: remotes.collect(),
            admission: Admission::new(blueprint.limits.clone()),
            metrics: Metrics::new(),
            stopping: CancellationToken::new(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
            impediment: watch::Sender::default(),
            history,
            security,
            blueprint,
            pool,
            methods,
        }));
        node.spawn_to_completion(history::report(node.clone(), records));
        if let Some(guard) = node.security().guard.clone() {
            node.spawn(async move { guard.keep_current().await });
        }
        node
    }

    /// Hosts a generated tonic server.
    ///
    /// # Panics
    ///
    /// If the descriptors lack the service, or it is already hosted.
    pub fn host<S>(&self, server: S)
    where
        S: tower::Service<Request<Body>, Response = Response<Body>, Error = Infallible>,
        S: NamedService + Clone + Send + Sync + 'static,
        S::Future: Send,
    {
        let service = self.0.pool.get_service_by_name(S::NAME).expect("a described service");
        let handler = Handler::new(server);
        for descriptor in service.methods() {
            let method = Method::new(&descriptor, handler.clone(), &self.0.metrics);
            self.0.methods[&path_of(&descriptor)].set(method).expect("hosted once");
        }
    }

    /// The way to `member`, wherever it runs.
    pub fn channel(&self, member: &str) -> Channel {
        match (self.0.blueprint.members.get(member), self.0.remotes.get(member)) {
            (Some(Place::Here), _) => Channel::local(self.clone()),
            (_, Some(remote)) => Channel::remote(self.clone(), Arc::clone(remote)),
            _ => Channel::unknown(self.clone(), member),
        }
    }

    /// The way to a gRPC server outside the fleet. `subject` begins a sentence about it, and
    /// `headers` go with every call.
    pub fn foreign_channel(
        &self,
        subject: String,
        endpoint: &Endpoint,
        headers: HeaderMap,
    ) -> Channel {
        Channel::remote(
            self.clone(),
            Arc::new(Remote::foreign(subject, endpoint, headers, &self.security().tls)),
        )
    }

    /// The way to `member`, if it belongs to the fleet and has an address.
    pub fn known_channel(&self, member: &str) -> Option<Channel> {
        let place = self.0.blueprint.members.get(member)?;
        (!matches!(place, Place::Unknown)).then(|| self.channel(member))
    }

    /// Whether `member` belongs to this fleet.
    pub fn has_member(&self, member: &str) -> bool {
        self.0.blueprint.members.contains_key(member)
    }

    /// The names of the fleet's members, in order.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.0.blueprint.members.keys().map(String::as_str)
    }

    /// Whether `member` takes calls. One in another process is asked.
    pub async fn is_serving(&self, member: &str) -> Result<bool, Status> {
        let service = self.0.pool.services().find(|service| member_of(service) == member);
        let Some(service) = service else { return Ok(false) };
        match self.0.blueprint.members.get(member) {
            Some(Place::Here) => {
                Ok(self.0.impediment.borrow().is_none() && !self.0.stopping.is_cancelled())
            }
            _ => Ok(self.channel(member).health_of(service.full_name()).await? == Some(true)),
        }
    }

    /// The fleet's contracts.
    pub fn descriptors(&self) -> &DescriptorPool {
        &self.0.pool
    }

    /// What this process accepts.
    pub fn limits(&self) -> &Limits {
        &self.0.blueprint.limits
    }

    /// The context of a call that starts now.
    pub fn context(&self) -> Context {
        Context::new(self.limits().call_timeout, self.0.blueprint.exposed)
    }

    /// How it proves itself, and checks others.
    pub fn security(&self) -> &Security {
        &self.0.security
    }

    pub(crate) fn history(&self) -> &History {
        &self.0.history
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    pub(crate) fn encoded_descriptors(&self) -> &'static [u8] {
        self.0.blueprint.descriptors
    }

    /// The full names of the gRPC services that are hosted here.
    pub(crate) fn hosted_services(&self) -> Vec<String> {
        let is_hosted = |method| self.0.methods[&path_of(&method)].get().is_some();
        let hosted = self.0.pool.services().filter(|service| service.methods().any(is_hosted));
        hosted.map(|service| service.full_name().to_owned()).collect()
    }

    pub(crate) fn render_metrics(&self) -> String {
        self.0.metrics.render(self.0.admission.calls())
    }

    pub(crate) async fn dispatch(
        &self,
        origin: Origin,
        context: Context,
        request: Request<Body>,
    ) -> Response<Body> {
        let path = request.uri().path();
        let Some(method) = self.0.methods.get(path).and_then(OnceLock::get) else {
            let message = format!("This process does not serve {path}. Check the address.");
            return status::failure(Code::Unimplemented, "NOT_SERVED_HERE", message).into_http();
        };
        method.call(self, origin, context, request).await
    }
}
