//! Reads records from the disk into the sending pipeline, and removes them once every row has an outcome.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::Shared;
use super::in_flight::Struck;
use super::store::Loaded;
use crate::outbox::Notice;
use crate::pipeline::budget::Budget;
use crate::pipeline::driver::Command;
use crate::pipeline::machine::{Report, Verdict};
use crate::pipeline::rows::Rows;

/// Short enough that a read does not hold up a commit.
const BYTES_PER_READ: usize = 4 << 20;
const PAUSE_AFTER_DISK_ERROR: Duration = Duration::from_secs(1);

pub struct Feeder<'a> {
    shared: &'a Shared,
    sender: &'a UnboundedSender<Command>,
    client_budget: Budget,
    budget: Budget,
    max_buffered_bytes: usize,
    replayed_rows: u64,
    rows_read: u64,
    /// This client's rows before this have been read. `None` while records of earlier clients are unread.
    read_before: Option<u64>,
    has_unread: bool,
    concluded: Vec<i64>,
    told: Option<u64>,
}

impl<'a> Feeder<'a> {
    pub fn new(
        shared: &'a Shared,
        sender: &'a UnboundedSender<Command>,
        client_budget: Budget,
        max_buffered_bytes: usize,
        replayed_rows: u64,
    ) -> Self {
        Self {
            shared,
            sender,
            budget: client_budget.share(),
            client_budget,
            max_buffered_bytes,
            replayed_rows,
            rows_read: 0,
            read_before: None,
            has_unread: true,
            concluded: Vec::new(),
            told: None,
        }
    }

    /// Ends when the sending pipeline has.
    pub async fn run(mut self, mut reports: UnboundedReceiver<Notice>) {
        loop {
            let is_healthy = self.read().await & self.remove_concluded().await;
            self.tell_progress();
            tokio::select! {
                biased;
                notice = reports.recv() => {
                    let Some(notice) = notice else { return };
                    for notice in std::iter::once(notice).chain(std::iter::from_fn(|| reports.try_recv().ok())) {
                        if let Notice::Report { report } = notice {
                            self.conclude(report).await;
                        }
                    }
                }
                () = self.shared.written.notified() => self.has_unread = true,
                () = tokio::time::sleep(PAUSE_AFTER_DISK_ERROR), if !is_healthy => {}
            }
        }
    }

    /// Sending may use a quarter of the budget. The rest is for rows on their way to the disk.
    fn room(&self) -> usize {
        let own = (self.max_buffered_bytes / 4).saturating_sub(self.budget.used_bytes());
        own.min(self.max_buffered_bytes.saturating_sub(self.client_budget.used_bytes())).min(BYTES_PER_READ)
    }

    async fn read(&mut self) -> bool {
        while self.has_unread && !self.shared.is_stopping.load(Ordering::Relaxed) {
            let (room, at_least_one) = (self.room(), self.shared.in_flight.lock().oldest().is_none());
            let reading = match self.shared.with_store(move |store| store.read(room, at_least_one)).await {
                Ok(reading) => reading,
                Err(error) => {
                    tracing::error!("{error}");
                    return false;
                }
            };
            (self.has_unread, self.read_before) = (reading.has_more, reading.read_before);
            let is_stuck = reading.records.is_empty() && !at_least_one;
            reading.records.into_iter().for_each(|record| self.send(record));
            if !self.has_unread {
                let is_wanted_now = self.shared.is_flushing.swap(false, Ordering::Relaxed);
                let _ = self.sender.send(if is_wanted_now { Command::Flush } else { Command::EndOfTurn });
            } else if is_stuck {
                let _ = self.sender.send(Command::Flush);
                break;
            }
        }
        true
    }

    fn send(&mut self, record: Loaded) {
        let range = self.rows_read..self.rows_read + record.row_count;
        self.rows_read = range.end;
        self.shared.in_flight.lock().add(range.start, &record);
        let charge = self.budget.charge_since(record.text.len(), record.appended_at);
        let rows = Rows { range, text: record.text, appends: Vec::new(), charge };
        let _ = self.sender.send(match record.request_id {
            Some(request_id) => Command::Resend(rows, request_id),
            None => Command::Rows(rows),
        });
    }

    async fn conclude(&mut self, mut report: Report) {
        let mut is_kept = false;
        if let Verdict::Failed { error, body, .. } = &mut report.verdict {
            if self.shared.is_stopping.load(Ordering::Relaxed) {
                return;
            }
            let (body, rows) = (body.clone(), report.range.end - report.range.start);
            let fate = self.shared.with_store(move |store| store.dead_letter(&body.text())).await;
            is_kept = fate.is_err();
            error.is_spooled = is_kept;
            error.message += &match fate {
                Ok(path) => format!(" {rows} rows were moved to {}.", path.display()),
                Err(cause) => format!(" {rows} rows stay in the spool until the next start. {cause}"),
            };
            tracing::error!(rows, "{error}");
        }
        let is_replay = report.range.start < self.replayed_rows;
        report.retry_count += u32::from(is_replay);
        report.may_be_duplicated |= is_replay;
        self.shared.outbox.metrics().record(&report);

        let Struck { own_rows, has_replayed_rows, concluded } =
            self.shared.in_flight.lock().strike_off(&report.range, is_kept);
        self.concluded.extend(concluded);
        if let (true, Verdict::Failed { error, .. }) = (has_replayed_rows, &report.verdict) {
            self.shared.outbox.send(Notice::Lost { error: error.clone() });
        }
        for range in own_rows {
            self.shared.outbox.send(Notice::Report { report: Report { range, ..report.clone() } });
        }
    }

    async fn remove_concluded(&mut self) -> bool {
        if self.concluded.is_empty() {
            return true;
        }
        let ids = self.concluded.clone();
        let result = self.shared.with_store(move |store| store.remove(&ids)).await;
        match &result {
            Ok(()) => self.concluded.clear(),
            Err(error) => tracing::warn!("Acknowledged rows are still on disk, and may be sent again. {error}"),
        }
        result.is_ok()
    }

    fn tell_progress(&mut self) {
        let oldest = self.shared.in_flight.lock().oldest().unwrap_or(self.read_before);
        if let Some(before) = oldest {
            self.told = Some(before);
        }
        // Sent even when nothing moved, because the room on disk may have.
        self.shared.outbox.send(Notice::Delivered { before: self.told });
    }
}
