//! What a failed attempt means, and when to try again. Every destination and every call shares this policy.

use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use parking_lot::Mutex;

use super::batch::AttemptId;
use crate::error::{Error, ErrorCode};
use crate::telemetry;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    /// Send the same bytes again.
    Retry,
    /// The same, and send fewer, larger requests for a while.
    SlowDown,
    /// The token was refused. The next attempt has a fresh one.
    Reauthenticate,
    /// The service is moving. The next attempt asks where to.
    Failover,
    /// A Named channel is in a state that opening it again fixes.
    Reopen,
    /// Nothing was taken, and smaller parts may be.
    Split,
    /// The destination will not take these rows.
    Refused,
    /// The destination takes no rows until someone fixes credentials, grants or names.
    Blocked,
}

/// A failed attempt, as its destination classified it.
#[derive(Clone, Debug)]
pub struct Fault {
    pub reaction: Reaction,
    pub error: Error,
    pub status: Option<u16>,
    pub maybe_stored: bool,
    pub retry_after: Option<Duration>,
}

impl Fault {
    pub fn new(reaction: Reaction, error: Error) -> Self {
        Self { reaction, error, status: None, maybe_stored: false, retry_after: None }
    }

    /// The label of its retry in the metrics.
    fn cause(&self) -> &'static str {
        match (self.reaction, self.error.code) {
            (Reaction::SlowDown, _) => "throttled",
            (Reaction::Failover, _) => "failover",
            (Reaction::Reopen, _) | (_, ErrorCode::InvalidChannelError) => "reopen",
            (_, ErrorCode::SfApiAuthError | ErrorCode::AuthTokenError) => "auth",
            (_, ErrorCode::HttpRetriesExhaustedError) if self.status.is_none() => "network",
            (_, ErrorCode::HttpRetriesExhaustedError | ErrorCode::SfApiUnexpectedBehaviorError) => "server",
            (_, ErrorCode::ClickHouseError | ErrorCode::FileLoadError) => "server",
            _ => "blocked",
        }
    }

    pub fn of_request(mut self, id: AttemptId) -> Self {
        self.error.request_id = Some(id.request_id);
        self
    }

    pub fn reopening(self) -> Self {
        Self { reaction: Reaction::Reopen, ..self }
    }

    pub fn blocked(error: Error) -> Self {
        Self::new(Reaction::Blocked, error)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RetryLimits {
    pub attempt: Duration,
    pub total: Duration,
}

/// One operation's failures so far.
#[derive(Clone, Debug, Default)]
pub struct Retry {
    failures: u32,
    /// Summed from attempts and pauses, not read off a clock, so that a frozen process does not use it up.
    spent: Duration,
    token_was_refused: bool,
}

impl Retry {
    pub fn having_spent(spent: Duration) -> Self {
        Self { spent, ..Self::default() }
    }

    pub fn spent(&self) -> Duration {
        self.spent
    }

    /// The pause before the next attempt, or the error that ends the operation.
    pub fn after(
        &mut self,
        fault: &Fault,
        took: Duration,
        limits: RetryLimits,
        rng: &mut fastrand::Rng,
    ) -> Result<Duration, Error> {
        let token_refused = fault.reaction == Reaction::Reauthenticate;
        let refused_before = std::mem::replace(&mut self.token_was_refused, token_refused);
        match fault.reaction {
            Reaction::Reauthenticate if !refused_before => {
                self.announce(fault, Duration::ZERO);
                return Ok(Duration::ZERO);
            }
            Reaction::Retry | Reaction::SlowDown | Reaction::Failover | Reaction::Reopen => {}
            _ => return Err(fault.error.clone()),
        }

        self.spent += took.min(limits.attempt);
        let left = limits.total.saturating_sub(self.spent);
        let asked = fault.retry_after.unwrap_or_default();
        if left.is_zero() || asked > left {
            return Err(exhausted(fault.error.clone(), self.spent));
        }
        let pause = self.backoff(rng).min(left).max(asked);
        self.spent += pause;
        self.announce(fault, pause);
        Ok(pause)
    }

    fn backoff(&mut self, rng: &mut fastrand::Rng) -> Duration {
        let ceiling = (FIRST_BACKOFF * 2u32.pow(self.failures.min(16))).min(MAX_BACKOFF);
        self.failures += 1;
        ceiling.mul_f64(0.5 + rng.f64() / 2.0)
    }

    /// A blip is routine. A lasting fault is a warning, repeated ever more rarely.
    fn announce(&self, fault: &Fault, pause: Duration) {
        telemetry::with_outbox(|outbox| outbox.metrics.retries.with_label_values(&[fault.cause()]).inc());
        let (failures, pause_ms) = (self.failures, pause.as_millis() as u64);
        if failures >= 4 && failures.is_power_of_two() {
            tracing::warn!(failures, pauseMs = pause_ms, "Still retrying. {}", fault.error);
        } else {
            tracing::info!(failures, pauseMs = pause_ms, "Retrying. {}", fault.error);
        }
    }
}

fn exhausted(last: Error, spent: Duration) -> Error {
    let message = format!("Gave up after {:.1} s of retries. {last}", spent.as_secs_f64());
    last.recast(ErrorCode::HttpRetriesExhaustedError, message)
}

/// Drives `Retry` for a call that carries no rows.
pub async fn with_retries<T, F>(limits: RetryLimits, mut attempt: impl FnMut(AttemptId) -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Fault>>,
{
    let (mut retry, mut id, mut rng) = (Retry::default(), AttemptId::first(), fastrand::Rng::new());
    loop {
        let started = Instant::now();
        match attempt(id).await {
            Ok(value) => return Ok(value),
            Err(fault) => tokio::time::sleep(retry.after(&fault, started.elapsed(), limits, &mut rng)?).await,
        }
        id.retry_count += 1;
    }
}

/// Like `with_retries`, but `limits.total` also cuts an attempt short.
pub async fn with_deadline<T, F>(limits: RetryLimits, attempt: impl Fn(AttemptId) -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Fault>>,
{
    let last =
        Mutex::new(Error::new(ErrorCode::HttpRetriesExhaustedError, "No answer came. Check the URL and the network."));
    let noting = |id| attempt(id).inspect_err(|fault| *last.lock() = fault.error.clone());
    let result = tokio::time::timeout(limits.total, with_retries(limits, noting)).await;
    result.unwrap_or_else(|_| Err(exhausted(last.lock().clone(), limits.total)))
}
