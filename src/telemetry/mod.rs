//! What a connection tells its operators: metrics, health, warnings, and an event for each request.

pub mod health;
pub mod metrics;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use self::health::{Health, LONG_OUTAGE};
use self::metrics::Metrics;
use crate::core::fault::Origin;
use crate::core::retry::Pause;

const REMINDER: Duration = Duration::from_secs(30);
/// A blip is routine, and is not worth a warning.
const FAILURES_BEFORE_WARNING: u32 = 4;

/// What the diagnostics channel publishes.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FinishedRequest {
    #[cfg_attr(test, ts(type = "'snowflake' | 'clickhouse' | 'files'"))]
    pub destination: &'static str,
    pub table: String,
    pub rows: u64,
    pub bytes: usize,
    pub status: Option<u16>,
    pub attempt: u32,
    pub duration: f64,
}

pub struct Telemetry {
    pub metrics: Arc<Metrics>,
    pub health: Health,
    /// Whether the diagnostics channel has a subscriber.
    pub is_traced: AtomicBool,
    publish: Box<dyn Fn(FinishedRequest) + Send + Sync>,
    /// When each message was last logged. All tables share this, so one outage makes one record.
    warned_at: Mutex<HashMap<String, Instant>>,
}

impl Telemetry {
    pub fn new(metrics: Arc<Metrics>, publish: impl Fn(FinishedRequest) + Send + Sync + 'static) -> Self {
        let (health, is_traced, warned_at) = Default::default();
        Self { metrics, health, is_traced, publish: Box::new(publish), warned_at }
    }

    pub fn trace(&self, request: impl FnOnce() -> FinishedRequest) {
        if self.is_traced.load(Relaxed) {
            (self.publish)(request());
        }
    }

    pub fn announce(&self, Pause { duration, failures, fault, stall }: &Pause) {
        let (error, pause_ms, is_real) = (&fault.error, duration.as_millis() as u64, fault.origin != Origin::Breaker);
        self.metrics.retries.with_label_values(&[fault.cause]).inc_by(is_real.into());
        let is_long_pause = fault.retry_after.is_some_and(|pause| pause >= LONG_OUTAGE);
        if stall.is_some() && self.should_log(format!("Paused: {error}")) {
            tracing::error!(
                serverMessage = error.server_message.as_deref(),
                "Sending is paused until this is fixed. The rows stay on disk. {error}"
            );
        } else if stall.is_none() && is_long_pause && self.should_log(format!("Waiting: {error}")) {
            tracing::warn!(failures, pauseMs = pause_ms, "Waiting as long as the answer's Retry-After asks. {error}");
        } else if stall.is_none()
            && !is_long_pause
            && *failures >= FAILURES_BEFORE_WARNING
            && self.should_log(error.message.clone())
        {
            tracing::warn!(failures, pauseMs = pause_ms, "Still retrying. {error}");
        } else if is_real {
            tracing::info!(failures, pauseMs = pause_ms, "Retrying. {error}");
        }
    }

    /// Whether `message` has not been logged lately. If so, it counts as logged now.
    pub fn should_log(&self, message: String) -> bool {
        let mut warned_at = self.warned_at.lock();
        warned_at.retain(|_, at| at.elapsed() < REMINDER);
        !warned_at.contains_key(&message) && warned_at.insert(message, Instant::now()).is_none()
    }
}
