//! Gathers rows and cuts them by size. When to cut a partial batch is its owner's decision.

use std::collections::VecDeque;
use std::time::Instant;

use super::rows::Rows;

/// Large enough to compress well, and small enough that encoding, compressing and sending overlap.
pub const FILL_BYTES: usize = 2_000_000;

/// When a batch is full.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    pub bytes: usize,
    pub rows: u64,
}

impl Fill {
    pub fn bytes(bytes: usize) -> Self {
        Self { bytes, rows: u64::MAX }
    }
}

#[derive(Default)]
pub struct Batcher {
    open: Option<Open>,
    ready: VecDeque<Rows>,
}

/// The partial batch. Its text is joined once, when it is cut, because growing it would copy it again and again.
struct Open {
    /// Their text is only the first part.
    rows: Rows,
    later_text: Vec<Vec<u8>>,
    bytes: usize,
    since: Instant,
}

impl Batcher {
    /// No batch passes `fill` unless it cannot be divided.
    pub fn push(&mut self, now: Instant, rows: Rows, fill: Fill) {
        let mut pieces = vec![rows];
        while let Some(mut rows) = pieces.pop() {
            let (room, bytes) = (fill.rows - self.open_rows(), rows.text.len());
            let rest = if bytes > fill.bytes { rows.halve() } else { rows.split_off(room) };
            match (rest, &mut self.open) {
                (Some(rest), _) => pieces.extend([rest, rows]),
                (None, Some(open)) if open.bytes + bytes <= fill.bytes => {
                    open.bytes += bytes;
                    open.later_text.push(open.rows.absorb(rows));
                }
                (None, _) => {
                    self.cut();
                    self.open = Some(Open { rows, later_text: Vec::new(), bytes, since: now });
                }
            }
            if self.open_rows() == fill.rows {
                self.cut();
            }
        }
    }

    /// When the partial batch got its first row.
    pub fn open_since(&self) -> Option<Instant> {
        self.open.as_ref().map(|open| open.since)
    }

    pub fn open_bytes(&self) -> usize {
        self.open.as_ref().map_or(0, |open| open.bytes)
    }

    fn open_rows(&self) -> u64 {
        self.open.as_ref().map_or(0, |open| open.rows.count())
    }

    pub fn cut(&mut self) {
        let Some(Open { mut rows, later_text, bytes, .. }) = self.open.take() else { return };
        rows.text.reserve_exact(bytes - rows.text.len());
        later_text.into_iter().for_each(|text| rows.text.extend_from_slice(&text));
        self.ready.push_back(rows);
    }

    pub fn next_ready(&mut self) -> Option<Rows> {
        self.ready.pop_front()
    }
}
