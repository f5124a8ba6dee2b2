//! One table's machine in one process, and the checks on what it reports.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::time::Instant;

use snowfeed::core::budget::Share;
use snowfeed::core::error::{Error, ErrorCode, Outcome};
use snowfeed::pipeline::machine::{Machine, Progress, Report, Verdict};
use snowfeed::pipeline::sender::Ticket;
use snowfeed::spool::machine::{Attempt, Spooled};
use snowfeed::spool::store::{BatchKey, Record};
use uuid::Uuid;

use super::ledger::{Ledger, RowId, Writing};
use crate::harness::is_not_stored;
use crate::sim::Sim;
use crate::socket::Socket;

pub struct Damaged {
    /// The destroyed rows that have not been reported.
    pub rows: u64,
    pub error: Error,
    /// The store has been told to remove the batch, so no later owner need find the loss.
    pub is_removed: bool,
}

pub struct Channel {
    pub table: usize,
    pub machine: Spooled,
    /// Appends are charged to both memory and disk.
    pub appends: Share,
    pub socket: Socket,
    /// Each of these has a socket.
    pub attempts: BTreeMap<Ticket, Attempt>,
    /// The text of each attempt whose rows have been read.
    pub read_bytes: BTreeMap<Ticket, usize>,
    pub wakes_at: Option<Instant>,
    pub last_job_ends: Instant,
    /// Job results, replies and ends of turns that the machine is sure to get.
    pub inputs_owed: usize,
    /// These are by the channel's own row number.
    pub rows: Vec<RowId>,
    is_reported: Vec<bool>,
    /// Where each chunk ends.
    pub chunk_ends: Vec<u64>,
    pub adopted_keys: HashSet<BatchKey>,
    pub adopted_rows: u64,
    /// The batches in which a read found rows destroyed.
    pub damaged: BTreeMap<BatchKey, Damaged>,
    /// The rows that were sent, by request id and count. Damage can leave two copies of a batch with different counts.
    pub sent: HashMap<(Uuid, u64), Vec<RowId>>,
    /// The batch whose settlement the machine heard of last. Any report that follows is about it.
    pub last_settled: BatchKey,
    given_to_store: u64,
    progress: Progress,
}

impl Channel {
    pub fn new(table: usize, machine: Spooled, appends: Share, now: Instant) -> Self {
        Self {
            table,
            machine,
            appends,
            socket: Socket::Unwanted,
            attempts: BTreeMap::new(),
            read_bytes: BTreeMap::new(),
            wakes_at: None,
            last_job_ends: now,
            inputs_owed: 0,
            rows: Vec::new(),
            is_reported: Vec::new(),
            chunk_ends: Vec::new(),
            adopted_keys: HashSet::new(),
            adopted_rows: 0,
            damaged: BTreeMap::new(),
            sent: HashMap::new(),
            last_settled: 0,
            given_to_store: 0,
            progress: Progress::default(),
        }
    }

    pub fn add_chunk(&mut self, rows: Vec<RowId>) -> Range<u64> {
        let start = self.rows.len() as u64;
        self.rows.extend(rows);
        self.is_reported.resize(self.rows.len(), false);
        self.chunk_ends.push(self.rows.len() as u64);
        start..self.rows.len() as u64
    }

    pub fn is_written(&self) -> bool {
        self.progress.written == self.rows.len() as u64
    }

    pub fn has_work(&self) -> bool {
        self.progress.settled < self.rows.len() as u64 || self.adopted_rows > 0
    }

    pub fn sockets_in_use(&self) -> usize {
        self.attempts.len() + usize::from(self.socket != Socket::Unwanted)
    }

    /// Gives the rows of a write. It must end with a chunk, or an append would not be all or nothing.
    pub fn on_write(&mut self, sim: &mut Sim, records: &[Record]) -> Vec<RowId> {
        let start = self.given_to_store;
        self.given_to_store += records.iter().map(|record| record.rows).sum::<u64>();
        ensure!(self.chunk_ends.binary_search(&self.given_to_store).is_ok(), "a chunk is divided between writes");
        sim.occurred.extend((records.len() > 1).then_some("chunk divided into records"));
        self.rows[start as usize..self.given_to_store as usize].to_vec()
    }

    pub fn check_progress(&mut self, ledger: &Ledger) {
        let (Progress { written, settled, has_backlog, .. }, old) = (self.machine.progress(), &self.progress);
        ensure!(old.written <= written && old.settled <= settled, "a watermark went back");
        ensure!(settled <= written && written <= self.given_to_store, "a watermark is ahead of the rows");
        for row in old.written as usize..written as usize {
            let is_safe = ledger.rows[self.rows[row]].writing == Writing::Synced;
            ensure!(is_safe != self.is_reported[row], "row {} counts as written, and is not", self.rows[row]);
        }
        let reported = self.is_reported[old.settled as usize..].iter().take_while(|is| **is).count() as u64;
        ensure!(settled == old.settled + reported, "the watermark {settled} is not the first row with no report");
        ensure!(has_backlog == (self.adopted_rows > 0), "a flush would misjudge {} adopted rows", self.adopted_rows);
        self.progress = self.machine.progress();
    }

    pub fn on_report(&mut self, sim: &mut Sim, ledger: &mut Ledger, report: &Report) {
        let Report { range, is_adopted, id, verdict, .. } = report;
        let count = range.end - range.start;
        let rows = if *is_adopted {
            ensure!(count <= self.adopted_rows, "more rows were reported than were adopted");
            ensure!(!is_not_stored(verdict), "adopted rows count as not stored, though their owner may have sent them");
            self.adopted_rows -= count;
            self.sent.get(&(id.request_id, count)).cloned().unwrap_or_default()
        } else {
            range.clone().map(|row| self.mark_reported(row as usize)).collect()
        };
        sim.trace(format_args!("report {rows:?}: {}", describe(verdict)));
        match verdict {
            Verdict::Durable { may_be_duplicated } => {
                ensure!(rows.len() as u64 == count, "{count} rows are durable, and {rows:?} were sent");
                for (id, row) in rows.iter().map(|id| (id, &ledger.rows[*id])) {
                    // A replay that has more rows than the request that was stored is dropped all the same.
                    let may_be_dropped = *is_adopted && row.writing == Writing::InDoubt;
                    ensure!(row.copies > 0 || may_be_dropped, "row {id} is durable, and is not in its table");
                    let may_be_duplicated = *may_be_duplicated || sim.saw("deleted locks");
                    ensure!(row.copies <= 1 || may_be_duplicated, "row {id} is duplicated, and its report denies it");
                }
            }
            Verdict::Failed { error, body: None } => {
                ensure!(
                    has_loss_cause(sim, error) && error.code == ErrorCode::SpoolError,
                    "rows were dropped: {error}"
                );
                sim.note(if *is_adopted { "adopted rows destroyed" } else { "own rows destroyed" });
                self.damaged.get_mut(&self.last_settled).expect("a read found the damage").rows -= count;
                if *is_adopted {
                    ledger.losses.push(count);
                } else {
                    rows.iter().for_each(|row| ledger.rows[*row].is_reported_destroyed = true);
                }
            }
            Verdict::Failed { error, body: Some(body) } => {
                let carried = ledger.rows_in(self.table, &body.text());
                let (kept, destroyed): (Vec<RowId>, Vec<_>) = rows.iter().partition(|row| carried.contains(row));
                let tells_of_damage = has_loss_cause(sim, error);
                ensure!(kept == carried, "the failure of {rows:?} carries other rows");
                ensure!(destroyed.is_empty() || tells_of_damage, "the failure of {rows:?} lacks {destroyed:?}");
                destroyed.iter().for_each(|row| ledger.rows[*row].is_reported_destroyed = true);
                for (id, row) in rows.iter().map(|id| (id, &ledger.rows[*id])) {
                    let has_cause = match error.code {
                        ErrorCode::SpoolError => row.writing != Writing::Synced,
                        _ => row.was_refused,
                    };
                    ensure!(has_cause && error.outcome != Some(Outcome::Spooled), "row {id} failed wrongly: {error}");
                }
            }
            Verdict::Deferred { error } => ensure!(false, "only files are deferred: {error}"),
        }
        if is_not_stored(verdict) {
            rows.iter().for_each(|row| ledger.rows[*row].is_reported_not_stored = true);
        }
    }

    fn mark_reported(&mut self, row: usize) -> RowId {
        ensure!(self.is_reported.get(row) == Some(&false), "a channel's row {row} was reported while not pending");
        self.is_reported[row] = true;
        self.rows[row]
    }
}

/// After a lock was deleted, another process may send a segment and delete it first. The audit checks that it did.
fn has_loss_cause(sim: &Sim, error: &Error) -> bool {
    let says = |text| error.message.contains(text);
    (sim.saw("damage") && says("was damaged")) || (sim.saw("deleted locks") && says("was deleted"))
}

fn describe(verdict: &Verdict) -> &str {
    match verdict {
        Verdict::Durable { .. } => "durable",
        Verdict::Failed { error, .. } | Verdict::Deferred { error } => &error.message,
    }
}
