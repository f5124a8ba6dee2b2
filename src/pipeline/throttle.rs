//! Pressure from 429s. Each level halves the requests in flight and doubles the linger.

use std::time::{Duration, Instant};

const MAX_LEVEL: u32 = 4;
/// Batches grow by at most 2^2, which keeps them under the uncompressed limit.
const MAX_GROWTH_LEVEL: u32 = 2;
const CALM_PER_LEVEL: Duration = Duration::from_secs(1);
const SUCCESSES_PER_LEVEL: u32 = 4;

#[derive(Default)]
pub struct Throttle {
    level: u32,
    changed_at: Option<Instant>,
    successes: u32,
    paused_until: Option<Instant>,
}

impl Throttle {
    /// `Retry-After` speaks for the whole channel, not only for the request that got it.
    pub fn slow_down(&mut self, now: Instant, retry_after: Option<Duration>) {
        self.set_level(now, (self.level + 1).min(MAX_LEVEL));
        self.paused_until = self.paused_until.max(retry_after.map(|pause| now + pause));
    }

    pub fn succeeded(&mut self, now: Instant) {
        let Some(changed_at) = self.changed_at.filter(|_| self.level > 0) else { return };
        self.successes += 1;
        let calm_levels = (now - changed_at).div_duration_f32(CALM_PER_LEVEL) as u32;
        let levels = calm_levels.max(self.successes / SUCCESSES_PER_LEVEL);
        if levels > 0 {
            self.set_level(now, self.level.saturating_sub(levels));
        }
    }

    fn set_level(&mut self, now: Instant, level: u32) {
        *self = Self { level, changed_at: Some(now), successes: 0, ..*self };
    }

    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.paused_until.filter(|until| *until > now)
    }

    pub fn window(&self, max_in_flight: usize) -> usize {
        (max_in_flight >> self.level).max(1)
    }

    pub fn linger(&self, base: Duration) -> Duration {
        base * (1 << self.level)
    }

    pub fn fill_bytes(&self, base: usize) -> usize {
        base << self.level.min(MAX_GROWTH_LEVEL)
    }
}
