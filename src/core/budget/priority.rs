//! Lets one waiter gather the room that a budget frees, which a stream of smaller ones would otherwise take for ever.
//!
//! Everyone else waits meanwhile. So priority ends when no room is being freed, and then nobody has it for a while.

use std::time::{Duration, Instant};

/// A waiter renews its priority while it needs it, so one that has left or whose thread is busy holds nobody up.
const LASTS: Duration = Duration::from_millis(60);
/// How long room may take to be freed, at first. Every promise runs out within this time.
const LEAST_PATIENCE: Duration = Duration::from_millis(350);
/// Rows on a slow link or a Named channel leave at long intervals, so each fruitless try doubles the patience.
const MOST_DOUBLINGS: u32 = 3;
/// A try this long after the last one is about other rows.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Priority {
    holder: Option<Holder>,
    doublings: u32,
    rests_until: Option<Instant>,
}

#[derive(Debug)]
struct Holder {
    table: usize,
    renewed_at: Instant,
    least_used: usize,
    freed_at: Instant,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    Promises,
    Rows,
}

impl Priority {
    pub fn holds_back(&self, table: usize, now: Instant) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.table != table && now < holder.renewed_at + LASTS)
    }

    pub fn is_resting(&self, now: Instant) -> bool {
        self.rests_until.is_some_and(|until| now < until)
    }

    pub fn note_served(&mut self, table: usize) {
        if self.holder.take_if(|holder| holder.table == table).is_some() {
            self.doublings = 0;
        }
    }

    /// Gives a table priority or renews it. If no room has been freed for too long, it ends it and returns false.
    pub fn renew(&mut self, table: usize, obstacle: Obstacle, used: usize, now: Instant) -> bool {
        if self.rests_until.take_if(|until| now > *until + FORGOTTEN_AFTER).is_some() {
            self.doublings = 0;
        }
        // Waiters that give up and follow each other share one patience, or the others would never get a turn.
        let last = self.holder.take().filter(|last| now < last.renewed_at + LEAST_PATIENCE && used >= last.least_used);
        let (least_used, freed_at) = last.map_or((used, now), |last| (last.least_used, last.freed_at));
        let patience = LEAST_PATIENCE * if obstacle == Obstacle::Rows { 1 << self.doublings } else { 1 };
        if now < freed_at + patience {
            self.holder = Some(Holder { table, renewed_at: now, least_used, freed_at });
            return true;
        }
        self.rests_until = Some(now + 2 * LEAST_PATIENCE * (1 << self.doublings));
        self.doublings = (self.doublings + 1).min(MOST_DOUBLINGS);
        false
    }
}
