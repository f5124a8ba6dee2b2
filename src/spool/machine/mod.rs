//! The machine of an unordered channel whose rows wait on disk. `tests/simulation` drives it over a disk that fails.

mod sending;
mod settling;
mod writing;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::store::{BatchKey, Record, Settled, Settlement, StoredBatch, Written};
use crate::core::budget::{Charge, Share};
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault, Origin};
use crate::core::retry::{Retry, RetryPolicy};
use crate::pipeline::batch::{Batch, Job, part_id};
use crate::pipeline::batcher::{Batcher, Fill};
use crate::pipeline::compress::Body;
use crate::pipeline::machine::{Action, Input, Machine, Progress, Report, Settings, Verdict};
use crate::pipeline::rows::Rows;
use crate::pipeline::sender::{Decision, Sendable, Sender, Ticket};
use crate::pipeline::watermark::Watermark;

/// Sending pauses while this many outcomes wait for the store, as they do when dead letters cannot be written.
const MAX_UNSETTLED: usize = 64;

pub enum Request {
    /// The records are written together or not at all.
    Write(Vec<Record>),
    Send(Attempt),
    Settle(Settlement),
}

/// It has no body. The rows are read for each attempt, so a backlog takes no memory.
pub struct Attempt {
    pub ticket: Ticket,
    pub id: AttemptId,
    pub key: BatchKey,
    /// Rows are numbered within their batch.
    pub rows: Range<u64>,
    /// It pays for the rows while they are in memory.
    pub charge: Option<Charge>,
    /// It holds no slot and no socket, and its reply is `SentAside`.
    pub is_aside: bool,
}

pub enum Reply {
    Written(Result<Vec<Written>, Fault>),
    /// With the size of the rows as text, if they were read.
    Sent(Ticket, Result<(), Fault>, Option<usize>),
    /// The destination has the batch, but its outcome may be so long in coming that it should give up its slot.
    SetAside(Ticket),
    SentAside(Ticket, Result<(), Fault>),
    /// Nothing was sent, because these rows of the attempt could not be read back.
    Damaged(Ticket, Vec<Range<u64>>, Error),
    Settled(BatchKey, Result<Settled, Error>),
    /// No request asks for these. They are what an earlier owner left.
    Adopted(Vec<StoredBatch>),
}

#[derive(Clone)]
pub enum Storage {
    /// Rows are written as soon as the disk is free, in records of up to `record_bytes`, and then leave memory. Their
    /// batch grows on disk until it is sent. `sending` limits what all tables read back at once.
    Log { record_bytes: usize, disk: Share, sending: Share },
    /// A batch gathers in memory, is written whole, and counts against the buffer until it has an outcome. A stall is
    /// reported to its rows' listeners.
    Files,
}

pub struct Spooled {
    destination: Arc<str>,
    settings: Settings,
    storage: Storage,
    memory: Share,
    batcher: Batcher,
    write_is_due: bool,
    jobs_out: usize,
    unwritten: VecDeque<Batch>,
    /// Chunks that were too large for one record. An append fails whole or not at all, so their records share one write.
    divided: VecDeque<Range<u64>>,
    writing: Vec<Batch>,
    batches: BTreeMap<BatchKey, Stored>,
    /// The batch that new records extend, and since when.
    open: Option<(BatchKey, Instant)>,
    /// The open batch has been given a socket, and waits only for the record that is being written.
    is_sealing: bool,
    received_before: u64,
    flushed_before: u64,
    written_before: u64,
    sender: Sender<Part>,
    /// Batches that were set aside. Their number has no limit, and their faults slow and stall no others.
    aside: Sender<Part>,
    /// Parts that could not be read, and when each is queued again. They hold no slot, so their table goes on.
    unreadable: Vec<(Instant, Part)>,
    endings: VecDeque<Ending>,
    settled: Watermark,
    /// Batches that a flush waits for although `settled` does not cover them.
    backlog: BTreeSet<BatchKey>,
    /// Batches whose stall has been reported since the last flush.
    deferred: BTreeSet<BatchKey>,
    stopped: Option<Error>,
    actions: VecDeque<Action<Request>>,
    rng: fastrand::Rng,
}

struct Stored {
    batch: StoredBatch,
    /// The channel's number for the first row. An adopted batch has none.
    first_row: Option<u64>,
    pending_rows: u64,
    memory: Option<Charge>,
    disk: Option<Charge>,
    body: Option<Body>,
    is_settling: bool,
    read_retry: Retry,
}

/// All of a stored batch, or after a split some of it.
struct Part {
    key: BatchKey,
    rows: Range<u64>,
    /// Until an attempt has read the rows, it is their share of the part that they were split from.
    text_bytes: usize,
    id: AttemptId,
    maybe_stored: bool,
}

/// A part that has an outcome, which is reported once the store has recorded it.
struct Ending {
    part: Part,
    fate: Fate,
    retry: Retry,
    /// When the store may be asked. It is `None` while it is being asked.
    due: Option<Instant>,
}

enum Fate {
    Delivered,
    Refused(Error),
    Destroyed(Error),
}

impl Part {
    fn whole(batch: &StoredBatch, id: AttemptId, maybe_stored: bool) -> Self {
        Self { key: batch.key, rows: 0..batch.rows, text_bytes: batch.text_bytes, id, maybe_stored }
    }

    fn of(&self, rows: Range<u64>) -> Self {
        let id = part_id(self.id, self.maybe_stored, rows.start - self.rows.start..rows.end - self.rows.start);
        let text_bytes = self.text_bytes * (rows.end - rows.start) as usize / self.row_count().max(1) as usize;
        Self { rows, id, text_bytes, ..*self }
    }

    fn row_count(&self) -> u64 {
        self.rows.end - self.rows.start
    }
}

impl Sendable for Part {
    fn history(&mut self) -> (&mut AttemptId, &mut bool) {
        (&mut self.id, &mut self.maybe_stored)
    }

    fn is_divisible(&self) -> bool {
        self.row_count() > 1
    }

    fn text_bytes(&self) -> usize {
        self.text_bytes
    }
}

impl Spooled {
    pub fn new(
        destination: Arc<str>,
        settings: Settings,
        storage: Storage,
        memory: Share,
        mut rng: fastrand::Rng,
    ) -> Self {
        // The time limit never ends the retries. For files, it says when to tell the rows' listeners.
        let total = if let Storage::Files = storage { settings.retry.total } else { Duration::MAX };
        let settings = Settings { retry: RetryPolicy { total, keeps_trying: true, ..settings.retry }, ..settings };
        Self {
            destination,
            settings,
            storage,
            memory,
            batcher: Batcher::default(),
            write_is_due: false,
            jobs_out: 0,
            unwritten: VecDeque::new(),
            divided: VecDeque::new(),
            writing: Vec::new(),
            batches: BTreeMap::new(),
            open: None,
            is_sealing: false,
            received_before: 0,
            flushed_before: 0,
            written_before: 0,
            sender: Sender::new(settings, rng.fork()),
            aside: Sender::new(Settings { max_in_flight: usize::MAX, ..settings }, rng.clone()),
            unreadable: Vec::new(),
            endings: VecDeque::new(),
            settled: Watermark::default(),
            backlog: BTreeSet::new(),
            deferred: BTreeSet::new(),
            stopped: None,
            actions: VecDeque::new(),
            rng,
        }
    }

    fn hold(&mut self, batch: StoredBatch, first_row: Option<u64>) {
        let (disk, memory) = match &self.storage {
            Storage::Log { disk, .. } if first_row.is_none() => {
                (Some(disk.inherit(batch.disk_bytes, batch.appended_at)), None)
            }
            Storage::Log { disk, .. } => {
                (Some(disk.charge(batch.disk_bytes, batch.appended_at)), Some(self.memory.charge(0, batch.appended_at)))
            }
            Storage::Files => (None, None),
        };
        let (pending_rows, read_retry) = (batch.rows, Retry::default());
        let stored =
            Stored { pending_rows, batch, first_row, memory, disk, body: None, is_settling: false, read_retry };
        self.batches.insert(stored.batch.key, stored);
    }

    /// A flush asks again about stalled batches, so that it neither passes over them nor waits out their backoff.
    fn flush(&mut self, now: Instant) {
        self.flushed_before = self.received_before;
        self.write_is_due = true;
        if !self.deferred.is_empty() {
            self.backlog.append(&mut self.deferred);
            self.sender.retry_at_once(now);
            self.aside.retry_at_once(now);
        }
    }

    /// Whatever the hurry, every row reaches the disk first, and every outcome that is known gets recorded.
    fn ending(&self) -> Option<Error> {
        let error = self.stopped.clone().filter(|_| !self.is_writing() && self.endings.is_empty())?;
        Some(if self.batches.is_empty() { error } else { error.of_spooled_rows() })
    }
}

impl Machine for Spooled {
    type Request = Request;
    type Reply = Reply;

    fn handle(&mut self, now: Instant, input: Input<Reply>) {
        match input {
            Input::Rows(rows, since) => self.receive(since, rows),
            Input::EndOfTurn => self.write_is_due |= matches!(self.storage, Storage::Log { .. }),
            Input::Flush => self.flush(now),
            Input::Packed(records) => {
                self.jobs_out -= 1;
                self.unwritten.extend(records);
            }
            Input::Reply(Reply::Written(result)) => self.on_written(now, result),
            Input::Reply(Reply::Sent(ticket, Err(fault), _))
                if fault.origin == Origin::Disk && matches!(self.storage, Storage::Log { .. }) =>
            {
                self.on_unreadable(now, ticket, &fault)
            }
            Input::Reply(Reply::Sent(ticket, result, text_bytes)) => self.on_sent(now, ticket, result, text_bytes),
            Input::Reply(Reply::SetAside(ticket)) => self.sender.hand_over(now, ticket, &mut self.aside),
            Input::Reply(Reply::SentAside(ticket, result)) => self.on_sent_aside(now, ticket, result),
            Input::Reply(Reply::Damaged(ticket, gaps, error)) => self.on_damaged(now, ticket, gaps, &error),
            Input::Reply(Reply::Settled(key, result)) => self.on_settled(now, key, result),
            Input::Reply(Reply::Adopted(batches)) => {
                for batch in batches {
                    let key = batch.key;
                    self.hold(batch, None);
                    self.backlog.insert(key);
                    self.enqueue(now, key);
                }
            }
            Input::Stop(error) => {
                self.stopped = Some(error);
                self.sender.stop();
                self.aside.stop();
                self.unreadable.clear();
                self.endings.iter_mut().for_each(|ending| ending.due = ending.due.map(|_| now));
            }
        }
        // A flush reaches the open batch behind its rows, once they are all on disk.
        let is_flushed = |(key, _)| self.batches[&key].first_row < Some(self.flushed_before);
        self.sender.partial_is_due |= self.written_before >= self.flushed_before && self.open.is_some_and(is_flushed);
        self.sender.partial_is_due &= self.open.is_some();
    }

    fn poll(&mut self, now: Instant, has_socket: bool) -> Option<Action<Request>> {
        self.cut_records(now);
        self.unreadable.extract_if(.., |(due, _)| *due <= now).for_each(|(_, part)| self.sender.push(now, part));
        if let Some(action) = self.actions.pop_front() {
            return Some(action);
        }
        if has_socket
            && self.may_send()
            && let Some(attempt) = self.next_attempt(now)
        {
            return Some(Action::Send(Request::Send(attempt)));
        }
        if let Some(attempt) = self.next_attempt_aside(now) {
            return Some(Action::Request(Request::Send(attempt)));
        }
        let request =
            self.next_write(now).map(Request::Write).or_else(|| self.next_settlement(now).map(Request::Settle));
        request.map(Action::Request).or_else(|| self.ending().map(Action::Finish))
    }

    fn wants_socket(&self, now: Instant) -> bool {
        self.may_send() && self.sender.wants_socket(now, self.open_since())
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        let others =
            [self.file_is_due_at(), self.sender.deadline(now, self.open_since()), self.aside.deadline(now, None)];
        let reads = self.unreadable.iter().map(|(due, _)| *due);
        self.endings.iter().map(|ending| ending.due).chain(others).flatten().chain(reads).filter(|at| *at > now).min()
    }

    fn progress(&self) -> Progress {
        let (written, settled, has_backlog) = (self.written_before, self.settled.get(), !self.backlog.is_empty());
        Progress { written, settled, has_backlog, ..Progress::default() }
    }
}
