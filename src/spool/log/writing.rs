//! Group commits, and the compaction that keeps one stuck table from holding on to every segment.

use std::io;

use super::locks::temporary_name;
use super::{Entry, Log, explain};
use crate::core::fault::Fault;
use crate::spool::disk::{Disk, unix_millis};
use crate::spool::record::{HEADER_BYTES, Header, SegmentRecord};
use crate::spool::segment::{Located, Segment, segment_name};
use crate::spool::store::{BatchKey, Record, StoredBatch, Written};

const SEGMENT_BYTES: std::ops::RangeInclusive<u64> = 64 << 10..=4 << 20;

enum Failure {
    /// The segment or its lock was deleted, so the records are not safe there. They may be replayed all the same.
    Deleted(Fault),
    Other(Fault),
}

impl From<Failure> for Fault {
    fn from((Failure::Deleted(fault) | Failure::Other(fault)): Failure) -> Self {
        fault
    }
}

impl<D: Disk> Log<D> {
    pub(super) fn append(&mut self, records: &[Record]) -> Result<Vec<Written>, Fault> {
        self.retry_deletions();
        match self.append_to_active(records, false) {
            Err(Failure::Deleted(Fault { maybe_stored, .. })) => {
                let again = self.append_to_active(records, maybe_stored).map_err(Fault::from);
                again.map_err(|fault| Fault { maybe_stored: fault.maybe_stored || maybe_stored, ..fault })
            }
            result => Ok(result?),
        }
    }

    /// A batch that may have a copy is never extended, because its request id must always stand for the same rows.
    fn append_to_active(&mut self, records: &[Record], may_have_copy: bool) -> Result<Vec<Written>, Failure> {
        self.make_room(records.iter().map(|record| record.body.bytes.len() as u64).sum()).map_err(Failure::Other)?;
        let (segment, length) = self.writable_segment().map_err(Failure::Other)?;
        let (mut bytes, mut entries, mut written) = (Vec::new(), Vec::new(), Vec::new());
        for Record { destination, extends, request_id, rows, body, appended_at } in records {
            // A batch stays within one segment, and a copy of one stays the same as its original.
            let is_open = |entry: &&Entry| entry.segment == segment && entry.is_extendable;
            let extended =
                extends.and_then(|key| self.batches.get(&key)).filter(is_open).map(|open| open.located.clone());
            let at = length + bytes.len() as u64;
            let mut located = extended.unwrap_or_else(|| {
                Located::new(destination.clone(), StoredBatch::empty(self.next_number(), *request_id, *appended_at), at)
            });
            let disk_bytes = extend(&mut located, at, (*rows, body.text_len, &body.bytes), &mut bytes);
            written.push(Written { key: located.batch.key, disk_bytes });
            entries.push(Entry { segment, located, is_extendable: !may_have_copy, may_have_copy });
        }
        self.commit(&bytes, records.iter().map(|record| record.rows).sum())?;
        for entry in entries {
            self.take(entry.located.batch.key);
            self.insert(entry);
        }
        Ok(written)
    }

    /// Segments are small on a small disk, because space comes back only a segment at a time.
    fn segment_bytes(&self, free_bytes: u64) -> u64 {
        let usable = self.max_bytes.min(free_bytes.saturating_add(self.total_bytes));
        (usable / 32).clamp(*SEGMENT_BYTES.start(), *SEGMENT_BYTES.end())
    }

    /// Appends leave two segments of the disk free, so that compaction always has room.
    fn make_room(&mut self, bytes: u64) -> Result<(), Fault> {
        let is_short = |log: &Self| {
            let free_bytes = log.disk.free_bytes();
            free_bytes < bytes + 2 * log.segment_bytes(free_bytes)
        };
        if self.total_bytes - self.pending_bytes > self.max_bytes / 8 {
            self.compact();
        }
        let has_waste = |log: &Self, (number, _)| log.segments[&number].is_worth_compacting();
        while is_short(self) {
            if self.active.is_some_and(|active| has_waste(self, active)) {
                self.seal();
            } else if !self.compact() {
                return Err(self.fault(&io::Error::new(io::ErrorKind::StorageFull, "its disk is full")));
            }
        }
        Ok(())
    }

    /// Other processes cannot compact this one's segments, so it does not wait for a write of its own.
    pub(super) fn make_room_for_others(&mut self) {
        let _ = self.make_room(self.segment_bytes(self.disk.free_bytes()));
    }

    fn fault(&self, cause: &io::Error) -> Fault {
        Fault::disk(explain(&self.disk, cause))
    }

    /// Gives the number and the length of the active segment.
    fn writable_segment(&mut self) -> Result<(u64, u64), Fault> {
        self.seal_if_disowned();
        if let Some((number, _)) = self.active {
            let Segment { length, is_damaged, .. } = self.segments[&number].segment;
            if length < self.segment_bytes(self.disk.free_bytes()) && !is_damaged {
                return Ok((number, length));
            }
            self.seal();
        }
        self.lock_own_files().map_err(|cause| self.fault(&cause))?;
        let number = self.next_number();
        let name = segment_name(&self.owner, number);
        if let Err(cause) = self.create_segment(&name) {
            let _ = self.disk.remove(&name);
            return Err(self.fault(&cause));
        }
        self.hold(number, Segment { name, length: HEADER_BYTES, is_damaged: false, format1: None }, false);
        self.active = Some((number, 0));
        Ok((number, HEADER_BYTES))
    }

    fn create_segment(&mut self, name: &str) -> io::Result<()> {
        let temporary = temporary_name(&self.owner);
        self.disk.create(&temporary)?;
        self.disk.write(&temporary, 0, &Header { length: HEADER_BYTES, rows: 0 }.encode())?;
        self.disk.sync(&temporary)?;
        self.disk.rename(&temporary, name)?;
        self.disk.sync_dir()
    }

    fn commit(&mut self, bytes: &[u8], rows: u64) -> Result<(), Failure> {
        let (number, earlier_rows) = self.active.expect("a segment is active");
        let Segment { name, length, .. } = &self.segments[&number].segment;
        let (name, start) = (name.clone(), *length);
        let written = self.disk.write(&name, start, bytes);
        let is_written = written.is_ok();
        // The lock is checked last. If it is still in place, whoever adopts the segment will find these records.
        let synced = written.and_then(|()| self.disk.sync(&name));
        let failure = match synced.and_then(|()| self.check_lock(&self.owner.clone())) {
            Ok(true) => {
                let header = Header { length: self.grow(number, bytes), rows: earlier_rows + rows };
                self.active = Some((number, header.rows));
                // The next sync makes this durable. Until then, damage to these records would pass for a torn write.
                let _ = self.disk.write(&name, 0, &header.encode());
                return Ok(());
            }
            // The records are not taken back, because another process may be sending them.
            Ok(false) => {
                let cause = io::Error::other("its lock file was deleted");
                Failure::Deleted(Fault { maybe_stored: true, ..self.fault(&cause) })
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Failure::Deleted(Fault { maybe_stored: is_written, ..self.fault(&cause) })
            }
            Err(cause) => {
                // Rows that cannot be taken back for certain may yet be replayed.
                let undone = self.disk.truncate(&name, start).and_then(|()| self.disk.sync(&name));
                Failure::Other(Fault { maybe_stored: undone.is_err(), ..self.fault(&cause) })
            }
        };
        let (Failure::Deleted(fault) | Failure::Other(fault)) = &failure;
        if fault.maybe_stored {
            // They may still take space, which only compaction gives back.
            self.grow(number, bytes);
        }
        // After a failed sync, nothing says what a later one would make durable.
        self.seal();
        Err(failure)
    }

    /// Gives the segment's new length.
    fn grow(&mut self, number: u64, bytes: &[u8]) -> u64 {
        let segment = &mut self.segments.get_mut(&number).expect("it is held").segment;
        segment.length += bytes.len() as u64;
        self.total_bytes += bytes.len() as u64;
        segment.length
    }

    /// Moves the pending batches of the emptiest sealed segment to the active one. Says whether it freed anything.
    fn compact(&mut self) -> bool {
        let is_sealed = |number: &u64| self.active.is_none_or(|(active, _)| active != *number);
        let candidates = self.segments.iter().filter(|(number, held)| is_sealed(number) && held.is_worth_compacting());
        // A crash in the middle of a move leaves less room than appends do, and a smaller move may still fit.
        let free_bytes = self.disk.free_bytes();
        let candidates = candidates.filter(|(_, held)| held.pending_bytes + HEADER_BYTES <= free_bytes);
        // A segment that cannot be read comes last, or it would keep all others from being compacted.
        let is_unreadable = |held: &super::Held| self.unreadable.keys().any(|key| held.pending.contains(key));
        let emptiest =
            candidates.min_by_key(|(_, held)| (is_unreadable(held), held.pending_bytes * 1000 / held.segment.length));
        let Some((&number, held)) = emptiest else { return false };
        let keys: Vec<_> = held.pending.iter().copied().collect();
        self.move_batches(number, &keys).is_some()
    }

    /// Each batch becomes one record, so that a crash leaves a whole copy or none.
    fn move_batches(&mut self, from: u64, keys: &[BatchKey]) -> Option<()> {
        let (segment, length) = self.writable_segment().ok()?;
        let (mut bytes, mut copies) = (Vec::new(), Vec::new());
        for key in keys {
            let (contents, None) = self.read(*key, &(0..self.batches[key].located.batch.rows)).ok()? else {
                return None;
            };
            let body: Vec<u8> = contents.0.into_iter().flat_map(|piece| piece.body).collect();
            let Located { destination, batch, .. } = self.batches[key].located.clone();
            let at = length + bytes.len() as u64;
            let mut copy = Located::new(destination, StoredBatch::empty(*key, batch.request_id, batch.appended_at), at);
            extend(&mut copy, at, (batch.rows, batch.text_bytes, &body), &mut bytes);
            copies.push(copy);
        }
        if let Err(fault) = self.commit(&bytes, copies.iter().map(|copy| copy.batch.rows).sum()).map_err(Fault::from) {
            keys.iter()
                .for_each(|key| self.batches.get_mut(key).expect("it is pending").may_have_copy |= fault.maybe_stored);
            return None;
        }
        let original = &self.segments[&from];
        let marked = keys.iter().try_for_each(|key| original.mark_done(&self.disk, &self.batches[key].located, false));
        let is_marked = marked.and_then(|()| self.disk.sync(&original.segment.name)).is_ok();
        for located in copies {
            let may_have_copy = self.take(located.batch.key)?.may_have_copy || !is_marked;
            self.insert(Entry { segment, located, is_extendable: false, may_have_copy });
        }
        self.retire_if_drained(from);
        Some(())
    }
}

impl super::Held {
    fn is_worth_compacting(&self) -> bool {
        let Segment { length, is_damaged, format1, .. } = &self.segment;
        !is_damaged && format1.is_none() && (self.pending_bytes + HEADER_BYTES) * 8 < length * 7
    }
}

/// Adds a record to a batch that is on its way to the offset `at`, and gives the record's length.
fn extend(located: &mut Located, at: u64, (rows, text_bytes, body): (u64, usize, &[u8]), out: &mut Vec<u8>) -> usize {
    let Located { destination, batch, last, .. } = located;
    let (request_id, first_row, appended_ms) = (batch.request_id, batch.rows, unix_millis(batch.appended_at));
    let record =
        SegmentRecord { previous: *last, request_id, first_row, rows, text_bytes, appended_ms, destination, body };
    record.encode(out);
    *last = at;
    batch.rows += rows;
    batch.text_bytes += text_bytes;
    batch.disk_bytes += record.length();
    record.length()
}
