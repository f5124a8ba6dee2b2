//! Routes `tracing` events to the connection whose task emitted them.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Once};

use serde::Serialize;
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Metadata, Subscriber};

pub type LogSink = Arc<dyn Fn(Record) + Send + Sync>;

tokio::task_local! {
    pub(super) static SINK: LogSink;
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "LogData"))]
pub struct Record {
    #[cfg_attr(test, ts(type = "'error' | 'warn' | 'info' | 'debug'"))]
    level: String,
    message: String,
    #[cfg_attr(test, ts(type = "Record<string, string | number>"))]
    fields: BTreeMap<String, Value>,
}

pub(super) fn install() {
    static INSTALL: Once = Once::new();
    // The addon has its own copy of `tracing`, so there is no other subscriber to displace.
    INSTALL.call_once(|| drop(tracing::subscriber::set_global_default(Forwarder)));
}

struct Forwarder;

impl Subscriber for Forwarder {
    /// Dependencies may log URLs and headers, so only this crate's events pass.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("snowfeed")
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut record = Record { level: event.metadata().level().as_str().to_lowercase(), ..Record::default() };
        event.record(&mut record);
        let _ = SINK.try_with(|sink| sink(record));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &tracing::span::Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

impl Visit for Record {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.insert(field.name().into(), value.into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.fields.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            _ => self.record_str(field, &format!("{value:?}")),
        }
    }
}
