//! Starts the channels that have a client to themselves: ClickHouse, and staged files.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;

use super::Tasks;
use super::options::Tuning;
use super::snowflake::Connection;
use crate::clickhouse::{self, ClickHouse};
use crate::error::Error;
use crate::net::http::{Http, NetworkEnvironment};
use crate::outbox::{ChannelOutbox, Notice};
use crate::pipeline::batcher::Fill;
use crate::pipeline::machine::Settings;
use crate::pipeline::retry::{RetryLimits, with_retries};
use crate::runtime;
use crate::snowflake::files::folder::Folder;
use crate::snowflake::files::{Delivery, Files, Format};

/// Each insert makes a part, so ClickHouse wants few and large ones.
const CLICKHOUSE_FILL_BYTES: usize = 8_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClickHouseOptions {
    config: clickhouse::Config,
    tuning: Tuning,
    network: NetworkEnvironment,
    user_agent: String,
}

pub async fn start_clickhouse(tasks: &Arc<Tasks>, channel: u32, options: ClickHouseOptions) -> Result<Value, Error> {
    let ClickHouseOptions { config, tuning, network, user_agent } = options;
    let destination = ClickHouse::new(Http::new(&network, user_agent, tuning.request_timeout)?, config)?;
    let spool = tuning.open_spool(destination.identity(), &tasks.budget).await?;
    let base = tuning.settings(usize::MAX);
    // A batch must be able to fill while others are in flight.
    let fill = Fill::bytes((tuning.max_buffered_bytes / 8).clamp(base.fill.bytes, CLICKHOUSE_FILL_BYTES));
    tasks.start_unordered(channel, Settings { fill, sends_when_idle: false, ..base }, destination, spool);
    Ok(Value::Null)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileOptions {
    dir: PathBuf,
    format: Format,
    column_order: Vec<String>,
    max_rows: u64,
    max_file_bytes: usize,
}

/// Gives the number of files that earlier clients left. Each gets a `LeftOverEnded` notice.
pub async fn start_files(
    tasks: &Arc<Tasks>,
    channel: u32,
    connection: &Connection,
    options: FileOptions,
) -> Result<Value, Error> {
    let FileOptions { dir, format, column_order, max_rows, max_file_bytes } = options;
    let (account, target) = (connection.session().account.clone(), &connection.api.target);
    let destination = target.identity(&account.url);
    let (folder, left_over) = runtime::blocking(|| Folder::open(dir, destination)).await?;
    let files = Arc::new(Files::new(account, target, folder, format, column_order, tasks.questions.clone()));

    let mut settings = connection.tuning.settings(usize::MAX);
    settings.packing.compression = format.batch_compression();
    (settings.fill, settings.sends_when_idle) = (Fill { bytes: max_file_bytes, rows: max_rows }, false);
    // An attempt here follows a load for minutes, and all of that counts as time spent.
    settings.retry = RetryLimits { attempt: Duration::from_secs(180), ..settings.retry };
    tasks.start_unordered(channel, settings, files.clone(), None);

    let count = left_over.len();
    let outbox = ChannelOutbox { outbox: tasks.outbox.clone(), channel };
    let recover = async move {
        let (files, outbox) = (&files, &outbox);
        let deliver = |delivery: Delivery| async move {
            let error = with_retries(settings.retry, |id| files.deliver(&delivery, id)).await.err();
            outbox.send(Notice::LeftOverEnded { error });
        };
        futures_util::stream::iter(left_over)
            .map(Delivery::from)
            .for_each_concurrent(settings.max_in_flight, deliver)
            .await;
    };
    tasks.spawn_for(channel, recover);
    Ok(count.into())
}
