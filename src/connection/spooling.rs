//! Joins the queue on disk to a connection: carries out what its machines ask for, and adopts what others left.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::stream;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use uuid::Uuid;

use super::Connection;
use super::channels::ChannelInfo;
use super::events::Event;
use crate::core::budget::Share;
use crate::core::error::Error;
use crate::core::fault::{Fault, Reaction};
use crate::core::runtime;
use crate::net::gate::Gate;
use crate::pipeline::batch::Packing;
use crate::pipeline::batcher::{FILL_BYTES, Fill};
use crate::pipeline::compress::Compression;
use crate::pipeline::machine::Settings;
use crate::sinks::Sink;
use crate::spool::disk::Directory;
use crate::spool::log::{Log, Tenancy, explain};
use crate::spool::machine::{Attempt, Reply, Request, Spooled, Storage};
use crate::spool::queue::Queue;
use crate::spool::store::{Adoption, Settlement, Unsettled};
use crate::telemetry::Telemetry;
use crate::telemetry::health::Topic;

const BETWEEN_ADOPTIONS: Duration = Duration::from_secs(1);
/// Another process's turn at the dead letters takes a few syncs. Only a longer wait counts as a failure.
const MAX_DEAD_LETTER_WAIT: Duration = Duration::from_millis(500);
const BETWEEN_LOCK_ATTEMPTS: Duration = Duration::from_millis(5);

pub type Spool = Queue<Log<Directory>>;

pub struct Spooling {
    queue: Queue,
    /// These give adopted batches to each channel, by its id.
    adoption_senders: Mutex<HashMap<u32, UnboundedSender<Reply>>>,
    /// It is held during an adoption, so that one that ends has seen every batch reach its channel. It keeps the last
    /// problem that was logged.
    adopting: tokio::sync::Mutex<Option<String>>,
    keeps_adopting: AtomicBool,
    /// The last refused rows could not be kept. Later ones then do not wait for the lock, which would delay a close.
    dead_letters_fail: AtomicBool,
}

impl Connection {
    /// Gives `None` if the options ask for no spool.
    pub(super) fn open_spool(self: &Arc<Self>, tenancy: Tenancy) -> Result<Option<Spool>, Error> {
        let Some(options) = &self.tuning.spool else { return Ok(None) };
        let disk = Directory(options.dir.clone());
        disk.create_dir().map_err(|cause| explain(&disk, &cause))?;
        let owner = Uuid::new_v4().simple().to_string();
        let log = Log::open(disk, owner, tenancy, options.max_bytes as u64)?;
        if let Some(warning) = log.earlier_damage() {
            self.tasks.run(|| tracing::warn!("{warning}"));
        }
        let spool = Queue::new(log);
        self.use_queue(spool.of_any_store());
        Ok(Some(spool))
    }

    pub(super) fn use_queue(&self, queue: Queue) {
        let (adoption_senders, adopting, keeps_adopting, dead_letters_fail) = Default::default();
        self.resources.lock().spooling =
            Some(Arc::new(Spooling { queue, adoption_senders, adopting, keeps_adopting, dead_letters_fail }));
    }

    fn spooling(&self) -> Result<Arc<Spooling>, Error> {
        self.resources.lock().spooling.clone().ok_or_else(Error::closed)
    }

    /// Starts an unordered channel, whose rows pass through the spool if there is one.
    pub(super) fn start_sink(
        self: &Arc<Self>,
        (gate, memory): (Gate, Share),
        mut settings: Settings,
        sink: impl Sink,
        spool: Option<(Spool, String)>,
    ) -> Result<ChannelInfo, Error> {
        let Some((spool, destination)) = spool else { return Ok(self.start_unordered(gate, memory, settings, sink)) };
        if self.has_many_tables {
            // Every socket may carry one batch beyond `read_back`, and together they must fit the budget.
            settings.fill = Fill::bytes((self.memory.limit / 64).clamp(16 << 10, settings.fill.bytes));
        }
        let (disk, sending) = (self.disk.share(), self.read_back.share().and(&self.memory_share()));
        let appends = memory.and(&disk.in_transit());
        let storage = Storage::Log { record_bytes: settings.fill.bytes.min(FILL_BYTES), disk, sending };
        let machine = Spooled::new(destination.into(), settings, storage, memory, fastrand::Rng::new());
        let shared = Arc::new((gate.clone(), sink, spool));
        let send = move |attempt, asked_at| {
            let shared = shared.clone();
            async move { send_from(&shared.2, &shared.0, &shared.1, settings.packing, attempt, asked_at).await }
        };
        let on_disk = Packing { compression: Compression::Zstd, max_body_bytes: usize::MAX };
        self.start_queued((gate, appends, on_disk), machine, send)
    }

    /// `packing` is that of the records.
    pub(super) fn start_queued<F: Future<Output = Reply> + Send + 'static>(
        self: &Arc<Self>,
        (gate, share, packing): (Gate, Share, Packing),
        machine: Spooled,
        send: impl Fn(Attempt, Instant) -> F + Send + Sync + 'static,
    ) -> Result<ChannelInfo, Error> {
        let spooling = self.spooling()?;
        let shared = Arc::new((spooling.clone(), self.telemetry.clone(), send));
        let call = move |request, asked_at| {
            let shared = shared.clone();
            async move {
                let (spooling, telemetry, send) = &*shared;
                match request {
                    Request::Send(attempt) => send(attempt, asked_at).await,
                    Request::Settle(settlement) => settle(spooling, telemetry, settlement).await,
                    Request::Write(records) => {
                        let result = spooling.queue.write(records).await;
                        telemetry.health.set(Topic::DiskWrites, None, result.as_ref().err().map(|fault| &fault.error));
                        Reply::Written(result)
                    }
                }
            }
        };
        let (sender, mut adopted) = unbounded_channel();
        let info =
            self.start_channel((gate, share, packing), machine, call, stream::poll_fn(move |cx| adopted.poll_recv(cx)));
        spooling.adoption_senders.lock().insert(info.id, sender);
        Ok(info)
    }

    /// It starts one task, however often it is called.
    pub(super) fn keep_adopting(self: &Arc<Self>) {
        if !self.spooling().is_ok_and(|spooling| !spooling.keeps_adopting.swap(true, Relaxed)) {
            return;
        }
        let connection = self.clone();
        let task = async move {
            loop {
                // `adopt` has logged its failure, and a flush meets it again.
                let _ = connection.adopt().await;
                tokio::time::sleep(BETWEEN_ADOPTIONS).await;
            }
        };
        self.tasks.spawn(task, |_: Result<(), _>| {});
    }

    async fn adopt(self: &Arc<Self>) -> Result<(), Error> {
        let spooling = self.spooling()?;
        let mut logged = spooling.adopting.lock().await;
        let mut result = spooling.queue.with(|store| store.find_orphans()).await;
        while let Some(adoption) = spooling.queue.with(|store| store.adopt()).await {
            result = result.and(adoption.and_then(|adoption| self.distribute(&spooling, adoption)));
        }
        let (stranded, warning) = spooling.queue.with(|store| (store.stranded(), store.take_warning())).await;
        if let Some(warning) = warning {
            tracing::warn!("{warning}");
        }
        let problem = result.clone().err().or(stranded);
        self.telemetry.health.set(Topic::Adoption, None, problem.as_ref());
        let message = problem.map(|problem| problem.message);
        if let Some(message) =
            message.as_ref().filter(|_| message != *logged && (self.has_many_tables || result.is_ok()))
        {
            tracing::error!("{message}");
        }
        *logged = message;
        result
    }

    fn distribute(self: &Arc<Self>, spooling: &Spooling, Adoption { batches, loss }: Adoption) -> Result<(), Error> {
        if let Some((rows, error)) = loss {
            self.telemetry.metrics.of_table("").failed.rows.inc_by(rows);
            self.outbox.send(Event::Lost { rows, error: error.of_rows(true) });
        }
        let mut by_destination = indexmap::IndexMap::<_, Vec<_>>::new();
        batches.into_iter().for_each(|(destination, batch)| by_destination.entry(destination).or_default().push(batch));
        for (destination, batches) in by_destination {
            let table = self.has_many_tables.then(|| self.table_of_destination(&destination)).transpose()?;
            let adoption_senders = spooling.adoption_senders.lock();
            let is_its = |channel: &u32| table.as_ref().is_none_or(|table| table.channel.id == *channel);
            let (&channel, sender) =
                adoption_senders.iter().find(|(channel, _)| is_its(channel)).ok_or_else(Error::closed)?;
            // JavaScript must know the channel before the first report on these batches.
            self.outbox.send(Event::Adopted { channel, target: table.map(|table| table.pipe.target.clone()) });
            let _ = sender.send(Reply::Adopted(batches));
        }
        Ok(())
    }

    /// Ends once every row that an earlier owner left has been given to its channel.
    pub(super) async fn start_adopting(self: &Arc<Self>) -> Result<(), Error> {
        self.adopt().await?;
        // Even a client's directory can be given more rows, by a connection that uses it and ends.
        if self.tuning.spool.is_some() {
            self.keep_adopting();
        }
        Ok(())
    }

    /// Ends once the directory is free for another owner.
    pub(super) async fn close_spool(&self) -> Result<(), Error> {
        if let Ok(spooling) = self.spooling() {
            spooling.queue.with(|store| store.close()).await;
        }
        Ok(())
    }
}

/// The breaker is asked before the rows are read, so an outage costs no disk and no compression.
async fn send_from(
    spool: &Spool,
    gate: &Gate,
    sink: &impl Sink,
    packing: Packing,
    attempt: Attempt,
    asked_at: Instant,
) -> Reply {
    let Attempt { ticket, id, key, rows, charge: _charge, .. } = attempt;
    let (mut damage, mut text_bytes) = (None, None);
    let send = async {
        let wanted = rows.clone();
        let (contents, error) = spool.with(move |log| log.read(key, &wanted)).await.map_err(Fault::disk)?;
        let gaps = contents.missing(&rows);
        if let Some(error) = error.filter(|_| !gaps.is_empty()) {
            damage = Some(Reply::Damaged(ticket, gaps, error.clone()));
            return Err(Fault::disk(error));
        }
        let row_count = rows.end - rows.start;
        let body = runtime::compute(move || contents.into_body(&rows, packing.compression)).await;
        text_bytes = Some(body.text_len);
        packing.check_size(&body).map_err(|error| Fault::new(Reaction::Split, error))?;
        gate.observe((id, row_count, body.bytes.len()), sink.send(id, row_count, body)).await
    };
    let result = gate.guard(asked_at, send).await;
    damage.unwrap_or(Reply::Sent(ticket, result, text_bytes))
}

/// Refused rows wait for another process's lock outside the store, so that nothing else waits with them.
async fn settle(spooling: &Spooling, telemetry: &Telemetry, settlement: Settlement) -> Reply {
    let deadline = Instant::now() + MAX_DEAD_LETTER_WAIT;
    let result = loop {
        let settlement = settlement.clone();
        match spooling.queue.with(move |store| store.settle(&settlement)).await {
            Err(Unsettled { is_busy: true, .. })
                if !spooling.dead_letters_fail.load(Relaxed) && Instant::now() < deadline =>
            {
                tokio::time::sleep(BETWEEN_LOCK_ATTEMPTS).await
            }
            result => break result.map_err(|unsettled| unsettled.error),
        }
    };
    let Settlement { key, refused, .. } = settlement;
    if let Some((rows, error)) = refused {
        spooling.dead_letters_fail.store(result.is_err(), Relaxed);
        telemetry.health.set(Topic::DeadLetters, None, result.as_ref().err());
        if let Ok(settled) = &result {
            let (rows, server_message) = (rows.end - rows.start, error.server_message.as_deref());
            tracing::error!(rows, serverMessage = server_message, "{error} {}", settled.note);
        }
    }
    Reply::Settled(key, result)
}
