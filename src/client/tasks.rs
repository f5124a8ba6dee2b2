//! Owns a client's tasks, so that each ends with an event and none outlives the client.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use crate::error::Error;
use crate::outbox::{Event, Outbox};
use crate::pipeline::batch::Packing;
use crate::pipeline::budget::Budget;
use crate::pipeline::driver::{Command, drive};
use crate::pipeline::machine::Machine;
use crate::runtime;
use crate::telemetry::log::logging_to;

pub struct Tasks {
    pub outbox: Arc<Outbox>,
    pub budget: Budget,
    channels: Mutex<HashMap<u32, UnboundedSender<Command>>>,
    is_shut_down: watch::Sender<bool>,
}

impl Tasks {
    pub fn new(outbox: Outbox) -> Self {
        let is_shut_down = watch::Sender::new(false);
        Self { outbox: Arc::new(outbox), budget: Budget::default(), channels: Mutex::default(), is_shut_down }
    }

    /// A panic reaches `last_event` as an error, so that whoever waits on the task fails instead of hanging.
    pub fn spawn<T>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
        last_event: impl FnOnce(Result<T, Error>) -> Event + Send + 'static,
    ) {
        let (outbox, mut is_shut_down) = (self.outbox.clone(), self.is_shut_down.subscribe());
        runtime::get().spawn(logging_to(outbox.clone(), async move {
            tokio::select! {
                biased;
                _ = is_shut_down.wait_for(|is_shut_down| *is_shut_down) => {}
                result = AssertUnwindSafe(task).catch_unwind() => {
                    outbox.send(last_event(result.map_err(|_| Error::bug("a task panicked"))));
                }
            }
        }));
    }

    pub fn start_channel<M: Machine, F: Future<Output = M::Reply> + Send + 'static>(
        self: &Arc<Self>,
        channel: u32,
        machine: M,
        packing: Packing,
        call: impl Fn(M::Request) -> F + Send + 'static,
    ) {
        let (sender, commands) = unbounded_channel();
        self.channels.lock().insert(channel, sender);
        let tasks = self.clone();
        self.spawn(drive(machine, packing, commands, call, channel, self.outbox.clone()), move |result| {
            tasks.channels.lock().remove(&channel);
            Event::Stopped { channel, error: result.unwrap_or_else(|panic| panic) }
        });
    }

    /// A stopped channel drops the command. Its `Stopped` event fails the rows on the JavaScript side.
    pub fn command(&self, channel: u32, command: Command) {
        if let Some(sender) = self.channels.lock().get(&channel) {
            let _ = sender.send(command);
        }
    }

    /// Drops every task where it stands. No event follows.
    pub fn shut_down(&self) {
        self.outbox.close();
        self.is_shut_down.send_replace(true);
    }
}
