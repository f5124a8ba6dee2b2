//! Starts a ClickHouse channel.

use std::sync::Arc;

use super::Connection;
use super::channels::ChannelInfo;
use crate::core::error::Error;
use crate::net::http::Http;
use crate::pipeline::batcher::{FILL_BYTES, Fill};
use crate::pipeline::machine::Settings;
use crate::sinks::clickhouse::{ClickHouse, Config};
use crate::spool::log::Tenancy;

/// Each insert makes a part, so ClickHouse wants few and large ones.
const LARGEST_FILL_BYTES: usize = 8_000_000;

impl Connection {
    pub(super) fn start_clickhouse(self: &Arc<Self>, config: Config) -> Result<ChannelInfo, Error> {
        let Connection { tuning, network, pool, memory, .. } = &**self;
        let sink = ClickHouse::new(Http::new(network, tuning.request_timeout_ms.0)?, config)?;
        let spool = self.open_spool(Tenancy::Exclusive(sink.destination()))?.map(|spool| (spool, sink.destination()));
        // A batch must be able to fill while others are in flight.
        let fill = Fill::bytes((memory.limit / 8).clamp(FILL_BYTES, LARGEST_FILL_BYTES));
        let settings = Settings { fill, sends_when_idle: false, ..tuning.settings(usize::MAX) };
        self.start_sink((pool.gate("clickhouse", &sink.label), self.memory_share()), settings, sink, spool)
    }
}
