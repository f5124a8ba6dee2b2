//! Gathers rows and cuts them by size. When to cut a partial batch is its owner's decision.

use std::collections::VecDeque;
use std::time::Instant;

use super::rows::Rows;

#[derive(Default)]
pub struct Batcher {
    open: Option<(Rows, Instant)>,
    ready: VecDeque<Rows>,
}

impl Batcher {
    /// No batch passes `fill_bytes` unless it cannot be divided.
    pub fn push(&mut self, now: Instant, mut rows: Rows, fill_bytes: usize) {
        if rows.text.len() > fill_bytes
            && let Some(second) = rows.halve()
        {
            self.push(now, rows, fill_bytes);
            return self.push(now, second, fill_bytes);
        }
        match &mut self.open {
            Some((open, _)) if open.text.len() + rows.text.len() <= fill_bytes => open.append(rows),
            _ => {
                self.cut();
                self.open = Some((rows, now));
            }
        }
    }

    /// When the partial batch got its first row.
    pub fn open_since(&self) -> Option<Instant> {
        self.open.as_ref().map(|(_, since)| *since)
    }

    pub fn open_bytes(&self) -> usize {
        self.open.as_ref().map_or(0, |(rows, _)| rows.text.len())
    }

    pub fn cut(&mut self) {
        self.ready.extend(self.open.take().map(|(rows, _)| rows));
    }

    pub fn next_ready(&mut self) -> Option<Rows> {
        self.ready.pop_front()
    }
}
