//! Everything that travels from Rust to JavaScript: a queue of events, and a bell to say that it is not empty.

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use crate::error::Error;
use crate::pipeline::machine::{Progress, Report};
use crate::telemetry::log::Record;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Event {
    Answer {
        call: u32,
        value: Option<Value>,
        error: Option<Error>,
    },
    Report {
        channel: u32,
        report: Report,
    },
    Progress {
        channel: u32,
        progress: Progress,
    },
    /// A channel's last event. Rows that no report covered have an unknown outcome.
    Stopped {
        channel: u32,
        error: Error,
    },
    Log {
        record: Record,
    },
}

type Bell = Box<dyn Fn() + Send>;

pub struct Outbox(Mutex<State>);

struct State {
    events: Vec<Event>,
    bell: Option<Bell>,
}

impl Outbox {
    pub fn new(bell: impl Fn() + Send + 'static) -> Self {
        Self(Mutex::new(State { events: Vec::new(), bell: Some(Box::new(bell)) }))
    }

    pub fn send(&self, event: Event) {
        let state = &mut *self.0.lock();
        let Some(ring) = &state.bell else { return };
        if state.events.is_empty() {
            ring();
        }
        state.events.push(event);
    }

    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.0.lock().events)
    }

    /// Once this returns, no thread touches the bell again, so JavaScript may go away.
    pub fn close(&self) {
        self.0.lock().bell = None;
    }
}
