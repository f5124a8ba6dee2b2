//! Which records the rows in the sending pipeline came from.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::store::Loaded;

/// By the sending pipeline's number for each record's first row. It numbers rows as they are read.
#[derive(Default)]
pub struct InFlight {
    records: BTreeMap<u64, Entry>,
    /// Some of their rows could be neither sent nor set aside.
    kept_on_disk: HashSet<i64>,
}

struct Entry {
    /// Neighbours share an id once they have been merged on disk.
    id: i64,
    is_merged: bool,
    row_count: u64,
    pending_rows: u64,
    /// The facade's number for its first row. `None` if an earlier client wrote it.
    first_row: Option<u64>,
}

#[derive(Default)]
pub struct Struck {
    /// By the facade's numbers.
    pub own_rows: Vec<Range<u64>>,
    pub has_replayed_rows: bool,
    /// Records that can leave the disk.
    pub concluded: Vec<i64>,
}

impl InFlight {
    pub fn add(&mut self, start: u64, &Loaded { id, row_count, first_row, request_id, .. }: &Loaded) {
        let is_merged = request_id.is_some();
        self.records.insert(start, Entry { id, is_merged, row_count, pending_rows: row_count, first_row });
    }

    /// The oldest record's `first_row`.
    pub fn oldest(&self) -> Option<Option<u64>> {
        self.records.values().next().map(|entry| entry.first_row)
    }

    /// A batch is made of whole records. Its retries and its parts find them merged already.
    pub fn unmerged(&self, rows: Range<u64>) -> Vec<i64> {
        self.records.range(rows).filter(|(_, entry)| !entry.is_merged).map(|(_, entry)| entry.id).collect()
    }

    pub fn merged(&mut self, rows: Range<u64>, id: i64) {
        self.records.range_mut(rows).for_each(|(_, entry)| (entry.id, entry.is_merged) = (id, true));
    }

    pub fn strike_off(&mut self, rows: &Range<u64>, keep_on_disk: bool) -> Struck {
        let mut struck = Struck::default();
        let first = self.records.range(..=rows.start).next_back().map_or(rows.start, |(start, _)| *start);
        let finished = self.records.extract_if(first..rows.end, |start, entry| {
            let part = rows.start.max(*start) - start..(rows.end - start).min(entry.row_count);
            match (entry.first_row.map(|first| first + part.start..first + part.end), struck.own_rows.last_mut()) {
                (Some(range), Some(last)) if last.end == range.start => last.end = range.end,
                (Some(range), _) => struck.own_rows.push(range),
                (None, _) => struck.has_replayed_rows = true,
            }
            self.kept_on_disk.extend(keep_on_disk.then_some(entry.id));
            entry.pending_rows -= part.end - part.start;
            entry.pending_rows == 0
        });
        let mut finished: Vec<_> = finished.map(|(_, entry)| (entry.id, entry.is_merged)).collect();
        finished.dedup();
        finished.retain(|(id, is_merged)| {
            let is_in_use = *is_merged && self.records.values().any(|entry| entry.id == *id);
            !is_in_use && !self.kept_on_disk.contains(id)
        });
        let concluded = finished.into_iter().map(|(id, _)| id).collect();
        Struck { concluded, ..struck }
    }
}
