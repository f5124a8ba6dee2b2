//! Owns a client's tasks, so that each ends with an event and none outlives the client.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use crate::error::Error;
use crate::outbox::{ChannelOutbox, Event, Notice, Outbox, Questions};
use crate::pipeline::batch::Packing;
use crate::pipeline::budget::Budget;
use crate::pipeline::driver::{Command, drive};
use crate::pipeline::machine::{Machine, Settings};
use crate::pipeline::unordered::{Attempt, Destination, Outcome, Unordered};
use crate::runtime;
use crate::spool::Spool;
use crate::telemetry::metrics::Metrics;
use crate::telemetry::reporting_to;

pub struct Tasks {
    pub outbox: Arc<Outbox>,
    pub budget: Budget,
    pub questions: Arc<Questions>,
    /// Each channel's queue, and the part of the budget that its appends use.
    channels: Mutex<HashMap<u32, (UnboundedSender<Command>, Budget)>>,
    is_shut_down: watch::Sender<bool>,
}

impl Tasks {
    pub fn new(client_name: String, bell: impl Fn() + Send + 'static) -> Self {
        let budget = Budget::default();
        let outbox = Arc::new(Outbox::new(Metrics::register(client_name, budget.clone()), bell));
        Self {
            questions: Arc::new(Questions::new(outbox.clone())),
            outbox,
            budget,
            channels: Mutex::default(),
            is_shut_down: watch::Sender::new(false),
        }
    }

    /// A panic reaches `last_event` as an error, so that whoever waits on the task fails instead of hanging.
    pub fn spawn<T>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
        last_event: impl FnOnce(Result<T, Error>) -> Event + Send + 'static,
    ) {
        let (outbox, mut is_shut_down) = (self.outbox.clone(), self.is_shut_down.subscribe());
        runtime::get().spawn(reporting_to(outbox.clone(), async move {
            tokio::select! {
                biased;
                _ = is_shut_down.wait_for(|is_shut_down| *is_shut_down) => {}
                result = AssertUnwindSafe(task).catch_unwind() => {
                    outbox.send(last_event(result.map_err(|_| Error::bug("a task panicked"))));
                }
            }
        }));
    }

    /// Work beside a channel's own. It is dropped when the channel stops, and stops the channel if it panics.
    pub fn spawn_for(&self, channel: u32, task: impl Future<Output = ()> + Send + 'static) {
        let Some(commands) = self.channels.lock().get(&channel).map(|(sender, _)| sender.clone()) else { return };
        runtime::get().spawn(reporting_to(self.outbox.clone(), async move {
            tokio::select! {
                () = commands.closed() => {}
                result = AssertUnwindSafe(task).catch_unwind() => {
                    drop(result.map_err(|_| commands.send(Command::Stop(Error::bug("a task panicked")))));
                }
            }
        }));
    }

    fn start_channel<F: Future<Output = Error> + Send + 'static>(
        self: &Arc<Self>,
        channel: u32,
        run: impl FnOnce(UnboundedReceiver<Command>, ChannelOutbox) -> F,
    ) {
        let (sender, commands) = unbounded_channel();
        self.channels.lock().insert(channel, (sender, self.budget.share()));
        let tasks = self.clone();
        self.spawn(run(commands, ChannelOutbox { outbox: self.outbox.clone(), channel }), move |result| {
            tasks.channels.lock().remove(&channel);
            Event::Channel { channel, notice: Notice::Stopped { error: result.unwrap_or_else(|panic| panic) } }
        });
    }

    pub fn start_machine<M: Machine, F: Future<Output = M::Reply> + Send + 'static>(
        self: &Arc<Self>,
        channel: u32,
        machine: M,
        packing: Packing,
        call: impl Fn(M::Request) -> F + Send + 'static,
    ) {
        self.start_channel(channel, |commands, outbox| {
            drive(machine, packing, commands, call, move |notice| outbox.record_and_send(notice))
        });
    }

    pub fn start_unordered(
        self: &Arc<Self>,
        channel: u32,
        settings: Settings,
        destination: impl Destination,
        spool: Option<Spool>,
    ) {
        if let Some(spool) = spool {
            self.outbox.metrics.spooled_bytes.set(spool.store.used_bytes.load(Ordering::Relaxed) as f64);
            return self.start_channel(channel, |commands, outbox| spool.run(settings, destination, commands, outbox));
        }
        let destination = Arc::new(destination);
        let send = move |attempt: Attempt| {
            let destination = destination.clone();
            async move { Outcome { id: attempt.id, result: destination.send(attempt).await } }
        };
        self.start_machine(channel, Unordered::new(settings, fastrand::Rng::new()), settings.packing, send);
    }

    /// A stopped channel drops the command. Its `Stopped` notice fails the rows on the JavaScript side.
    pub fn command(&self, channel: u32, command: Command) {
        if let Some((sender, _)) = self.channels.lock().get(&channel) {
            let _ = sender.send(command);
        }
    }

    pub fn budget_of(&self, channel: u32) -> Budget {
        self.channels.lock().get(&channel).map(|(_, budget)| budget.clone()).unwrap_or_default()
    }

    /// Drops every task where it stands. No event follows.
    pub fn shut_down(&self) {
        self.outbox.close();
        self.is_shut_down.send_replace(true);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::error::ErrorCode;
    use crate::pipeline::batcher::Fill;
    use crate::pipeline::compress::Compression;
    use crate::pipeline::retry::{Fault, RetryLimits};
    use crate::pipeline::rows::Rows;

    struct Panicking;

    impl Destination for Panicking {
        async fn send(&self, _: Attempt) -> Result<(), Fault> {
            runtime::compute(|| panic!("planted")).await
        }
    }

    #[test]
    fn a_panic_stops_its_channel_with_an_error_and_frees_its_budget() {
        let (ring, rung) = std::sync::mpsc::channel();
        let tasks = Arc::new(Tasks::new("test".into(), move || ring.send(()).unwrap()));
        let packing = Packing { compression: Compression::Zstd, max_body_bytes: 1000 };
        let retry = RetryLimits { attempt: Duration::MAX, total: Duration::MAX };
        let settings = Settings {
            packing,
            fill: Fill::bytes(1000),
            sends_when_idle: true,
            linger: Duration::ZERO,
            max_in_flight: 1,
            retry,
        };
        tasks.start_unordered(1, settings, Panicking, None);
        let rows = Rows { range: 0..1, text: b"{}\n".into(), appends: Vec::new(), charge: tasks.budget.charge(3) };
        tasks.command(1, Command::Rows(rows));
        tasks.command(1, Command::Flush);

        rung.recv_timeout(Duration::from_secs(30)).expect("the waiters must hear of it");
        let events = tasks.outbox.take();
        let [Event::Channel { notice: Notice::Stopped { error }, .. }] = &events[..] else { panic!("no Stopped") };
        assert_eq!((error.code, tasks.budget.used_bytes()), (ErrorCode::Fatal, 0));
    }
}
