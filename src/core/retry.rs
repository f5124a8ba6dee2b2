//! When to try again. Every destination and every call shares this policy, which reads no clock and logs nothing.

use std::time::Duration;

use super::error::{Error, ErrorCode};
use super::fault::{Fault, Origin, Reaction};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// Asking the breaker costs no request, and asking often lets every table resume soon after an outage.
const MAX_BREAKER_BACKOFF: Duration = Duration::from_secs(1);
/// Snowflake refuses a valid token now and then, so refusals are final only after this long.
const PATIENCE_WITH_REFUSALS: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    pub attempt: Duration,
    pub total: Duration,
    /// Rows on disk are given up only for their own content. Any other end of the retries is a stall instead.
    pub keeps_trying: bool,
}

/// One operation's failures so far.
#[derive(Clone, Debug, Default)]
pub struct Retry {
    failures: u32,
    /// This is summed from attempts and pauses, not read off a clock, so that a frozen process does not use it up.
    spent: Duration,
    /// What had been spent when the present run of refused tokens began.
    refused_since: Option<Duration>,
}

/// The decision to try again.
#[derive(Clone, Debug)]
pub struct Pause {
    pub duration: Duration,
    pub failures: u32,
    pub fault: Fault,
    /// The error that would have ended the operation, had its policy not been to keep trying.
    pub stall: Option<Error>,
}

impl Retry {
    pub fn spent(&self) -> Duration {
        self.spent
    }

    /// The time that this adds went by in an outage, so it is no part of a run of refused tokens.
    pub fn spend_at_least(&mut self, spent: Duration) {
        let added = spent.saturating_sub(self.spent);
        self.spent += added;
        self.refused_since = self.refused_since.map(|since| since + added);
    }

    /// The pause before the next attempt, or the error that ends the operation.
    pub fn after(
        &mut self,
        fault: &Fault,
        took: Duration,
        policy: RetryPolicy,
        rng: &mut fastrand::Rng,
    ) -> Result<Pause, Error> {
        let pause = |duration, failures, stall| Ok(Pause { duration, failures, fault: fault.clone(), stall });
        self.spent += took.min(fault.waited.unwrap_or(policy.attempt));
        let left = policy.total.saturating_sub(self.spent);
        let asked = fault.retry_after.unwrap_or_default();
        let refused_since = self.refused_since.take();
        let ending = match fault.reaction {
            Reaction::Refused => return Err(fault.error.clone()),
            // Whatever can be split has been by now.
            Reaction::Split => return Err(fault.error.clone().blaming_row()),
            Reaction::Blocked => Some(fault.error.clone()),
            Reaction::Reauthenticate => {
                self.refused_since = refused_since.or(Some(self.spent));
                let Some(since) = refused_since else { return pause(Duration::ZERO, self.failures, None) };
                (left.is_zero() || self.spent - since >= PATIENCE_WITH_REFUSALS).then(|| fault.error.clone())
            }
            _ => (left.is_zero() || asked > left).then(|| exhausted(fault.error.clone(), self.spent)),
        };
        let longest = match ending {
            Some(error) if !policy.keeps_trying => return Err(error),
            Some(_) => MAX_BACKOFF,
            None if fault.origin == Origin::Breaker => left.min(MAX_BREAKER_BACKOFF),
            None => left,
        };
        let duration = backoff(self.failures, rng).min(longest).max(asked);
        self.failures += 1;
        self.spent += duration;
        pause(duration, self.failures, ending)
    }
}

pub fn backoff(earlier_failures: u32, rng: &mut fastrand::Rng) -> Duration {
    (FIRST_BACKOFF * 2u32.pow(earlier_failures.min(16))).min(MAX_BACKOFF).mul_f64(0.5 + rng.f64() / 2.0)
}

pub fn exhausted(last: Error, spent: Duration) -> Error {
    let message = format!("Gave up after {:.1} s of retries. {last}", spent.as_secs_f64());
    last.recast(ErrorCode::HttpRetriesExhaustedError, message)
}
