//! The threads that all clients of a process share. None starts before the first client.

use std::sync::LazyLock;
use std::thread::available_parallelism;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

static SPARE_CORES: LazyLock<usize> =
    LazyLock::new(|| available_parallelism().map_or(1, |cores| cores.get().saturating_sub(1).max(1)));

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads((*SPARE_CORES / 3).clamp(1, 4))
        .max_blocking_threads(16)
        .thread_name("snowfeed")
        .enable_all()
        .build()
        .expect("the operating system refused to start a thread")
});

static COMPUTE_SLOTS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new((*SPARE_CORES).min(8)));

pub fn get() -> &'static Runtime {
    &RUNTIME
}

/// Runs blocking work off the I/O thread. A panic in it continues in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work).await)
}

/// Like `blocking`, but leaves one core to the event loop.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let _slot = COMPUTE_SLOTS.acquire().await;
    blocking(work).await
}

fn joined<T>(result: Result<T, tokio::task::JoinError>) -> T {
    result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
