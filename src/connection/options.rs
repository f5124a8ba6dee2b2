//! A connection's options. The facade has checked them and filled in the defaults.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::process_memory::MemoryLimits;
use crate::core::retry::RetryPolicy;
use crate::net::http::NetworkEnvironment;
use crate::pipeline::batch::Packing;
use crate::pipeline::batcher::{FILL_BYTES, Fill};
use crate::pipeline::compress::Compression;
use crate::pipeline::machine::Settings;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "NativeOptions"))]
#[serde(rename_all = "camelCase")]
pub struct Options {
    pub name: String,
    pub has_many_tables: bool,
    pub tuning: Tuning,
    pub network: NetworkEnvironment,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Tuning {
    compression: Compression,
    pub max_in_flight_requests: usize,
    pub max_buffered_bytes: usize,
    /// There are none if the user has chosen `max_buffered_bytes`.
    pub shared_limits: Option<MemoryLimits>,
    pub spool: Option<SpoolOptions>,
    linger_ms: Millis,
    pub connect_timeout_ms: Millis,
    pub request_timeout_ms: Millis,
    pub retry_timeout_ms: Millis,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct SpoolOptions {
    pub dir: PathBuf,
    pub max_bytes: usize,
}

#[derive(Clone, Copy)]
#[cfg_attr(test, derive(ts_rs::TS), ts(type = "number"))]
pub struct Millis(pub Duration);

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Duration::try_from_secs_f64(f64::deserialize(deserializer)? / 1000.0)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}

impl Tuning {
    /// The sockets that are kept for the statuses that are read in the background.
    pub fn watch_sockets(&self) -> usize {
        (self.max_in_flight_requests / 16).clamp(1, 64)
    }

    /// A connection's limit includes those, unless it is too small to spare one. A client's is for its rows alone.
    pub fn pool_sockets(&self, has_many_tables: bool) -> usize {
        let limit = self.max_in_flight_requests;
        if has_many_tables && limit >= 4 { limit - self.watch_sockets() } else { limit }
    }

    pub fn retrying_for(&self, total: Duration) -> RetryPolicy {
        RetryPolicy { attempt: self.request_timeout_ms.0, total, keeps_trying: false }
    }

    pub fn settings(&self, max_body_bytes: usize) -> Settings {
        Settings {
            packing: Packing { compression: self.compression, max_body_bytes },
            fill: Fill::bytes(FILL_BYTES),
            sends_when_idle: true,
            splits_when_slow: false,
            linger: self.linger_ms.0,
            max_in_flight: self.max_in_flight_requests,
            retry: self.retrying_for(self.retry_timeout_ms.0),
        }
    }
}
