//! A batch is the unit of sending: compressed rows, and the history of attempts to deliver them.

use std::cell::Cell;
use std::ops::Range;

use ring::digest::{SHA256, digest};

use super::batcher::FILL_BYTES;
use super::compress::{Body, Compression};
use super::rows::{Append, Gathered, Offsets, Rows};
use crate::core::budget::Charge;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::AttemptId;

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

impl Batch {
    pub fn row_count(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn is_divisible(&self) -> bool {
        self.row_count() > 1 && self.appends.len() != 1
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
            let bytes = self.charge.bytes().saturating_sub(self.body.text_len) + self.body.bytes.len();
            self.charge.resize_on_delivery(bytes);
        }
    }

    /// For a batch that the destination is known not to hold.
    pub fn start_over(&mut self) {
        self.id = AttemptId::first();
        self.maybe_stored = false;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub compression: Compression,
    pub max_body_bytes: usize,
}

impl Packing {
    pub fn check_size(&self, body: &Body) -> Result<(), Error> {
        let (bytes, most) = (body.bytes.len(), self.max_body_bytes);
        let message =
            || format!("An append takes {bytes} bytes on the wire, and a request may hold {most}. Make it smaller.");
        if bytes <= most { Ok(()) } else { Err(Error::new(ErrorCode::InvalidRequest, message()).blaming_row()) }
    }
}

thread_local! {
    /// Where a batch's text is joined. Fresh memory would cost a page fault for every few rows.
    static JOINED: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// CPU work that a machine hands to its driver.
#[derive(Debug)]
pub enum Job {
    Compress(Gathered),
    Split(Batch),
}

impl Job {
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Compress(gathered) => gathered.bytes,
            Self::Split(batch) => batch.body.text_len,
        }
    }

    /// Gives batches in row order. One is over `max_body_bytes` only if it cannot be divided.
    pub fn run(self, packing: Packing) -> Vec<Batch> {
        let mut batches = Vec::new();
        match self {
            Self::Compress(Gathered { rows, later_text, .. }) if later_text.is_empty() => {
                pack(rows, packing, &mut batches);
            }
            Self::Compress(Gathered { rows, later_text, bytes }) => {
                let mut text = JOINED.take();
                text.clear();
                text.reserve_exact(bytes);
                [rows.text].into_iter().chain(later_text).for_each(|part| text.extend_from_slice(&part));
                let text = pack(Rows { text, ..rows }, packing, &mut batches);
                JOINED.set(if bytes <= FILL_BYTES { text } else { Vec::new() });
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
                    let rows = part.range.start - first_row..part.range.end - first_row;
                    part.id = part_id(whole.id, whole.maybe_stored, rows);
                    part.maybe_stored = whole.maybe_stored;
                }
            }
        }
        batches
    }
}

/// The same whenever the same batch is split, so that a destination that deduplicates knows the parts of a replay.
/// Spools depend on this, and on halving, never changing.
pub fn part_id(whole: AttemptId, maybe_stored: bool, rows: Range<u64>) -> AttemptId {
    // The parts may duplicate the whole, and only the retry count tells the caller so.
    let retry_count = if maybe_stored { whole.retry_count + 1 } else { 0 };
    AttemptId { request_id: id_from(&format!("{}:{}-{}", whole.request_id, rows.start, rows.end)), retry_count }
}

pub fn id_from(text: &str) -> uuid::Uuid {
    let hash = digest(&SHA256, text.as_bytes());
    uuid::Builder::from_random_bytes(*hash.as_ref().first_chunk().expect("32 bytes")).into_uuid()
}

/// Gives back the buffer of the text.
fn pack(mut rows: Rows, packing: Packing, batches: &mut Vec<Batch>) -> Vec<u8> {
    let body = Body::compress(&rows.text, packing.compression);
    if body.bytes.len() > packing.max_body_bytes
        && let Some(second) = rows.halve()
    {
        pack(rows, packing, batches);
        return pack(second, packing, batches);
    }
    let Rows { range, text, appends, charge } = rows;
    batches.push(Batch {
        range,
        body,
        appends,
        charge,
        id: AttemptId::first(),
        maybe_stored: false,
        awaits_commit: false,
    });
    text
}

fn pack_halves(mut rows: Rows, packing: Packing, batches: &mut Vec<Batch>) {
    let second = rows.halve();
    for half in [Some(rows), second].into_iter().flatten() {
        pack(half, packing, batches);
    }
}
