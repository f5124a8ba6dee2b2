//! Everything that travels from Rust to JavaScript: a queue of events, and a bell to say that it is not empty.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::error::Error;
use crate::pipeline::machine::{Progress, Report};
use crate::telemetry::log::Record;
use crate::telemetry::metrics::Metrics;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Event {
    Answer { call: u32, value: Option<Value>, error: Option<Error> },
    Channel { channel: u32, notice: Notice },
    Log { record: Record },
    Question { id: u32, question: Value },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Notice {
    Report {
        report: Report,
    },
    Progress {
        progress: Progress,
    },
    /// These rows are synced to the spool.
    Spooled {
        range: Range<u64>,
    },
    /// The spool holds no row before this one. `None` while it holds rows of an earlier client.
    Delivered {
        before: Option<u64>,
    },
    /// Rows that no append of this client stands for will never be sent.
    Lost {
        error: Error,
    },
    /// A file of an earlier client was loaded, or has failed.
    LeftOverEnded {
        error: Option<Error>,
    },
    /// A channel's last notice.
    Stopped {
        error: Error,
    },
}

type Bell = Box<dyn Fn() + Send>;

pub struct Outbox {
    pub metrics: Arc<Metrics>,
    state: Mutex<State>,
}

struct State {
    events: Vec<Event>,
    bell: Option<Bell>,
}

impl Outbox {
    pub fn new(metrics: Arc<Metrics>, bell: impl Fn() + Send + 'static) -> Self {
        Self { metrics, state: Mutex::new(State { events: Vec::new(), bell: Some(Box::new(bell)) }) }
    }

    pub fn send(&self, event: Event) {
        let state = &mut *self.state.lock();
        let Some(ring) = &state.bell else { return };
        if state.events.is_empty() {
            ring();
        }
        state.events.push(event);
    }

    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.state.lock().events)
    }

    /// Once this returns, no thread touches the bell again, so JavaScript may go away.
    pub fn close(&self) {
        self.state.lock().bell = None;
        self.metrics.unregister();
    }
}

#[derive(Clone)]
pub struct ChannelOutbox {
    pub outbox: Arc<Outbox>,
    pub channel: u32,
}

impl ChannelOutbox {
    pub fn metrics(&self) -> &Metrics {
        &self.outbox.metrics
    }

    pub fn send(&self, notice: Notice) {
        self.outbox.send(Event::Channel { channel: self.channel, notice });
    }

    /// For a notice that may be the final word on its rows.
    pub fn record_and_send(&self, notice: Notice) {
        if let Notice::Report { report } = &notice {
            self.metrics().record(report);
        }
        self.send(notice);
    }
}

/// Calls from Rust to JavaScript. An answer is a value, or the message of what was thrown.
pub struct Questions {
    outbox: Arc<Outbox>,
    last_id: AtomicU32,
    waiting: Mutex<HashMap<u32, oneshot::Sender<Result<Value, String>>>>,
}

impl Questions {
    pub fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, last_id: AtomicU32::new(0), waiting: Mutex::default() }
    }

    pub async fn ask(&self, question: Value, patience: Duration) -> Result<Value, String> {
        let (id, (sender, answer)) = (self.last_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.waiting.lock().insert(id, sender);
        self.outbox.send(Event::Question { id, question });
        let answer = tokio::time::timeout(patience, answer).await;
        self.waiting.lock().remove(&id);
        answer.ok().and_then(Result::ok).unwrap_or_else(|| Err(format!("no answer in {} s", patience.as_secs())))
    }

    pub fn answer(&self, id: u32, answer: Result<Value, String>) {
        if let Some(sender) = self.waiting.lock().remove(&id) {
            let _ = sender.send(answer);
        }
    }
}
