//! Snowflake can reject a row after acknowledging it. A status is the only place where a client sees that.

use std::collections::HashMap;
use std::time::SystemTime;

use super::status::ChannelStatus;
use crate::core::error::{Error, ErrorCode};
use crate::net::gate::Gate;
use crate::spool::disk::unix_millis;
use crate::telemetry::health::Topic;

pub struct RejectionWatch {
    /// By channel.
    counts: HashMap<String, u64>,
    started_ms: u64,
}

impl Default for RejectionWatch {
    fn default() -> Self {
        Self { counts: HashMap::new(), started_ms: unix_millis(SystemTime::now()) }
    }
}

impl RejectionWatch {
    /// The count outlives reopens, and what earlier writers caused is not this client's news.
    pub fn start_from(&mut self, channel: &str, status: &ChannelStatus, gate: &Gate) {
        self.counts.entry(channel.to_uppercase()).or_insert(status.rows_error_count.unwrap_or(0.0) as u64);
        self.observe(channel, status, gate);
    }

    pub fn observe(&mut self, channel: &str, status: &ChannelStatus, gate: &Gate) {
        let Some(count) = status.rows_error_count.map(|count| count as u64) else { return };
        let known = self.counts.insert(channel.to_uppercase(), count);
        let before = known.unwrap_or(0);
        if count > before {
            let (rows, table, last) = (count - before, &gate.table, status.last_error_message.as_deref());
            let message =
                format!("Snowflake rejected {rows} rows after accepting them. Read the error table of {table}.");
            let masked = mask_values(last.unwrap_or_default());
            tracing::warn!(channel, rowsErrorCount = count, serverMessage = last, "{message} Its last error: {masked}");
            // A first status also counts what was rejected before this connection began, which is no problem of its own.
            if known.is_none() && status.last_error_timestamp.as_u64().is_some_and(|ms| ms < self.started_ms) {
                return;
            }
            // A readiness probe may publish `health()`, so it gets none of the service's text.
            let error = Error::new(ErrorCode::SfApiUserError, message);
            gate.telemetry().health.set(Topic::Rejections, Some(&gate.table), Some(&error));
        }
    }
}

/// Snowflake documents this message as redacted. Its other errors quote the value that they could not cast, so
/// quoted text and JSON are left out all the same.
fn mask_values(message: &str) -> String {
    let Some(first) = message.find(['"', '\'', '{', '[']) else { return message.to_owned() };
    let last = message.rfind(['"', '\'', '}', ']']).filter(|last| *last > first);
    format!("{}…{}", &message[..first], last.map_or("", |last| &message[last + 1..]))
}
