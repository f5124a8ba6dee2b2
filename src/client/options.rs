//! A client's options. The facade has checked them and filled in the defaults.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::error::Error;
use crate::net::http::NetworkEnvironment;
use crate::pipeline::batch::Packing;
use crate::pipeline::batcher::{FILL_BYTES, Fill};
use crate::pipeline::budget::Budget;
use crate::pipeline::compress::Compression;
use crate::pipeline::machine::Settings;
use crate::pipeline::retry::RetryLimits;
use crate::runtime;
use crate::snowflake::address::Target;
use crate::snowflake::profile::ProfileSource;
use crate::spool::{Spool, Store};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    pub target: Target,
    pub source: ProfileSource,
    pub tuning: Tuning,
    pub network: NetworkEnvironment,
    pub user_agent: String,
    /// From SS_APPLICATION.
    pub default_application: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tuning {
    compression: Compression,
    max_in_flight_requests: usize,
    pub max_buffered_bytes: usize,
    pub spool: Option<SpoolOptions>,
    #[serde(rename = "lingerMs", deserialize_with = "millis")]
    linger: Duration,
    #[serde(rename = "connectTimeoutMs", deserialize_with = "millis")]
    pub connect_timeout: Duration,
    #[serde(rename = "requestTimeoutMs", deserialize_with = "millis")]
    pub request_timeout: Duration,
    #[serde(rename = "retryTimeoutMs", deserialize_with = "millis")]
    pub retry_timeout: Duration,
}

#[derive(Clone, Deserialize)]
pub struct SpoolOptions {
    dir: PathBuf,
}

impl Tuning {
    /// `destination` is recorded in the spool, so its spelling must never change.
    pub async fn open_spool(&self, destination: String, budget: &Budget) -> Result<Option<Spool>, Error> {
        let Some(SpoolOptions { dir }) = self.spool.clone() else { return Ok(None) };
        let store = runtime::blocking(|| Store::open(dir, destination)).await?;
        Ok(Some(Spool { store, budget: budget.clone(), max_buffered_bytes: self.max_buffered_bytes }))
    }

    pub fn retrying_for(&self, total: Duration) -> RetryLimits {
        RetryLimits { attempt: self.request_timeout, total }
    }

    pub fn settings(&self, max_body_bytes: usize) -> Settings {
        Settings {
            packing: Packing { compression: self.compression, max_body_bytes },
            fill: Fill::bytes(FILL_BYTES),
            sends_when_idle: true,
            linger: self.linger,
            max_in_flight: self.max_in_flight_requests,
            retry: self.retrying_for(self.retry_timeout),
        }
    }
}

fn millis<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)? / 1000.0).map_err(serde::de::Error::custom)
}
