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
    /// For how long others have been held back since the budget fell to `least_used`.
    fruitless_for: Duration,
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
        // Waits that give up and come again share one patience, or each would hold the others back anew.
        let last = self.holder.take().filter(|last| now < last.renewed_at + FORGOTTEN_AFTER && used >= last.least_used);
        let (least_used, fruitless_for) = last.map_or((used, Duration::ZERO), |last| {
            (last.least_used, last.fruitless_for + (now - last.renewed_at).min(LASTS))
        });
        let patience = LEAST_PATIENCE * if obstacle == Obstacle::Rows { 1 << self.doublings } else { 1 };
        if fruitless_for < patience {
            self.holder = Some(Holder { table, renewed_at: now, least_used, fruitless_for });
            return true;
        }
        self.rests_until = Some(now + 2 * LEAST_PATIENCE * (1 << self.doublings));
        self.doublings = (self.doublings + 1).min(MOST_DOUBLINGS);
        false
    }
}
