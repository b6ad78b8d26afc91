//! The stdio transport: one message a line.
//!
//! rmcp's own leaves a request that is too long unanswered when its id comes last, which
//! is where the TypeScript SDK puts it.

use std::io;
use std::sync::Arc;

use flotilla_runtime::Limits;
use futures_util::stream::{self, BoxStream};
use futures_util::{SinkExt, StreamExt};
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::JsonRpcMessageCodec;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::sync::Mutex;
use tokio_util::codec::FramedWrite;
use tokio_util::sync::CancellationToken;

use crate::answer;
use crate::nesting::{self, Scanner};

/// The codec's buffer keeps a line whole even if its sender is cancelled halfway.
type Output<W> = Arc<Mutex<FramedWrite<W, JsonRpcMessageCodec<ServerJsonRpcMessage>>>>;

pub(crate) struct Lines<W> {
    /// A stream, because rmcp drops `receive` whenever it has something else to do.
    messages: BoxStream<'static, ClientJsonRpcMessage>,
    output: Output<W>,
}

impl<W: AsyncWrite + Send + Unpin + 'static> Lines<W> {
    /// `ended` fires when `input` does.
    pub fn new(
        input: impl AsyncRead + Send + Unpin + 'static,
        output: W,
        limits: Limits,
        ended: CancellationToken,
    ) -> Self {
        let output = Arc::new(Mutex::new(FramedWrite::new(output, JsonRpcMessageCodec::default())));
        let reader = Reader { input: BufReader::new(input), output: Arc::clone(&output), limits };
        let messages = stream::unfold((reader, ended.drop_guard()), |(mut reader, ended)| async {
            Some((reader.next_message().await.ok()??, (reader, ended)))
        });
        Self { messages: messages.fuse().boxed(), output }
    }
}

impl<W: AsyncWrite + Send + Unpin + 'static> Transport<RoleServer> for Lines<W> {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        write(Arc::clone(&self.output), message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.next().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn write<W: AsyncWrite + Unpin>(
    output: Output<W>,
    message: ServerJsonRpcMessage,
) -> io::Result<()> {
    Ok(output.lock().await.send(message).await?)
}

struct Reader<R, W> {
    input: BufReader<R>,
    output: Output<W>,
    limits: Limits,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin + Send + 'static> Reader<R, W> {
    /// The next good message. Bad ones are answered on the way.
    async fn next_message(&mut self) -> io::Result<Option<ClientJsonRpcMessage>> {
        loop {
            let mut line = self.read_up_to(self.limits.request_bytes().saturating_add(1)).await?;
            if line.is_empty() {
                return Ok(None);
            }
            let (error, id) = if line.len() > self.limits.request_bytes() && !line.ends_with(b"\n")
            {
                (answer::of_refusal(self.limits.request_too_large()), self.skip_rest(line).await?)
            } else {
                nesting::clip(&mut line, self.limits.json_depth);
                // PowerShell starts what it pipes with a byte order mark.
                let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
                match (serde_json::from_slice(text), text) {
                    (Ok(message), _) => return Ok(Some(message)),
                    (Err(_), []) => continue,
                    (Err(error), _) if !error.is_data() => {
                        (ErrorData::parse_error(format!("Parse error: {error}"), None), None)
                    }
                    (Err(error), _) => {
                        let message = format!("Invalid request: {error}");
                        (ErrorData::invalid_request(message, None), id_in(text))
                    }
                }
            };
            // Spawned, because a lock that this stream waits for would starve the other
            // writers whenever rmcp stops polling it.
            let refusal = ServerJsonRpcMessage::error(error, id);
            tokio::spawn(write(Arc::clone(&self.output), refusal)).await??;
        }
    }

    /// The rest of the line, or as much of it as `limit` allows.
    async fn read_up_to(&mut self, limit: usize) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        (&mut self.input).take(limit as u64).read_until(b'\n', &mut text).await?;
        Ok(text)
    }

    /// Skips the line that `piece` starts, keeping only its top level to find its id.
    async fn skip_rest(&mut self, mut piece: Vec<u8>) -> io::Result<Option<RequestId>> {
        const PIECE: usize = 64 * 1024;
        let mut scanner = Scanner::default();
        let mut top_level = Vec::new();
        loop {
            top_level.extend(piece.iter().filter(|&&byte| scanner.depth_of(byte) <= 1));
            top_level.truncate(PIECE);
            if piece.is_empty() || piece.ends_with(b"\n") {
                return Ok(id_in(&top_level));
            }
            piece = self.read_up_to(PIECE).await?;
        }
    }
}

fn id_in(message: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Identified {
        id: RequestId,
    }
    serde_json::from_slice::<Identified>(message).ok().map(|message| message.id)
}
