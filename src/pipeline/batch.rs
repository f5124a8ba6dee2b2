//! A batch is the unit of sending: compressed rows, and the history of attempts to deliver them.

use std::ops::Range;

use ring::digest::{SHA256, digest};
use uuid::Uuid;

use super::budget::Charge;
use super::compress::{Body, Compression};
use super::rows::{Append, Offsets, Rows};
use crate::error::{Error, ErrorCode};

#[derive(Debug)]
pub struct Batch {
    pub range: Range<u64>,
    pub body: Body,
    pub appends: Vec<Append>,
    pub charge: Charge,
    pub id: AttemptId,
    /// An attempt ended without a clear refusal, so the destination may hold these rows.
    pub maybe_stored: bool,
    awaits_commit: bool,
}

/// A retry keeps the request id and raises the count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptId {
    pub request_id: Uuid,
    pub retry_count: u32,
}

impl AttemptId {
    pub fn first() -> Self {
        Self { request_id: Uuid::new_v4(), retry_count: 0 }
    }

    /// For a request made on this one's behalf: distinct from it, and as stable across retries.
    pub fn derived(self, step: u8) -> Self {
        Self { request_id: Uuid::from_u128(self.request_id.as_u128() ^ u128::from(step)), ..self }
    }
}

impl Batch {
    pub fn is_divisible(&self) -> bool {
        self.range.end - self.range.start > 1 && self.appends.len() != 1
    }

    /// The first and the last offset that its appends gave.
    pub fn offsets(&self) -> Offsets {
        let start = self.appends.iter().find_map(|append| append.offsets.start.clone());
        Offsets { start, end: self.end_offset().map(Into::into) }
    }

    pub fn end_offset(&self) -> Option<&str> {
        self.appends.iter().rev().find_map(|append| append.offsets.end.as_deref())
    }

    /// From now on the batch is charged at its compressed size.
    pub fn await_commit(&mut self) {
        if !std::mem::replace(&mut self.awaits_commit, true) {
            self.charge.resize(self.charge.bytes().saturating_sub(self.body.text_len) + self.body.bytes.len());
        }
    }

    /// For a batch that the destination is known not to hold.
    pub fn start_over(&mut self) {
        (self.id, self.maybe_stored) = (AttemptId::first(), false);
    }

    pub fn too_large(&self, max_body_bytes: usize) -> Error {
        let message = format!(
            "An append takes {} bytes on the wire, and a request may hold {max_body_bytes}. Make it smaller.",
            self.body.bytes.len()
        );
        Error::new(ErrorCode::InvalidRequest, message)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub compression: Compression,
    pub max_body_bytes: usize,
}

/// CPU work that a machine hands to its driver.
#[derive(Debug)]
pub enum Job {
    Compress(Rows),
    /// Under the request id that it had before.
    Restore(Rows, Uuid),
    Split(Batch),
}

impl Job {
    /// Gives batches in row order. One is over `max_body_bytes` only if it cannot be divided.
    pub fn run(self, packing: Packing) -> Vec<Batch> {
        let mut batches = Vec::new();
        match self {
            Self::Compress(rows) => pack(rows, packing, &mut batches),
            Self::Restore(rows, request_id) => {
                pack(rows, Packing { max_body_bytes: usize::MAX, ..packing }, &mut batches);
                (batches[0].id.request_id, batches[0].maybe_stored) = (request_id, true);
            }
            Self::Split(whole) => {
                let Batch { range, body, appends, mut charge, .. } = whole;
                let first_row = range.start;
                if whole.awaits_commit {
                    charge.resize(charge.bytes() - body.bytes.len() + body.text_len);
                }
                let rows = Rows { text: body.text(), range, appends, charge };
                pack_halves(rows, packing, &mut batches);
                for part in &mut batches {
                    part.id.request_id =
                        part_id(whole.id.request_id, part.range.start - first_row..part.range.end - first_row);
                    if whole.maybe_stored {
                        // The parts may duplicate the whole, and only the retry count tells the caller so.
                        (part.maybe_stored, part.id.retry_count) = (true, whole.id.retry_count + 1);
                    }
                }
            }
        }
        batches
    }
}

/// The same whenever the same batch is split, so that a destination that deduplicates knows the parts of a replay.
/// Spools depend on this, and on halving, never changing.
fn part_id(whole: Uuid, rows: Range<u64>) -> Uuid {
    let hash = digest(&SHA256, format!("{whole}:{}-{}", rows.start, rows.end).as_bytes());
    uuid::Builder::from_random_bytes(*hash.as_ref().first_chunk().expect("32 bytes")).into_uuid()
}

fn pack(mut rows: Rows, packing: Packing, batches: &mut Vec<Batch>) {
    let body = Body::compress(&rows.text, packing.compression);
    if body.bytes.len() > packing.max_body_bytes
        && let Some(second) = rows.halve()
    {
        pack(rows, packing, batches);
        return pack(second, packing, batches);
    }
    let Rows { range, appends, charge, .. } = rows;
    batches.push(Batch {
        range,
        body,
        appends,
        charge,
        id: AttemptId::first(),
        maybe_stored: false,
        awaits_commit: false,
    });
}

fn pack_halves(mut rows: Rows, packing: Packing, batches: &mut Vec<Batch>) {
    let second = rows.halve();
    for half in [Some(rows), second].into_iter().flatten() {
        pack(half, packing, batches);
    }
}
