//! Calls a tool's method, and reads its responses as progress and a result.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use flotilla_runtime::progress::Progress;
use flotilla_runtime::{Channel, Context, offload, status};
use futures_util::stream;
use prost_reflect::{DynamicMessage, Value as Proto};
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::{Status, Streaming};

use crate::tool::Responses;
use crate::{Object, Reply, Tool};

/// What holding a message costs at the least, so that a flood of empty ones ends too.
const LEAST_MESSAGE_SIZE: usize = 64;

impl Tool {
    /// Calls the method. Dropping the future cancels the call.
    pub async fn call(
        self: &Arc<Self>,
        channel: &Channel,
        context: &Context,
        arguments: Object,
        mut on_progress: impl FnMut(Progress),
    ) -> Result<Reply, Status> {
        let limits = channel.limits();
        let mut responses = self.start(channel, context, arguments).await?;
        let mut results = Vec::new();
        let mut size = 0;
        while let Some(encoded) = responses.message().await.map_err(|e| limits.explain(e))? {
            let length = encoded.len();
            let mut response = self.decode(encoded).await?;
            match &self.responses {
                Responses::Single => results.push(Proto::Message(response)),
                Responses::Collected => {
                    results.push(Proto::Message(response));
                    on_progress(Progress { progress: results.len() as f64, ..Progress::default() });
                }
                Responses::Events { progress, result } => {
                    if let Some(Proto::Message(report)) = response.take_field(progress) {
                        on_progress(report.transcode_to().map_err(status::internal)?);
                    }
                    let Some(result) = response.take_field(result) else { continue };
                    results.push(result);
                }
            }
            size += length.max(LEAST_MESSAGE_SIZE);
            if size > limits.result_bytes() {
                return Err(limits.result_too_large());
            }
        }

        let result = match self.responses {
            Responses::Collected => Proto::List(results),
            _ => results.pop().ok_or_else(|| status::internal("a call ended without a result"))?,
        };
        let tool = Arc::clone(self);
        offload(size, move || tool.reply(result).map_err(status::internal)).await
    }

    /// On the wire every kind of method is a stream both ways, so one path serves all four.
    async fn start(
        &self,
        channel: &Channel,
        context: &Context,
        arguments: Object,
    ) -> Result<Streaming<Bytes>, Status> {
        let requests = context.request(stream::iter(self.requests(arguments)?));
        let path = flotilla_proto::path_of(&self.method).try_into().map_err(status::internal)?;
        let mut client =
            Grpc::new(channel.clone()).max_decoding_message_size(channel.limits().result_bytes());
        client.ready().await?;
        Ok(client.streaming(requests, path, Encoded).await?.into_inner())
    }

    async fn decode(&self, encoded: Bytes) -> Result<DynamicMessage, Status> {
        let descriptor = self.method.output();
        let size = encoded.len();
        offload(size, || DynamicMessage::decode(descriptor, encoded).map_err(status::internal))
            .await
    }
}

/// Leaves messages encoded, so that large ones can be decoded off the async threads.
struct Encoded;

impl Codec for Encoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
