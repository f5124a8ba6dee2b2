//! A channel's status as the service reports it.

use serde::Serialize;
use serde_json::Value;

use crate::spool::disk::unix_millis;

pub const ELASTIC: &str = "ELASTIC";

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "StatusData"))]
#[serde(rename_all = "camelCase")]
pub struct ChannelStatus {
    pub database_name: Option<String>,
    pub schema_name: Option<String>,
    pub pipe_name: Option<String>,
    pub channel_name: Option<String>,
    pub status_code: Option<String>,
    pub latest_committed_offset_token: Option<String>,
    pub rows_inserted_count: Option<f64>,
    pub rows_parsed_count: Option<f64>,
    pub rows_error_count: Option<f64>,
    pub last_error_offset_token_upper_bound: Option<String>,
    pub last_error_message: Option<String>,
    pub server_avg_processing_latency_ms: Option<f64>,
    /// Times come in several forms, which the facade turns into dates.
    pub created_on: Value,
    pub last_error_timestamp: Value,
}

impl ChannelStatus {
    /// Any field may be absent or null, and the documentation spells some in two ways.
    pub fn from_wire(wire: &Value) -> Self {
        let either = |first: &str, second: &str| if wire[first].is_null() { &wire[second] } else { &wire[first] };
        let text = |field: &str| match &wire[field] {
            Value::Number(number) => Some(number.to_string()),
            other => other.as_str().map(str::to_owned),
        };
        let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
        Self {
            database_name: text("database_name"),
            schema_name: text("schema_name"),
            pipe_name: text("pipe_name"),
            channel_name: text("channel_name"),
            status_code: text("channel_status_code"),
            latest_committed_offset_token: text("last_committed_offset_token")
                .or_else(|| text("last_commited_offset_token")),
            rows_inserted_count: number(&wire["rows_inserted"]),
            rows_parsed_count: number(&wire["rows_parsed"]),
            rows_error_count: number(either("rows_error_count", "rows_errors")),
            last_error_offset_token_upper_bound: text("last_error_offset_upper_bound"),
            last_error_message: text("last_error_message"),
            server_avg_processing_latency_ms: number(&wire["snowflake_avg_processing_latency_ms"]),
            created_on: wire["created_on_ms"].clone(),
            last_error_timestamp: either("last_error_timestamp_ms", "last_error_timestamp").clone(),
        }
    }

    pub fn created_ms(&self) -> Option<u64> {
        epoch_ms(&self.created_on)
    }

    pub fn last_error_ms(&self) -> Option<u64> {
        epoch_ms(&self.last_error_timestamp)
    }

    /// Sources differ on letter case, so an exact match comes first and any case second.
    pub fn find(reply: &Value, name: &str) -> Option<Self> {
        let statuses = reply["channel_statuses"].as_object()?;
        let any_case = || statuses.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, wire)| wire);
        statuses.get(name).or_else(any_case).filter(|wire| wire.is_object()).map(Self::from_wire)
    }
}

fn epoch_ms(time: &Value) -> Option<u64> {
    let from_text =
        |text: &str| text.parse().ok().or_else(|| humantime::parse_rfc3339_weak(text).ok().map(unix_millis));
    time.as_f64().map(|ms| ms as u64).or_else(|| from_text(time.as_str()?))
}
