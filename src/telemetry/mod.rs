//! What the client tells its operators. A task finds its client's outbox in a task-local, so pure code can log and
//! count without carrying a handle.

pub mod log;
pub mod metrics;

use std::sync::Arc;

use crate::outbox::Outbox;

tokio::task_local! {
    static OUTBOX: Arc<Outbox>;
}

pub fn reporting_to<F: Future>(outbox: Arc<Outbox>, task: F) -> impl Future<Output = F::Output> {
    log::install();
    OUTBOX.scope(outbox, task)
}

/// Does nothing outside a client's task.
pub fn with_outbox(report: impl FnOnce(&Outbox)) {
    let _ = OUTBOX.try_with(|outbox| report(outbox));
}
