//! What each table holds of a budget, and how much of that is stuck.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// Hundreds of waiters may ask in one tick, and a count visits every table.
const COUNT_LASTS: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub struct Holding {
    pub bytes: AtomicUsize,
    /// What it held when a waiter last waited for room in vain, less what it has freed since.
    stuck_bytes: AtomicUsize,
}

impl Holding {
    pub fn note_freed(&self, bytes: usize) {
        _ = self.stuck_bytes.fetch_update(Relaxed, Relaxed, |stuck| (stuck > 0).then(|| stuck.saturating_sub(bytes)));
    }
}

#[derive(Debug, Default)]
pub struct Holdings {
    all: Vec<Weak<Holding>>,
    last_count: Option<(usize, Instant)>,
}

impl Holdings {
    pub fn add(&mut self) -> Arc<Holding> {
        let holding = Arc::default();
        super::push_weak(&mut self.all, &holding);
        holding
    }

    pub fn mark_all_stuck(&mut self) {
        self.last_count = None;
        for holding in self.all.iter().filter_map(Weak::upgrade) {
            holding.stuck_bytes.store(holding.bytes.load(Relaxed), Relaxed);
        }
    }

    pub fn stuck_bytes(&mut self, now: Instant) -> usize {
        self.last_count.take_if(|(_, counted_at)| now > *counted_at + COUNT_LASTS);
        let stuck = |holding: Arc<Holding>| holding.stuck_bytes.load(Relaxed).min(holding.bytes.load(Relaxed));
        self.last_count.get_or_insert_with(|| (self.all.iter().filter_map(Weak::upgrade).map(stuck).sum(), now)).0
    }
}
