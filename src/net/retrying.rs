//! Runs the retry policy for a call that carries no rows.

use std::time::Instant;

use futures_util::TryFutureExt;
use parking_lot::Mutex;

use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{AttemptId, Fault};
use crate::core::retry::{Retry, RetryPolicy, exhausted};
use crate::telemetry::Telemetry;

pub async fn with_retries<T, F: Future<Output = Result<T, Fault>>>(
    policy: RetryPolicy,
    telemetry: &Telemetry,
    attempt: impl Fn(AttemptId) -> F,
) -> Result<T, Error> {
    let (mut retry, mut id, mut rng) = (Retry::default(), AttemptId::first(), fastrand::Rng::new());
    loop {
        let started = Instant::now();
        let fault = match attempt(id).await {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        let pause = retry.after(&fault, started.elapsed(), policy, &mut rng)?;
        telemetry.announce(&pause);
        tokio::time::sleep(pause.duration).await;
        id.count(&fault);
    }
}

/// Like `with_retries`, but `policy.total` also cuts an attempt short.
pub async fn with_deadline<T, F: Future<Output = Result<T, Fault>>>(
    policy: RetryPolicy,
    telemetry: &Telemetry,
    attempt: impl Fn(AttemptId) -> F,
) -> Result<T, Error> {
    let last =
        Mutex::new(Error::new(ErrorCode::HttpRetriesExhaustedError, "No answer came. Check the URL and the network."));
    let noting = |id| attempt(id).inspect_err(|fault| *last.lock() = fault.error.clone());
    let result = tokio::time::timeout(policy.total, with_retries(policy, telemetry, noting)).await;
    result.unwrap_or_else(|_| Err(exhausted(last.lock().clone(), policy.total)))
}
