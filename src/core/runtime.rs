//! The threads that all connections of a process share. None starts before it is needed.
//!
//! Name lookups, compression and the disk each have their own, so that a slow one never holds up another.

use std::sync::LazyLock;
use std::thread::available_parallelism;

use tokio::runtime::{Builder, Runtime};

/// One core is left to the event loop.
static SPARE_CORES: LazyLock<usize> =
    LazyLock::new(|| available_parallelism().map_or(1, |cores| cores.get().saturating_sub(1).max(1)));

/// Its blocking threads do the name lookups.
static NETWORK: LazyLock<Runtime> = LazyLock::new(|| {
    build("snowfeed", Builder::new_multi_thread().worker_threads((*SPARE_CORES / 3).clamp(1, 4)).enable_all(), 16)
});
static COMPUTE: LazyLock<Runtime> =
    LazyLock::new(|| build("snowfeed-cpu", &mut Builder::new_current_thread(), (*SPARE_CORES).min(8)));
static DISK: LazyLock<Runtime> = LazyLock::new(|| build("snowfeed-disk", &mut Builder::new_current_thread(), 16));

fn build(name: &str, builder: &mut Builder, blocking_threads: usize) -> Runtime {
    let builder = builder.max_blocking_threads(blocking_threads).thread_name(name);
    builder.build().expect("the operating system refused to start a thread")
}

pub fn spawn(task: impl Future<Output = ()> + Send + 'static) {
    NETWORK.spawn(task);
}

pub async fn on_disk_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(DISK.spawn_blocking(work).await)
}

pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(COMPUTE.spawn_blocking(work).await)
}

/// A panic in the work continues in its caller.
fn joined<T>(result: Result<T, tokio::task::JoinError>) -> T {
    result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
