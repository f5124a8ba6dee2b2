//! From the append to the disk.

use super::*;

impl Spooled {
    pub(super) fn is_writing(&self) -> bool {
        self.jobs_out + self.unwritten.len() + self.writing.len() > 0
    }

    pub(super) fn file_is_due_at(&self) -> Option<Instant> {
        let since = self.batcher.open_since().filter(|_| matches!(self.storage, Storage::Files))?;
        Some(since + self.settings.linger)
    }

    /// Rows gather behind the write in flight, which makes the next one a group commit.
    pub(super) fn cut_records(&mut self, now: Instant) {
        let is_due = self.write_is_due || self.file_is_due_at().is_some_and(|at| at <= now);
        if self.stopped.is_some() || (is_due && !self.is_writing()) {
            self.batcher.cut();
        }
        self.write_is_due &= self.batcher.open_since().is_some();
        while let Some(rows) = self.batcher.next_ready() {
            self.jobs_out += 1;
            self.actions.push_back(Action::Pack(Job::Compress(rows)));
        }
    }

    pub(super) fn receive(&mut self, since: Instant, rows: Rows) {
        self.received_before = rows.range.end;
        let Storage::Log { record_bytes, .. } = self.storage else {
            return self.batcher.push(since, rows, self.settings.fill);
        };
        let is_divided = rows.text.len() > record_bytes;
        if is_divided {
            self.batcher.cut();
            self.divided.push_back(rows.range.clone());
        }
        self.batcher.push(since, rows, Fill::bytes(record_bytes));
        if is_divided {
            self.batcher.cut();
        }
    }

    pub(super) fn next_write(&mut self, now: Instant) -> Option<Vec<Record>> {
        let first = self.unwritten.front().filter(|_| self.writing.is_empty())?;
        let end = self
            .divided
            .front()
            .filter(|rows| rows.start == first.range.start)
            .map_or(first.range.end, |rows| rows.end);
        let count = 1 + self.unwritten.iter().position(|record| record.range.end == end)?;
        if self.divided.front().is_some_and(|rows| rows.end == end) {
            self.divided.pop_front();
        }
        let room = |(key, _)| self.sender.fill().bytes.saturating_sub(self.batches[&key].batch.text_bytes);
        if self.open.map(room) < Some(first.body.text_len) {
            self.seal(now);
        }
        self.writing = self.unwritten.drain(..count).collect();
        let mut extends = self.open.map(|(key, _)| key);
        let to_record = |batch: &Batch| Record {
            destination: self.destination.clone(),
            extends: extends.take(),
            request_id: batch.id.request_id,
            rows: batch.row_count(),
            body: batch.body.clone(),
            appended_at: batch.charge.since(),
        };
        Some(self.writing.iter().map(to_record).collect())
    }

    pub(super) fn on_written(&mut self, now: Instant, result: Result<Vec<Written>, Fault>) {
        let records = std::mem::take(&mut self.writing);
        self.written_before = records.last().expect("a write has one reply").range.end;
        self.write_is_due |= matches!(self.storage, Storage::Log { .. });
        match result {
            Ok(written) => {
                records.into_iter().zip(written).for_each(|(record, written)| self.extend(now, record, written))
            }
            Err(Fault { error, maybe_stored, .. }) => {
                // The rows of a batch are consecutive, so it ends before these.
                self.seal(now);
                for mut record in records {
                    record.maybe_stored = maybe_stored;
                    self.settled.mark(record.range.clone());
                    self.actions.push_back(Action::Report(Report::failed(record, error.clone())));
                }
            }
        }
    }

    fn extend(&mut self, now: Instant, record: Batch, Written { key, disk_bytes }: Written) {
        if self.open.is_none_or(|(open, _)| open != key) {
            self.seal(now);
            self.hold(StoredBatch::empty(key, record.id.request_id, record.charge.since()), Some(record.range.start));
            self.open = Some((key, now));
        }
        let stored = self.batches.get_mut(&key).expect("the open batch is held");
        stored.batch.rows += record.row_count();
        stored.batch.text_bytes += record.body.text_len;
        stored.batch.disk_bytes += disk_bytes;
        stored.pending_rows += record.row_count();
        if let (Some(disk), Some(memory)) = (&mut stored.disk, &mut stored.memory) {
            disk.grow(disk_bytes);
            memory.grow(record.charge.listener_bytes);
        } else {
            stored.memory = Some(record.charge);
            stored.body = Some(record.body);
        }
        if self.is_sealing || stored.body.is_some() || stored.batch.text_bytes >= self.sender.fill().bytes {
            self.seal(now);
        }
        self.sender.end_burst();
    }
}
