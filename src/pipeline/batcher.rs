//! Gathers rows and cuts them by size. When to cut a partial batch is its owner's decision.

use std::collections::VecDeque;
use std::time::Instant;

use super::rows::{Gathered, Rows};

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
    open: Option<(Gathered, Instant)>,
    ready: VecDeque<Gathered>,
}

impl Batcher {
    /// No batch passes `fill` unless it cannot be divided. The first of the rows was appended at `since`.
    pub fn push(&mut self, since: Instant, rows: Rows, fill: Fill) {
        let mut pieces = vec![rows];
        while let Some(mut rows) = pieces.pop() {
            let (room, bytes) = (fill.rows - self.open_rows(), rows.text.len());
            let rest = if bytes > fill.bytes { rows.halve() } else { rows.split_off(room) };
            match (rest, &mut self.open) {
                (Some(rest), _) => pieces.extend([rest, rows]),
                (None, Some((open, _))) if open.bytes + bytes <= fill.bytes => open.append(rows),
                (None, _) => {
                    self.cut();
                    self.open = Some((Gathered { rows, later_text: Vec::new(), bytes }, since));
                }
            }
            if self.open_rows() == fill.rows {
                self.cut();
            }
        }
    }

    /// When the partial batch got its first row.
    pub fn open_since(&self) -> Option<Instant> {
        self.open.as_ref().map(|(_, since)| *since)
    }

    pub fn open_bytes(&self) -> usize {
        self.open.as_ref().map_or(0, |(open, _)| open.bytes)
    }

    fn open_rows(&self) -> u64 {
        self.open.as_ref().map_or(0, |(open, _)| open.rows.count())
    }

    pub fn cut(&mut self) {
        self.ready.extend(self.open.take().map(|(gathered, _)| gathered));
    }

    pub fn next_ready(&mut self) -> Option<Gathered> {
        self.ready.pop_front()
    }
}
