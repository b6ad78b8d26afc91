//! The service on a node in this process, called with JSON as the adapter calls it.

mod attachments;
mod failures;
mod fake;
mod guards;
mod prompts;
mod reads;
mod runs;
mod settings;

use flotilla_bridge::{Failure, tools_of};
use flotilla_runtime::{Blueprint, Limits, Node, Place};
use serde_json::{Value, json};

use crate::fake::{Fake, content};

const RUN: &str = "fabric_run_pattern";

struct Rig {
    fake: Fake,
    node: Node,
}

fn node(limits: Limits) -> Node {
    let members = [("fabric".to_owned(), Place::Here)].into();
    Node::new(Blueprint {
        descriptors: flotilla_proto::DESCRIPTORS,
        members,
        limits,
        exposed: false,
    })
}

impl Rig {
    async fn new() -> Self {
        Self::with(json!({})).await
    }

    async fn with(settings: Value) -> Self {
        Self::limited(settings, Limits::default()).await
    }

    async fn limited(mut settings: Value, limits: Limits) -> Self {
        let (fake, node) = (Fake::start().await, node(limits));
        settings.as_object_mut().unwrap().entry("url").or_insert(fake.url.clone().into());
        flotilla_fabric::host(&node, &serde_json::from_value(settings).unwrap()).unwrap();
        Self { fake, node }
    }

    async fn watch(
        &self,
        tool: &str,
        arguments: Value,
        mut on_chunk: impl FnMut(String),
    ) -> Result<Value, Failure> {
        let service =
            self.node.descriptors().get_service_by_name("flotilla.fabric.v1.FabricService");
        let tools = tools_of(&service.unwrap()).unwrap();
        let tool = tools.iter().find(|it| it.name() == tool).unwrap();
        let (channel, context) = (self.node.channel("fabric"), self.node.context());
        let arguments = serde_json::from_value(arguments).unwrap();
        let reply = tool.call(&channel, &context, arguments, |it| on_chunk(it.message.unwrap()));
        Ok(reply.await?.structured.into())
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Failure> {
        self.watch(tool, arguments, |chunk| panic!("an unasked chunk: {chunk}")).await
    }

    /// Runs the pattern `greet`, unless `arguments` name another.
    async fn run(&self, mut arguments: Value) -> Result<Value, Failure> {
        arguments.as_object_mut().unwrap().entry("pattern_name").or_insert("greet".into());
        self.call(RUN, arguments).await
    }

    /// What Fabric receives for a run that succeeds.
    async fn sent_for(&self, arguments: Value) -> Value {
        self.fake.chat(&[content("Hello")]);
        self.run(arguments).await.unwrap();
        self.fake.last_chat()
    }
}

#[track_caller]
fn assert_fails(outcome: Result<Value, Failure>, reason: &str, words: &str) {
    let failure = outcome.unwrap_err();
    assert!(failure.reason == reason && failure.message.contains(words), "{failure:?}");
}
