//! One file: what the page cache shows, and what a power loss would leave.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

pub struct File {
    pub cached: Vec<u8>,
    pub durable: Vec<u8>,
    /// The offset of a byte, and how many more reads that take it in will fail.
    pub bad_byte: Option<(usize, u32)>,
    sector_bytes: usize,
    dirty_sectors: BTreeSet<usize>,
}

impl File {
    pub fn new(sector_bytes: usize) -> Self {
        Self { cached: Vec::new(), durable: Vec::new(), bad_byte: None, sector_bytes, dirty_sectors: BTreeSet::new() }
    }

    fn soil(&mut self, bytes: Range<usize>) {
        self.dirty_sectors.extend(bytes.start / self.sector_bytes..bytes.end.div_ceil(self.sector_bytes));
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            let end = offset + bytes.len();
            self.truncate(end.max(self.cached.len()));
            self.cached[offset..end].copy_from_slice(bytes);
            self.soil(offset..end);
        }
    }

    pub fn truncate(&mut self, length: usize) {
        if length != self.cached.len() {
            self.soil(length.min(self.cached.len())..length.max(self.cached.len()));
            self.cached.resize(length, 0);
        }
    }

    fn persist(&mut self, sector: usize) {
        let start = sector * self.sector_bytes;
        let end = (start + self.sector_bytes).min(self.cached.len()).min(self.durable.len());
        if start < end {
            self.durable[start..end].copy_from_slice(&self.cached[start..end]);
        }
    }

    pub fn sync(&mut self) {
        self.durable.resize(self.cached.len(), 0);
        std::mem::take(&mut self.dirty_sectors).into_iter().for_each(|sector| self.persist(sector));
    }

    /// Any of the dirty sectors reach the disk, and the length may change too.
    pub fn write_back_some(&mut self, rng: &mut Rng) {
        let (old, new) = (self.durable.len(), self.cached.len());
        let between =
            (rng.usize(old.min(new)..=old.max(new)) / self.sector_bytes * self.sector_bytes).max(old.min(new));
        self.durable.resize([old, between, new, new][rng.usize(..4)], 0);
        let share = [0.0, 0.5, 0.95, 1.0][rng.usize(..4)];
        for sector in self.dirty_sectors.clone() {
            if rng.f64() < share {
                self.persist(sector);
            }
        }
    }

    /// Linux marks the pages as clean all the same, so a later sync may succeed without writing them.
    pub fn fail_sync(&mut self, rng: &mut Rng) {
        self.write_back_some(rng);
        if rng.bool() {
            self.dirty_sectors.clear();
        }
    }

    /// Says whether an append was left half done.
    pub fn lose_power(&mut self, rng: &mut Rng) -> bool {
        let synced = self.durable.len();
        self.write_back_some(rng);
        let is_torn = self.durable.len() > synced && self.durable.get(synced..) != self.cached.get(synced..);
        self.cached.clone_from(&self.durable);
        self.dirty_sectors.clear();
        is_torn
    }
}
