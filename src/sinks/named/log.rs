//! The batches that are not known to be committed, and the matching of the service's offset to a point among them.

use std::collections::VecDeque;

use crate::pipeline::batch::Batch;

pub struct Log {
    /// In row order. A batch that is being split is missing until its parts return.
    batches: VecDeque<Batch>,
    /// The last offset known to be committed.
    committed: Option<String>,
    /// Rows before this have left the log.
    released_before: u64,
    /// Rows before this were accepted since the last open. The next append starts here.
    accepted_before: u64,
    /// Rows that no offset can confirm were accepted after `committed`, and were let go.
    has_unconfirmed_rows: bool,
}

pub enum PollMatch {
    NoNews,
    /// Rows before this one are committed.
    Through(u64),
    Foreign,
}

pub enum Mismatch {
    NoPoint,
    SeveralPoints,
    OtherRows,
}

impl Log {
    pub fn new(committed: Option<String>) -> Self {
        Self {
            batches: VecDeque::new(),
            committed,
            released_before: 0,
            accepted_before: 0,
            has_unconfirmed_rows: false,
        }
    }

    pub fn committed(&self) -> Option<&str> {
        self.committed.as_deref()
    }

    pub fn accepted_before(&self) -> u64 {
        self.accepted_before
    }

    pub fn has_rows_before(&self, row: u64) -> bool {
        self.released_before < row
    }

    pub fn awaits_commit(&self) -> bool {
        self.has_rows_before(self.accepted_before)
    }

    pub fn insert(&mut self, batch: Batch) {
        let index = self.batches.partition_point(|other| other.range.start < batch.range.start);
        self.batches.insert(index, batch);
    }

    fn next_index(&self) -> Option<usize> {
        self.batches.binary_search_by_key(&self.accepted_before, |batch| batch.range.start).ok()
    }

    pub fn next_to_send(&self) -> Option<&Batch> {
        self.batches.get(self.next_index()?)
    }

    pub fn next_to_send_mut(&mut self) -> Option<&mut Batch> {
        self.next_index().map(|index| &mut self.batches[index])
    }

    pub fn take_next_to_send(&mut self) -> Option<Batch> {
        self.batches.remove(self.next_index()?)
    }

    pub fn accept_next(&mut self) {
        let batch = self.next_to_send_mut().expect("the batch in flight stays in the log");
        batch.maybe_stored = true;
        batch.await_commit();
        self.accepted_before = batch.range.end;
    }

    /// Gives up the front batch if it is accepted and has no new offset. It could never be confirmed or replayed.
    pub fn release_unconfirmable(&mut self) -> Option<Batch> {
        let front = self.batches.front().filter(|batch| batch.range.end <= self.accepted_before)?;
        let mut ends = front.appends.iter().filter_map(|append| append.offsets.end.as_deref());
        if ends.any(|end| Some(end) != self.committed()) {
            return None;
        }
        self.has_unconfirmed_rows = true;
        self.released_before = front.range.end;
        self.batches.pop_front()
    }

    /// Each place at which the service may stand, if it would report `offset` there. `in_flight` adds the next batch.
    fn points_at(&self, offset: Option<&str>, in_flight: bool) -> Vec<u64> {
        let mut points = Vec::new();
        let mut shown = self.committed();
        // After a batch with no offset, the service may keep the one before or clear it.
        let mut consider = |row, shown: Option<&str>, may_be_cleared: bool| {
            if offset == shown || (may_be_cleared && offset.is_none()) {
                points.push(row);
            }
        };
        consider(self.released_before, shown, false);
        if self.has_unconfirmed_rows {
            consider(self.released_before, shown, true);
        }
        let may_be_held =
            |batch: &&Batch| batch.maybe_stored || (in_flight && batch.range.start == self.accepted_before);
        for batch in self.batches.iter().take_while(may_be_held) {
            let end = batch.end_offset();
            shown = end.or(shown);
            consider(batch.range.end, shown, end.is_none());
        }
        points
    }

    pub fn may_stand_at(&self, row: u64, offset: Option<&str>) -> bool {
        self.points_at(offset, true).contains(&row)
    }

    /// Of several points only the earliest is certain.
    pub fn match_poll(&self, offset: Option<&str>) -> PollMatch {
        match self.points_at(offset, true).first() {
            None => PollMatch::Foreign,
            // A batch whose reply was lost stays, because only sending it again yields the next continuation token.
            Some(&row) if offset.is_none() || row == self.released_before || row > self.accepted_before => {
                PollMatch::NoNews
            }
            Some(&row) => PollMatch::Through(row),
        }
    }

    /// After a reopen the service holds exactly what its offset says.
    pub fn match_reopen(&self, offset: Option<&str>) -> Result<u64, Mismatch> {
        match self.points_at(offset, false)[..] {
            [row] if offset.is_some() || (self.committed.is_none() && row == self.released_before) => Ok(row),
            [] | [_] => Err(Mismatch::NoPoint),
            _ => Err(Mismatch::SeveralPoints),
        }
    }

    /// Gives the committed batches, and rewinds to replay the rest.
    pub fn resume_at(&mut self, row: u64) -> Vec<Batch> {
        let released = self.release_before(row);
        self.accepted_before = row;
        self.batches.iter_mut().for_each(Batch::start_over);
        released
    }

    pub fn release_before(&mut self, row: u64) -> Vec<Batch> {
        let count = self.batches.partition_point(|batch| batch.range.end <= row);
        let released: Vec<_> = self.batches.drain(..count).collect();
        if let Some(offset) = released.last().and_then(Batch::end_offset) {
            self.committed = Some(offset.to_owned());
            self.has_unconfirmed_rows = false;
        }
        self.released_before = row;
        released
    }

    pub fn take_all(&mut self) -> VecDeque<Batch> {
        std::mem::take(&mut self.batches)
    }
}
