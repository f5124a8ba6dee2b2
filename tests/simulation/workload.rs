//! What the application appends. A row's text is its number, so the service can tell what it was given.

use std::ops::Range;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use snowfeed::core::budget::Share;
use snowfeed::pipeline::compress::Body;
use snowfeed::pipeline::rows::{Append, Offsets, Rows};

use crate::sim::Sim;

const ROW_BYTES: usize = 5;
const MAX_ROWS_PER_CALL: u64 = 4;
pub const MAX_CALL_BYTES: usize = ROW_BYTES * MAX_ROWS_PER_CALL as usize;
pub const OVERSIZED_ROW_BYTES: usize = 100;
const PROMISE_BYTES: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OffsetStyle {
    /// Elastic calls have no offsets, and may be divided anywhere.
    Elastic,
    Unique,
    Absent,
    SometimesAbsent,
    /// Neighbouring calls share an offset.
    Repeated,
    /// An offset comes back after others.
    Recycled,
}

pub struct Call {
    pub rows: Range<u64>,
    pub offset: Option<Arc<str>>,
    /// No earlier call had this offset, so its commit can be proven.
    pub is_fresh: bool,
}

pub struct Workload {
    pub style: OffsetStyle,
    pub calls: Vec<Call>,
    pub oversized_row: Option<u64>,
    /// Every size is this many times the usual one.
    pub scale: usize,
}

impl Workload {
    pub fn new(sim: &mut Sim, style: OffsetStyle, scale: usize) -> Self {
        let mut calls: Vec<Call> = Vec::new();
        for index in 0..sim.rng.usize(1..=80) {
            let start = calls.last().map_or(0, |call| call.rows.end);
            let offset = match style {
                OffsetStyle::Elastic | OffsetStyle::Absent => None,
                OffsetStyle::SometimesAbsent if sim.one_in(3) => None,
                OffsetStyle::Repeated if index > 0 && sim.one_in(2) => calls[index - 1].offset.clone(),
                OffsetStyle::Recycled if index > 0 && sim.one_in(4) => calls[sim.rng.usize(..index)].offset.clone(),
                _ => Some(format!("o{index}").into()),
            };
            let is_fresh = offset.is_some() && calls.iter().all(|call| call.offset != offset);
            calls.push(Call { rows: start..start + sim.rng.u64(1..=MAX_ROWS_PER_CALL), offset, is_fresh });
        }
        let oversized_row = sim.one_in(30).then(|| calls[sim.rng.usize(..calls.len())].rows.start);
        Self { style, calls, oversized_row, scale }
    }

    pub fn row_count(&self) -> u64 {
        self.calls.last().map_or(0, |call| call.rows.end)
    }

    /// A limit on a body that every call fits, and many batches do not.
    pub fn tight_limit(&self, sim: &mut Sim) -> usize {
        self.scale * sim.rng.usize(MAX_CALL_BYTES..3 * MAX_CALL_BYTES)
    }

    pub fn is_between_calls(&self, row: u64) -> bool {
        row == self.row_count() || self.calls.binary_search_by_key(&row, |call| call.rows.start).is_ok()
    }

    pub fn render(&self, calls: Range<usize>, share: &Share) -> Rows {
        let calls = &self.calls[calls];
        let range = calls[0].rows.start..calls[calls.len() - 1].rows.end;
        let mut text = Vec::new();
        for row in range.clone() {
            let bytes = if Some(row) == self.oversized_row { OVERSIZED_ROW_BYTES } else { ROW_BYTES };
            text.extend(format!("{row:0width$}", width = ROW_BYTES - 1).bytes());
            text.resize(text.len() + bytes * self.scale - ROW_BYTES, b' ');
            text.push(b'\n');
        }
        let appends = calls.iter().filter(|_| self.style != OffsetStyle::Elastic).map(|call| Append {
            row_count: call.rows.end - call.rows.start,
            offsets: Offsets { start: call.offset.clone(), end: call.offset.clone() },
        });
        let charge = share.charge(text.len() + calls.len() * PROMISE_BYTES, UNIX_EPOCH);
        Rows { range, text, appends: appends.collect(), charge }
    }
}

pub fn rows_in(body: &Body) -> Range<u64> {
    let text = std::str::from_utf8(&body.bytes).expect("bodies are not compressed");
    let rows: Vec<u64> = text.lines().map(|line| line[..ROW_BYTES - 1].parse().expect("a row is its number")).collect();
    ensure!(!rows.is_empty() && rows.windows(2).all(|pair| pair[0] + 1 == pair[1]), "a body holds rows {rows:?}");
    rows[0]..rows[rows.len() - 1] + 1
}
