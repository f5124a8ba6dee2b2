//! The spool: rows wait on local disk until they are acknowledged. `docs/spool.md` describes its files.
//!
//! It is two ordinary pipelines back to back. The first has the disk as its destination and one request in flight, so
//! its batching is the group commit. The second is fed from the disk, and sends to the real destination.

mod database;
mod feeder;
mod in_flight;
mod store;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use uuid::Uuid;

use self::feeder::Feeder;
use self::in_flight::InFlight;
pub use self::store::Store;
use crate::error::Error;
use crate::outbox::{ChannelOutbox, Notice};
use crate::pipeline::batch::Packing;
use crate::pipeline::batcher::{FILL_BYTES, Fill};
use crate::pipeline::budget::Budget;
use crate::pipeline::compress::Compression;
use crate::pipeline::driver::{Command, drive};
use crate::pipeline::machine::{Settings, Verdict};
use crate::pipeline::retry::{Fault, Reaction, RetryLimits};
use crate::pipeline::unordered::{Attempt, Destination, Outcome, Unordered};
use crate::runtime;

const PAUSE_REMINDER: Duration = Duration::from_secs(30);

struct Shared {
    store: Arc<Mutex<Store>>,
    in_flight: Mutex<InFlight>,
    written: Notify,
    /// Someone waits for what is on disk, so it should not linger.
    is_flushing: AtomicBool,
    is_stopping: AtomicBool,
    outbox: ChannelOutbox,
}

impl Shared {
    async fn with_store<T: Send + 'static>(&self, work: impl FnOnce(&mut Store) -> T + Send + 'static) -> T {
        let store = self.store.clone();
        let (result, used_bytes, losses) = runtime::blocking(move || {
            let mut store = store.lock();
            (work(&mut store), store.used_bytes.clone(), store.take_losses())
        })
        .await;
        self.outbox.metrics().spooled_bytes.set(used_bytes.load(Ordering::Relaxed) as f64);
        losses.into_iter().for_each(|error| self.outbox.send(Notice::Lost { error }));
        result
    }
}

pub struct Spool {
    pub store: Store,
    pub budget: Budget,
    pub max_buffered_bytes: usize,
}

impl Spool {
    /// Returns why it stopped. By then the directory is free for another client.
    pub async fn run(
        self,
        settings: Settings,
        destination: impl Destination,
        mut commands: UnboundedReceiver<Command>,
        outbox: ChannelOutbox,
    ) -> Error {
        let replayed_rows = self.store.rows_at_open;
        let store = Arc::new(Mutex::new(self.store));
        let shared = Shared {
            store,
            in_flight: Mutex::default(),
            written: Notify::new(),
            is_flushing: AtomicBool::new(replayed_rows > 0),
            is_stopping: AtomicBool::new(false),
            outbox,
        };
        let (to_sender, sender_commands) = unbounded_channel();
        let (to_feeder, reports) = unbounded_channel();

        let writing = async {
            let (to_writer, writer_commands) = unbounded_channel();
            let relay = async {
                while let Some(command) = commands.recv().await {
                    if matches!(command, Command::Flush) {
                        shared.is_flushing.store(true, Ordering::Relaxed);
                        shared.written.notify_one();
                    }
                    let _ = to_writer.send(command);
                }
                std::future::pending().await
            };
            let reason = tokio::select! {
                reason = write(&shared, settings, writer_commands) => reason,
                never = relay => never,
            };
            shared.is_stopping.store(true, Ordering::Relaxed);
            let _ = to_sender.send(Command::Stop(reason.clone()));
            reason
        };
        let sender = Sender {
            shared: &shared,
            destination,
            replayed_rows,
            last_warning: Mutex::default(),
            refused: Mutex::default(),
        };
        let sending = async {
            let settings = Settings { retry: RetryLimits { total: Duration::MAX, ..settings.retry }, ..settings };
            let machine = Unordered::new(settings, fastrand::Rng::new());
            let forward = move |notice| drop(to_feeder.send(notice));
            drive(machine, settings.packing, sender_commands, |attempt| sender.send(attempt), forward).await
        };
        let feeder = Feeder::new(&shared, &to_sender, self.budget, self.max_buffered_bytes, replayed_rows);
        let (reason, ..) = tokio::join!(writing, sending, feeder.run(reports));
        // An abandoned request may have left work on a disk thread, which holds the lock until it ends.
        while Arc::strong_count(&shared.store) > 1 {
            shared.with_store(|_| ()).await;
        }
        reason
    }
}

async fn write(shared: &Shared, sending: Settings, commands: UnboundedReceiver<Command>) -> Error {
    let packing = Packing { compression: Compression::Zstd, max_body_bytes: usize::MAX };
    // No destination's batches are smaller than these, so a record is never divided before it is first sent.
    let settings =
        Settings { packing, fill: Fill::bytes(FILL_BYTES), sends_when_idle: true, max_in_flight: 1, ..sending };
    let commit = |attempt: Attempt| async move {
        let id = attempt.id;
        let result = shared.with_store(move |store| store.append(&attempt)).await;
        shared.written.notify_one();
        Outcome { id, result: result.map_err(Fault::blocked) }
    };
    let notify = |notice| match notice {
        Notice::Report { report } if matches!(report.verdict, Verdict::Durable) => {
            shared.outbox.send(Notice::Spooled { range: report.range });
        }
        failure => shared.outbox.record_and_send(failure),
    };
    drive(Unordered::new(settings, fastrand::Rng::new()), packing, commands, commit, notify).await
}

struct Sender<'a, D> {
    shared: &'a Shared,
    destination: D,
    /// The rows of earlier clients come first.
    replayed_rows: u64,
    last_warning: Mutex<Option<Instant>>,
    /// Requests whose last attempt had its token refused.
    refused: Mutex<HashSet<Uuid>>,
}

impl<D: Destination> Sender<'_, D> {
    async fn send(&self, mut attempt: Attempt) -> Outcome {
        let id = attempt.id;
        attempt.id.retry_count += u32::from(attempt.range.start < self.replayed_rows);
        let result = async { self.destination.send(self.pin_down(attempt).await?).await }.await;
        let was_refused = self.refused.lock().remove(&id.request_id);
        Outcome { id, result: result.map_err(|fault| self.keep_rows(fault, id.request_id, was_refused)) }
    }

    /// Before a batch first goes out, its rows and id go to disk together, so that a replay is the same request.
    async fn pin_down(&self, attempt: Attempt) -> Result<Attempt, Fault> {
        let ids =
            if D::DEDUPLICATES { self.shared.in_flight.lock().unmerged(attempt.range.clone()) } else { Vec::new() };
        let Some(&id) = ids.first() else { return Ok(attempt) };
        let merge = move |store: &mut Store| store.merge(&ids, &attempt).map(|()| attempt);
        let attempt = self.shared.with_store(merge).await.map_err(Fault::blocked)?;
        self.shared.in_flight.lock().merged(attempt.range.clone(), id);
        Ok(attempt)
    }

    /// Only the rows' own content or size is a reason to give them up.
    fn keep_rows(&self, fault: Fault, request_id: Uuid, was_refused: bool) -> Fault {
        let is_refused = fault.reaction == Reaction::Reauthenticate;
        if is_refused {
            self.refused.lock().insert(request_id);
        }
        if fault.reaction != Reaction::Blocked && !(is_refused && was_refused) {
            return fault;
        }
        let mut last_warning = self.last_warning.lock();
        if last_warning.is_none_or(|at| at.elapsed() >= PAUSE_REMINDER) {
            *last_warning = Some(Instant::now());
            tracing::error!("Sending is paused until this is fixed. The rows stay in the spool. {}", fault.error);
        }
        Fault { reaction: Reaction::Retry, ..fault }
    }
}
