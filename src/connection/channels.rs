//! A connection's running channels: starting their machines, and stopping them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{Stream, stream};
use serde::Serialize;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::Connection;
use super::events::Event;
use crate::core::budget::{Charge, Share};
use crate::core::error::{Error, ErrorCode};
use crate::net::gate::Gate;
use crate::pipeline::batch::Packing;
use crate::pipeline::binary::as_base64;
use crate::pipeline::driver::{Command, Driver};
use crate::pipeline::machine::{Machine, Settings};
use crate::pipeline::unordered::{Attempt, Unordered};
use crate::sinks::Sink;
use crate::telemetry::metrics::TableMetrics;

#[derive(Default)]
pub struct Channels {
    running: HashMap<u32, Channel>,
    last_id: u32,
}

pub(super) struct Channel {
    pub commands: UnboundedSender<Command>,
    pub share: Share,
    /// What JavaScript may use for appends until the next hand-over. It becomes their charge, and it has the time
    /// of the first.
    pub allowance: Option<(Charge, Instant)>,
    pub last_charge_bytes: usize,
    pub metrics: TableMetrics,
}

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ChannelInfo {
    pub id: u32,
    /// A larger append could never fit.
    max_append_bytes: usize,
}

impl Connection {
    /// The channel's appends are charged to `share`.
    pub(super) fn start_channel<M: Machine, F: Future<Output = M::Reply> + Send + 'static>(
        self: &Arc<Self>,
        (gate, share, packing): (Gate, Share, Packing),
        machine: M,
        call: impl Fn(M::Request, Instant) -> F + Send + 'static,
        unasked: impl Stream<Item = M::Reply> + Unpin + Send + 'static,
    ) -> ChannelInfo {
        let ((sender, commands), metrics) = (unbounded_channel(), self.telemetry.metrics.of_table(&gate.table));
        let (channels, max_append_bytes) = (&mut self.resources.lock().channels, share.smallest_budget().limit);
        channels.last_id += 1;
        let (channel, outbox, connection) = (channels.last_id, self.outbox.clone(), self.clone());
        let running =
            Channel { commands: sender, share, allowance: None, last_charge_bytes: 0, metrics: metrics.clone() };
        channels.running.insert(channel, running);
        let notify = move |reports, progress| outbox.send_outcomes(channel, reports, progress);
        let driver = Driver { packing, gate, metrics, commands, notify };
        self.tasks.spawn(driver.drive(machine, call, unasked), move |result| {
            connection.resources.lock().channels.running.remove(&channel);
            connection.outbox.send(Event::Stopped { channel, error: result.unwrap_or_else(|panic| panic) });
        });
        ChannelInfo { id: channel, max_append_bytes }
    }

    /// Starts a channel whose rows wait in memory.
    pub(super) fn start_unordered(
        self: &Arc<Self>,
        gate: Gate,
        memory: Share,
        settings: Settings,
        sink: impl Sink,
    ) -> ChannelInfo {
        let shared = Arc::new((gate.clone(), sink));
        let send = move |Attempt { ticket, id, rows, body }, asked_at| {
            let shared = shared.clone();
            async move {
                let (gate, sink) = &*shared;
                (
                    ticket,
                    gate.guard(asked_at, gate.observe((id, rows, body.bytes.len()), sink.send(id, rows, body))).await,
                )
            }
        };
        let machine = Unordered::new(settings, fastrand::Rng::new());
        self.start_channel((gate, memory, settings.packing), machine, send, stream::empty())
    }

    pub(super) fn with_channel<T>(&self, id: u32, work: impl FnOnce(&mut Channel) -> T) -> Option<T> {
        self.resources.lock().channels.running.get_mut(&id).map(work)
    }

    pub fn grant_claim(&self, channel: u32, wanted_bytes: usize, promised: usize) -> bool {
        let now = Instant::now();
        self.with_channel(channel, |channel| channel.share.grant_claim(wanted_bytes, promised, now)).unwrap_or(true)
    }

    pub fn ask_for_priority(&self, channel: u32, wanted_bytes: usize, promised: usize) {
        self.with_channel(channel, |channel| channel.share.ask_for_priority(wanted_bytes, promised, Instant::now()));
    }

    pub fn is_crowded_out(&self, channel: u32, wanted_bytes: usize) -> bool {
        self.with_channel(channel, |channel| channel.share.is_crowded_out(wanted_bytes)).unwrap_or(false)
    }

    pub(super) fn check_fullness(&self) {
        self.telemetry.health.check_fullness(&self.memory, &self.shared_memory);
        self.telemetry.health.check_fullness(&self.disk, &[]);
    }

    /// Gives the error for an append of `bytes` that did not fit.
    pub(super) fn explain_refusal(&self, channel: u32, bytes: usize) -> Result<Error, Error> {
        let explain = |Channel { share, .. }: &mut Channel| {
            let (smallest, fullest) = (share.smallest_budget(), share.room().1);
            // This is not `ReceiverSaturated`, which callers would retry for ever.
            if bytes > smallest.limit {
                let limit = format!("{} ({})", smallest.names.1, smallest.limit);
                let message = format!("This append alone is larger than {limit}. Append less at once, or raise it.");
                return Error::new(ErrorCode::InvalidArgument, message);
            }
            let ((place, option), whose) = (fullest.names, if self.has_many_tables { " for this table" } else { "" });
            let message = format!("The {place} is full{whose} ({option} is {}).", fullest.limit);
            Error::new(ErrorCode::ReceiverSaturated, message + " Await waitForCapacity() and append again.")
        };
        self.check_fullness();
        Ok(self.with_channel(channel, explain).unwrap_or_else(Error::closed).of_rows(false))
    }

    /// Fails the channel's pending rows with this error, or leaves them on disk.
    pub(super) fn stop_channel(&self, channel: u32, code: ErrorCode, message: String) -> Result<(), Error> {
        self.command(channel, Command::Stop(Error::new(code, message)));
        Ok(())
    }

    /// Gives the next few rows of a failed batch as NDJSON. It frees them, and gives nothing, once none is left or wanted.
    pub(super) fn take_failed_rows(&self, body_id: u32, is_wanted: bool) -> Result<Option<String>, Error> {
        let Some(mut lines) = self.outbox.take_failed_rows(body_id).filter(|_| is_wanted) else { return Ok(None) };
        let text = lines.next();
        if text.is_some() {
            self.outbox.keep_failed_rows(body_id, lines);
        }
        Ok(text.map(|text| String::from_utf8_lossy(&as_base64(text)).into_owned()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;
    use crate::connection::chunks::Appended;
    use crate::core::fault::{AttemptId, Fault};
    use crate::pipeline::compress::Body;
    use crate::pipeline::render::{Encoded, Text};

    struct Panicking;

    impl Sink for Panicking {
        async fn send(&self, _: AttemptId, _: u64, _: Body) -> Result<(), Fault> {
            crate::core::runtime::compute(|| panic!("planted")).await
        }
    }

    #[test]
    fn a_panic_stops_its_channel_with_an_error_and_frees_its_budget() {
        let tuning = json!({
            "compression": "zstd", "maxInFlightRequests": 1, "maxBufferedBytes": 1000,
            "lingerMs": 0, "connectTimeoutMs": 1, "requestTimeoutMs": 1, "retryTimeoutMs": 1,
        });
        let network = json!({ "userAgent": "test", "caFiles": [] });
        let options = json!({ "name": "test", "hasManyTables": false, "tuning": tuning, "network": network });
        let (wake, woken) = std::sync::mpsc::channel();
        let connection = Connection::new(serde_json::from_value(options).unwrap(), move || wake.send(()).unwrap());
        let (gate, settings) = (connection.pool.gate("snowflake", "T"), connection.tuning.settings(1000));
        let channel = connection.start_unordered(gate, connection.memory.share(), settings, Panicking).id;
        let empty_object = Encoded { words: vec![9, 0, 0, 0, 10, 0, 0, 0], text: Text::Latin1(Vec::new()) };
        let appended = Appended { channel, slot: 0, rows: 1, text_bytes: 3, overhead_bytes: 0, listener_bytes: 0 };
        connection.push(empty_object, 1, [appended].into_iter(), false);
        connection.command(channel, Command::Flush);

        let stopped = loop {
            woken.recv_timeout(Duration::from_secs(30)).expect("the waiters must hear of it");
            let mut events = connection.outbox.take().into_iter().map(|text| text.parse::<Value>().unwrap());
            if let Some(event) = events.find(|event| event["type"] == "stopped") {
                break event;
            }
        };
        assert_eq!((&stopped["error"]["code"], connection.memory.used_bytes()), (&json!("Fatal"), 0));
    }
}
