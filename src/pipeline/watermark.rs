//! The row number below which every row has reached some state, when rows reach it out of order.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct Watermark {
    before: u64,
    /// The ends of the ranges above the watermark, by their starts.
    ahead: BTreeMap<u64, u64>,
}

impl Watermark {
    pub fn get(&self) -> u64 {
        self.before
    }

    /// A range may be marked twice.
    pub fn mark(&mut self, Range { mut start, mut end }: Range<u64>) {
        // Neighbours are joined, so that one stuck batch does not make this grow with every later one.
        while let Some((&other, &other_end)) = self.ahead.range(..=end).next_back().filter(|(_, end)| **end >= start) {
            self.ahead.remove(&other);
            start = start.min(other);
            end = end.max(other_end);
        }
        if start <= self.before {
            self.before = self.before.max(end);
        } else {
            self.ahead.insert(start, end);
        }
    }
}
