//! When to ask the account for its ingest host again, because the known one does not answer. It reads no clock.

use std::time::{Duration, Instant};

/// Sockets often die together, and the retry on a new one succeeds. Only faults that span this long are a run.
const SHORTEST_RUN: Duration = Duration::from_secs(1);
/// The gap between lookups doubles from the first to the longest, so that an outage adds few requests.
const FIRST_GAP: Duration = Duration::from_secs(4);
const LONGEST_GAP: Duration = Duration::from_secs(60);
const GAP_MEMORY: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct HostLookups {
    answered_at: Option<Instant>,
    failing_since: Option<Instant>,
    /// The last lookup, and the gap after it. An answer does not reset this, or a flapping link would defeat the backoff.
    last: Option<(Instant, Duration)>,
}

impl HostLookups {
    pub fn on_answer(&mut self, now: Instant) {
        (self.answered_at, self.failing_since) = (Some(now), None);
    }

    /// Says whether to look the host up now. A request that hung has been failing since it began, or since the host
    /// last answered another.
    pub fn on_fault(&mut self, began: Instant, now: Instant) -> bool {
        let silent_since = self.answered_at.map_or(began, |at| at.max(began));
        if now - *self.failing_since.get_or_insert(silent_since) < SHORTEST_RUN {
            return false;
        }
        let gap = match self.last {
            Some((at, gap)) if now - at < gap => return false,
            Some((at, gap)) if now - at < GAP_MEMORY => (gap * 2).min(LONGEST_GAP),
            _ => FIRST_GAP,
        };
        self.last = Some((now, gap));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which the host is looked up, when a hundred requests fail in each second that `fails` accepts.
    fn lookups(seconds: u64, fails: impl Fn(u64) -> bool) -> Vec<u64> {
        let (mut lookups, start, mut times) = (HostLookups::default(), Instant::now(), Vec::new());
        for second in 0..seconds {
            let now = start + Duration::from_secs(second);
            if fails(second) {
                times.extend((0..100).filter(|_| lookups.on_fault(now, now)).map(|_| second));
            } else {
                lookups.on_answer(now);
            }
        }
        times
    }

    #[test]
    fn an_outage_ends_in_one_lookup_a_minute() {
        assert_eq!(lookups(200, |_| true), [1, 5, 13, 29, 61, 121, 181]);
    }

    #[test]
    fn faults_that_come_together_cause_none() {
        assert!(lookups(200, |second| second % 2 == 0).is_empty());
    }

    #[test]
    fn the_backoff_outlasts_an_answer_but_not_a_long_calm() {
        assert!(lookups(200, |second| second % 3 != 0).len() <= 7);
        assert_eq!(lookups(1010, |second| !(20..1000).contains(&second)), [1, 5, 13, 1001, 1005]);
    }
}
