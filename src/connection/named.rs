//! Opening and dropping Named channels.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use futures_util::{TryFutureExt, stream};

use super::Connection;
use super::channels::ChannelInfo;
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault, Reaction};
use crate::net::retrying::with_retries;
use crate::pipeline::batcher::Fill;
use crate::pipeline::machine::Settings;
use crate::sinks::named::machine::{MAX_REOPENS_WITHOUT_PROGRESS, Named};
use crate::sinks::named::{pacer, silence};
use crate::snowflake::pipe::MAX_BODY_BYTES;
use crate::snowflake::status::ChannelStatus;

impl Connection {
    pub(super) async fn open_named(
        self: &Arc<Self>,
        table: u32,
        name: String,
        offset_token: Option<String>,
        takes_over: bool,
    ) -> Result<(ChannelInfo, ChannelStatus), Error> {
        let table = self.table(table)?;
        let mut calls = table.named_calls(name);
        let (borrowed, offset) = (&calls, offset_token.as_deref());
        let open =
            |id, is_patient| table.pipe.creating_pipe(move || borrowed.open(id, is_patient && !takes_over, offset));
        let (opened, status) = while_channel_is_busy(self, open).await?;
        calls.reported_name = status.channel_name.clone().unwrap_or(calls.reported_name);

        let settings = Settings { fill: Fill::bytes(pacer::FILL_BYTES), ..self.tuning.settings(MAX_BODY_BYTES) };
        let (machine, calls) = (Named::new(settings, opened, Instant::now(), fastrand::Rng::new()), Arc::new(calls));
        let place = (table.pipe.gate.clone(), table.memory.clone(), settings.packing);
        Ok((
            self.start_channel(place, machine, move |request, _| calls.clone().serve(request), stream::empty()),
            status,
        ))
    }

    pub(super) async fn drop_named(&self, table: u32, name: String) -> Result<(), Error> {
        let table = self.table(table)?;
        let calls = table.named_calls(name);
        while_channel_is_busy(self, |id, is_patient| calls.drop_channel(id, is_patient)).await
    }
}

/// Retries an open or a drop. `call` is told whether to leave an earlier writer's uncommitted rows alone.
async fn while_channel_is_busy<T, F: Future<Output = Result<T, Fault>>>(
    Connection { tuning, telemetry, .. }: &Connection,
    call: impl Fn(AttemptId, bool) -> F,
) -> Result<T, Error> {
    let (started, unhealthy) = (Instant::now(), &AtomicU32::new(0));
    let patience = silence::FIRST_WAIT.min(tuning.retry_timeout_ms.0 / 2);
    let attempt = |id| {
        call(id, started.elapsed() <= patience).map_err(|fault| match fault.reaction {
            Reaction::Reopen if unhealthy.fetch_add(1, Ordering::Relaxed) >= MAX_REOPENS_WITHOUT_PROGRESS => {
                Fault::blocked(fault.error)
            }
            _ => fault,
        })
    };
    with_retries(tuning.retrying_for(tuning.retry_timeout_ms.0), telemetry, attempt).await
}
