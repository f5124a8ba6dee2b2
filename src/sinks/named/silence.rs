//! How long a channel waits for a commit before it asks whether its rows were lost.
//!
//! Snowflake promises no bound on a commit, and a reopen can discard rows that were about to commit. So the first wait
//! is long, and each one that brings nothing is followed by a longer one.

use std::time::{Duration, Instant};

/// Snowflake's own SDK waits this long before it forces an open.
pub const FIRST_WAIT: Duration = Duration::from_secs(120);
const LONGEST_WAIT: Duration = Duration::from_secs(16 * 60);
/// The service is believed this many times when it says that it still holds the rows.
const REFUSALS_BEFORE_FORCING: u32 = 2;

pub struct Silence {
    since: Instant,
    wait: Duration,
    wait_ends: Instant,
    refusals: u32,
    reopens: u32,
}

impl Silence {
    pub fn new(now: Instant) -> Self {
        Self { since: now, wait: FIRST_WAIT, wait_ends: now + FIRST_WAIT, refusals: 0, reopens: 0 }
    }

    pub fn wait(&self) -> Duration {
        self.wait
    }

    pub fn wait_ends(&self) -> Instant {
        self.wait_ends
    }

    pub fn length(&self, now: Instant) -> Duration {
        now - self.since
    }

    /// How many reopens it has outlasted.
    pub fn reopens(&self) -> u32 {
        self.reopens
    }

    pub fn is_worth_forcing(&self) -> bool {
        self.refusals >= REFUSALS_BEFORE_FORCING
    }

    /// Rows have begun to await their commit. After a fruitless reopen it is still the same silence.
    pub fn begin(&mut self, now: Instant) {
        if self.reopens == 0 {
            self.since = now;
        }
        self.refusals = 0;
        self.wait_again(now);
    }

    /// Rows have committed. A service that has just been slow is given twice as long for the next.
    pub fn end(&mut self, now: Instant) {
        *self = Self { wait: (2 * self.length(now)).clamp(FIRST_WAIT, LONGEST_WAIT), ..Self::new(now) };
        self.wait_again(now);
    }

    pub fn wait_again(&mut self, now: Instant) {
        self.wait_ends = now + self.wait;
    }

    pub fn on_refusal(&mut self, now: Instant) {
        self.refusals += 1;
        self.wait_longer(now);
    }

    pub fn on_fruitless_reopen(&mut self, now: Instant) {
        (self.refusals, self.reopens) = (0, self.reopens + 1);
        self.wait_longer(now);
    }

    fn wait_longer(&mut self, now: Instant) {
        self.wait = (2 * self.wait).min(LONGEST_WAIT);
        self.wait_again(now);
    }
}
