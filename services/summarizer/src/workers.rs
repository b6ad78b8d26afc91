//! Runs the work on texts off the async threads.

use std::num::NonZero;
use std::sync::Arc;
use std::thread::available_parallelism;

use flotilla_runtime::status;
use tokio::sync::Semaphore;
use tonic::Status;

/// Work on a text this small is over too soon to be worth a turn.
const SMALL_BYTES: usize = 256 << 10;

/// Large texts take turns: more at once than there are cores would only add memory.
pub struct Workers(Arc<Semaphore>);

impl Workers {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(available_parallelism().map_or(2, NonZero::get))))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        text: &Arc<String>,
        work: impl FnOnce(&str) -> T + Send + 'static,
    ) -> Result<T, Status> {
        let turn = match text.len() {
            ..SMALL_BYTES => None,
            _ => Some(Arc::clone(&self.0).acquire_owned().await.map_err(status::internal)?),
        };
        let text = Arc::clone(text);
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&text)
        });
        working.await.map_err(status::internal)
    }
}
