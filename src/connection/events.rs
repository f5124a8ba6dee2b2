//! Everything that travels from Rust to JavaScript.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;

use crate::core::error::Error;
use crate::core::log::Record;
use crate::pipeline::compress::Lines;
use crate::pipeline::machine::{Progress, Report, Verdict};
use crate::sinks::files::UploadCall;
use crate::snowflake::address::Target;
use crate::telemetry::FinishedRequest;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "NativeEvent"))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Event {
    Answer {
        call: u32,
        answer: Answer,
    },
    Report {
        channel: u32,
        report: RowsReport,
    },
    Progress {
        channel: u32,
        progress: Progress,
    },
    /// It is a channel's last event. Its error stands for every row that has had no report.
    Stopped {
        channel: u32,
        error: Error,
    },
    /// The channel has been given an earlier owner's rows. With `target`, it may have been started for them.
    Adopted {
        channel: u32,
        target: Option<Target>,
    },
    /// Rows were destroyed on disk, and nothing says which table they were for.
    Lost {
        rows: u64,
        error: Error,
    },
    Upload {
        id: u32,
        call: UploadCall,
    },
    Request {
        request: FinishedRequest,
    },
    Log {
        record: Record,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Value(Value),
    Error(Error),
}

impl From<Result<Value, Error>> for Answer {
    fn from(result: Result<Value, Error>) -> Self {
        result.map_or_else(Self::Error, Self::Value)
    }
}

/// What became of the rows from `start` up to `end`. With the outcome `spooled`, another report on them follows.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RowsReport {
    start: u64,
    end: u64,
    /// The rows are an earlier owner's, so the range gives only their count.
    is_adopted: bool,
    request_id: Uuid,
    retry_count: u32,
    error: Option<Error>,
    /// `TakeFailedRows` must be asked for this until it gives nothing, whether or not the rows are wanted.
    body_id: Option<u32>,
}

/// The events that JavaScript has not yet taken.
pub struct Outbox(Mutex<State>);

struct State {
    events: Vec<Event>,
    wake: Option<Box<dyn Fn() + Send>>,
    failed_rows: HashMap<u32, Lines>,
    last_body_id: u32,
}

impl State {
    fn push(&mut self, event: Event) {
        let Some(wake) = &self.wake else { return };
        if self.events.is_empty() {
            wake();
        }
        self.events.push(event);
    }

    fn for_javascript(&mut self, Report { range, is_adopted, id, verdict, .. }: Report) -> RowsReport {
        let (error, body) = match verdict {
            Verdict::Durable { .. } => (None, None),
            Verdict::Failed { error, body } => (Some(error), body),
            Verdict::Deferred { error } => (Some(error), None),
        };
        let body_id = body.map(|body| {
            self.last_body_id = self.last_body_id.wrapping_add(1);
            self.failed_rows.insert(self.last_body_id, body.into_lines());
            self.last_body_id
        });
        let (request_id, retry_count) = (id.request_id, id.retry_count);
        RowsReport { start: range.start, end: range.end, is_adopted, request_id, retry_count, error, body_id }
    }
}

impl Outbox {
    pub fn new(wake: impl Fn() + Send + 'static) -> Self {
        Self(Mutex::new(State {
            events: Vec::new(),
            wake: Some(Box::new(wake)),
            failed_rows: HashMap::new(),
            last_body_id: 0,
        }))
    }

    pub fn send(&self, event: Event) {
        self.0.lock().push(event);
    }

    /// JavaScript takes these together, so no listener runs between a report and the watermarks that follow from it.
    pub fn send_outcomes(&self, channel: u32, reports: Vec<Report>, progress: Option<Progress>) {
        let state = &mut *self.0.lock();
        for report in reports {
            let report = state.for_javascript(report);
            state.push(Event::Report { channel, report });
        }
        progress.into_iter().for_each(|progress| state.push(Event::Progress { channel, progress }));
    }

    /// Gives one JSON text for each event.
    pub fn take(&self) -> Vec<String> {
        let events = std::mem::take(&mut self.0.lock().events);
        events.iter().map(|event| serde_json::to_string(event).expect("events have only string keys")).collect()
    }

    pub fn take_failed_rows(&self, id: u32) -> Option<Lines> {
        self.0.lock().failed_rows.remove(&id)
    }

    pub fn keep_failed_rows(&self, id: u32, rest: Lines) {
        self.0.lock().failed_rows.insert(id, rest);
    }

    /// Once this returns, no thread calls `wake` again, so JavaScript may go away.
    pub fn close(&self) {
        self.0.lock().wake = None;
    }
}
