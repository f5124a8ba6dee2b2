//! The contract between a channel's decisions and the driver that carries them out.

use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;
use uuid::Uuid;

use super::batch::{Batch, Job, Packing};
use super::batcher::Fill;
use super::compress::Body;
use super::retry::RetryLimits;
use super::rows::Rows;
use crate::error::Error;

/// Does no I/O and reads no clock. After each `handle`, and at each deadline, the driver polls it dry.
pub trait Machine: Send + 'static {
    type Request: Send + 'static;
    type Reply: Send + 'static;

    fn handle(&mut self, now: Instant, input: Input<Self::Reply>);
    fn poll(&mut self, now: Instant) -> Option<Action<Self::Request>>;
    /// When polling would next give work without any input. Always later than `now` once polled dry.
    fn deadline(&self, now: Instant) -> Option<Instant>;
}

pub enum Input<Reply> {
    Rows(Rows),
    /// Rows that went out once as one batch, and must go again as exactly that batch.
    Resend(Rows, Uuid),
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
    Report(Report),
    Progress(Progress),
    /// Every row has been reported. Requests still in flight are abandoned.
    Finish(Error),
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub packing: Packing,
    pub fill: Fill,
    /// Otherwise a partial batch always waits for `linger` or a flush, and `fill` is a hard limit.
    pub sends_when_idle: bool,
    pub linger: Duration,
    pub max_in_flight: usize,
    pub retry: RetryLimits,
}

/// Where an ordered channel stands. Accepted is not yet durable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub accepted_before: u64,
    pub committed_offset: Option<String>,
    pub last_poll_error: Option<String>,
}

/// What became of a run of rows.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    #[serde(flatten)]
    pub range: Range<u64>,
    pub request_id: Uuid,
    pub retry_count: u32,
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(skip)]
    pub text_bytes: usize,
    #[serde(skip)]
    pub appended_at: SystemTime,
    #[serde(skip)]
    pub may_be_duplicated: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "verdict", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Verdict {
    Durable,
    Failed {
        error: Error,
        maybe_stored: bool,
        /// Turned into `rows` only if a handler wants them.
        #[serde(skip)]
        body: Body,
        rows: Option<String>,
    },
}

impl Report {
    fn new(batch: &Batch, verdict: Verdict) -> Self {
        Self {
            range: batch.range.clone(),
            request_id: batch.id.request_id,
            retry_count: batch.id.retry_count,
            verdict,
            text_bytes: batch.body.text_len,
            appended_at: batch.charge.since(),
            may_be_duplicated: false,
        }
    }

    /// Takes the batch, so that its budget is free before anyone hears the news.
    pub fn durable(batch: Batch) -> Self {
        Self::new(&batch, Verdict::Durable)
    }

    pub fn failed(batch: Batch, error: Error) -> Self {
        let (maybe_stored, body) = (batch.maybe_stored, batch.body.clone());
        Self::new(&batch, Verdict::Failed { error, maybe_stored, body, rows: None })
    }

    pub fn attach_failed_rows(&mut self) {
        if let Verdict::Failed { body, rows, .. } = &mut self.verdict {
            *rows = Some(String::from_utf8_lossy(&body.text()).into_owned());
        }
    }
}
