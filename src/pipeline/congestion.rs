//! Pressure from a slow link. Each level halves the requests in flight and the size of a batch.

use std::time::Duration;

use crate::core::fault::{Fault, Origin};

const MAX_LEVEL: u32 = 5;
/// A request this small did not fail for its size, and smaller ones would gain nothing.
const SMALLEST_TEXT_BYTES: usize = 32 << 10;
/// A gateway that gives up on a request after this long may have been waiting for its body.
const LONG_ATTEMPT: Duration = Duration::from_secs(10);
/// A service can be slow whatever the size, so slow successes undo a level too.
const SLOW_SUCCESSES_PER_LEVEL: u32 = 8;

#[derive(Default)]
pub struct Congestion {
    level: u32,
    slow_successes: u32,
}

impl Congestion {
    /// Says whether the fault may have come from the request's size.
    pub fn failed(&mut self, fault: &Fault, took: Duration, text_bytes: usize) -> bool {
        let ran_out_of_time = fault.waited.is_some() || (took >= LONG_ATTEMPT && fault.is_outage());
        let is_sign = ran_out_of_time && fault.maybe_stored && fault.origin == Origin::Request;
        let is_sign = is_sign && text_bytes >= SMALLEST_TEXT_BYTES;
        if is_sign {
            *self = Self { level: (self.level + 1).min(MAX_LEVEL), slow_successes: 0 };
        }
        is_sign
    }

    /// One level less puts four times the bytes in flight, which must still fit in `timeout`.
    pub fn succeeded(&mut self, took: Duration, timeout: Duration) {
        self.slow_successes += 1;
        if took < timeout.min(6 * LONG_ATTEMPT) / 5 || self.slow_successes == SLOW_SUCCESSES_PER_LEVEL {
            *self = Self { level: self.level.saturating_sub(1), slow_successes: 0 };
        }
    }

    pub fn window(&self, usual: usize) -> usize {
        (usual >> self.level).max(1)
    }

    pub fn fill_bytes(&self, usual: usize) -> usize {
        (usual >> self.level).max(usual.min(SMALLEST_TEXT_BYTES))
    }

    /// Whether a batch that was cut earlier is far larger than one would be now.
    pub fn is_too_large(&self, text_bytes: usize, usual_fill: usize) -> bool {
        self.level > 0 && text_bytes > self.fill_bytes(usual_fill) * 3 / 2
    }
}
