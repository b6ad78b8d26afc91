//! The allocator, and the runtime that tidies up after it.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TIDYING_INTERVAL: Duration = Duration::from_secs(2);

pub fn runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().on_thread_park(return_free_memory).build()
}

/// mimalloc does so only while it is in use, so an idle process would stay as large as it was
/// in its last burst.
fn return_free_memory() {
    thread_local!(static LAST_TIME: Cell<Instant> = Cell::new(Instant::now()));
    if LAST_TIME.get().elapsed() >= TIDYING_INTERVAL {
        mimalloc::collect(true);
        LAST_TIME.set(Instant::now());
    }
}
