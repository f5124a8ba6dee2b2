//! Owns a connection's tasks, so that each logs to its connection and none outlives it.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::sync::watch;

use super::error::Error;
use super::log::{self, LogSink};
use super::runtime;

#[derive(Clone)]
pub struct Tasks {
    log: LogSink,
    is_shut_down: watch::Sender<bool>,
}

impl Tasks {
    pub fn new(log: LogSink) -> Self {
        log::install();
        Self { log, is_shut_down: watch::Sender::new(false) }
    }

    /// A panic reaches `finish` as an error, so that whoever waits on the task fails instead of hanging.
    pub fn spawn<T>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
        finish: impl FnOnce(Result<T, Error>) + Send + 'static,
    ) {
        let mut is_shut_down = self.is_shut_down.subscribe();
        runtime::spawn(log::SINK.scope(self.log.clone(), async move {
            tokio::select! {
                biased;
                _ = is_shut_down.wait_for(|is_shut_down| *is_shut_down) => {}
                result = AssertUnwindSafe(task).catch_unwind() => finish(result.map_err(|_| Error::bug("a task panicked"))),
            }
        }));
    }

    /// Runs `work` on the caller's thread, with its logs going to this connection.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        log::SINK.sync_scope(self.log.clone(), work)
    }

    /// Drops every task where it stands.
    pub fn shut_down(&self) {
        self.is_shut_down.send_replace(true);
    }
}
