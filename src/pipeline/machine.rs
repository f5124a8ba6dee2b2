//! The contract between a channel's decisions and the driver that carries them out.

use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;

use super::batch::{Batch, Job, Packing};
use super::batcher::Fill;
use super::compress::Body;
use super::rows::Rows;
use crate::core::error::Error;
use crate::core::fault::AttemptId;
use crate::core::retry::{Pause, RetryPolicy};

/// It does no I/O and reads no clock. After each `handle`, and at each deadline, the driver polls it dry.
pub trait Machine: Send + 'static {
    type Request: Send + 'static;
    type Reply: Send + 'static;

    fn handle(&mut self, now: Instant, input: Input<Self::Reply>);
    fn poll(&mut self, now: Instant, has_socket: bool) -> Option<Action<Self::Request>>;
    /// While this holds, the driver gets a socket and keeps it. A batch is cut only then, so it grows while it waits.
    fn wants_socket(&self, now: Instant) -> bool;
    /// When polling would next give work without any input. It is later than `now` once the machine is polled dry.
    fn deadline(&self, now: Instant) -> Option<Instant>;
    fn progress(&self) -> Progress;
}

pub enum Input<Reply> {
    /// With the time of the first append. Rows may wait in JavaScript while earlier ones are on their way.
    Rows(Rows, Instant),
    /// The event loop turned, so the burst of appends is over.
    EndOfTurn,
    Flush,
    /// A job's result. Results arrive in the order in which the jobs were given.
    Packed(Vec<Batch>),
    Reply(Reply),
    /// Fail whatever is pending with this error, and finish.
    Stop(Error),
}

pub enum Action<Request> {
    Pack(Job),
    Request(Request),
    /// A request that takes the driver's socket until its reply comes.
    Send(Request),
    Retrying(Pause),
    Report(Report),
    /// Requests in flight are abandoned. Rows with no report are on disk, and the error's outcome then says so.
    Finish(Error),
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub packing: Packing,
    pub fill: Fill,
    /// Otherwise a partial batch always waits for `linger` or a flush, and `fill` is a hard limit.
    pub sends_when_idle: bool,
    /// Whether a batch may be split when it is too large for the link. A destination that knows a retry by its id would
    /// not know the parts.
    pub splits_when_slow: bool,
    pub linger: Duration,
    pub max_in_flight: usize,
    pub retry: RetryPolicy,
}

/// A channel's watermarks. Each is a row number, and speaks for every row before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The rows are synced to disk, or have failed.
    pub written: u64,
    /// Snowflake has taken the rows of a Named channel, but may not have committed them.
    pub accepted: u64,
    /// The rows have been reported.
    pub settled: u64,
    /// Whether a flush must also wait for batches on disk that `settled` does not cover.
    pub has_backlog: bool,
    /// How many flushes the machine had been given by then.
    pub flushes: u32,
    pub committed_offset: Option<String>,
    pub last_poll_error: Option<String>,
    /// Whether a Named channel is being reopened.
    pub is_recovering: bool,
}

/// What became of a run of rows.
#[derive(Clone, Debug)]
pub struct Report {
    pub range: Range<u64>,
    /// The rows were found on disk, so `range` gives only their count.
    pub is_adopted: bool,
    pub id: AttemptId,
    pub verdict: Verdict,
    pub text_bytes: usize,
    pub appended_at: SystemTime,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Durable {
        may_be_duplicated: bool,
    },
    Failed {
        error: Error,
        /// The rows, if they could be kept, for the error handler.
        body: Option<Body>,
    },
    /// The rows cannot be sent for now, and stay on disk. Another report follows.
    Deferred {
        error: Error,
    },
}

impl Report {
    /// It takes the batch, so that its budget is free before anyone hears the news.
    fn new(batch: Batch, verdict: Verdict) -> Self {
        let (text_bytes, appended_at) = (batch.body.text_len, batch.charge.since());
        Self { range: batch.range, is_adopted: false, id: batch.id, verdict, text_bytes, appended_at }
    }

    pub fn durable(batch: Batch, may_be_duplicated: bool) -> Self {
        Self::new(batch, Verdict::Durable { may_be_duplicated })
    }

    pub fn failed(batch: Batch, error: Error) -> Self {
        let verdict = Verdict::Failed { error: error.of_rows(batch.maybe_stored), body: Some(batch.body.clone()) };
        Self::new(batch, verdict)
    }
}
