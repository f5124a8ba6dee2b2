//! A connection's sign-in and its Snowflake tables.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::timeout;

use super::Connection;
use super::channels::ChannelInfo;
use super::spooling::Spool;
use crate::core::budget::Share;
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault};
use crate::net::gate::Pool;
use crate::net::http::{Http, NetworkEnvironment};
use crate::net::retrying::{with_deadline, with_retries};
use crate::pipeline::binary::BinaryFormat;
use crate::pipeline::machine::Settings;
use crate::sinks::elastic::Elastic;
use crate::sinks::named::calls::NamedCalls;
use crate::sinks::named::poller::Poller;
use crate::snowflake::address::Target;
use crate::snowflake::credentials::Identity;
use crate::snowflake::errors::hide_recovery;
use crate::snowflake::pipe::{MAX_BODY_BYTES, Pipe};
use crate::snowflake::profile::ProfileSource;
use crate::snowflake::session::{Audience, Session};
use crate::snowflake::status::ChannelStatus;
use crate::snowflake::watch::{Watch, WatchPool};
use crate::spool::log::Tenancy;

/// It outlasts a routing blip. A caller who asks for a status should not wait out a whole outage.
const STATUS_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the creation of a client waits for an answer that it can do without.
const OPTIONAL_CALL_TIMEOUT: Duration = Duration::from_secs(2);
/// A client's `maxInFlightRequests` is for its Elastic channel alone, so its other calls have a pool of this size.
const CLIENT_CALL_SOCKETS: usize = 64;

pub struct Snowflake {
    pub session: Arc<Session>,
    /// The account's host when the connection was made, which the spool records.
    pub host: String,
    spool: OnceLock<Spool>,
    watch_pool: Arc<WatchPool>,
    /// By destination.
    tables: Mutex<HashMap<String, Arc<Table>>>,
    tables_by_channel: Mutex<HashMap<u32, Arc<Table>>>,
}

pub struct Table {
    /// Its Elastic channel, whose id also names the table in calls.
    pub channel: ChannelInfo,
    pub pipe: Arc<Pipe>,
    poller: Arc<Poller>,
    watch: Arc<Watch>,
    /// All of its channels have one share of the buffer.
    pub memory: Share,
}

impl Table {
    pub fn named_calls(&self, name: String) -> NamedCalls {
        NamedCalls::new(self.pipe.clone(), self.poller.clone(), self.watch.clone(), name)
    }
}

impl Connection {
    pub(super) fn snowflake(&self) -> Result<Arc<Snowflake>, Error> {
        self.resources.lock().snowflake.clone().ok_or_else(Error::closed)
    }

    pub(super) fn table(&self, channel: u32) -> Result<Arc<Table>, Error> {
        self.snowflake()?.tables_by_channel.lock().get(&channel).cloned().ok_or_else(Error::closed)
    }

    pub(super) fn table_of_destination(self: &Arc<Self>, destination: &str) -> Result<Arc<Table>, Error> {
        self.open_table(Target::of_destination(destination).ok_or_else(|| Error::bug("a foreign batch was adopted"))?.0)
    }

    fn open_table(self: &Arc<Self>, target: Target) -> Result<Arc<Table>, Error> {
        let snowflake = self.snowflake()?;
        let (destination, mut tables) = (target.destination(&snowflake.host), snowflake.tables.lock());
        if let Some(table) = tables.get(&destination) {
            return Ok(table.clone());
        }
        let (gate, memory) = (self.pool.gate("snowflake", &target.label()), self.memory_share());
        let own_pool = || Pool::new(CLIENT_CALL_SOCKETS, false, self.telemetry.clone()).gate("snowflake", &gate.table);
        let call_gate = if self.has_many_tables { gate.clone() } else { own_pool() };
        let pipe = Arc::new(Pipe::new(snowflake.session.clone(), target, call_gate));
        let settings = Settings { splits_when_slow: true, ..self.tuning.settings(MAX_BODY_BYTES) };
        let spool = snowflake.spool.get().cloned().map(|spool| (spool, destination.clone()));
        let watch = Watch::new(pipe.clone(), self.tasks.clone(), snowflake.watch_pool.clone());
        let sink = Elastic::new(pipe.clone(), watch.clone());
        let channel = self.start_sink((gate, memory.clone()), settings, sink, spool)?;
        let table = Arc::new(Table { channel, poller: Poller::new(pipe.clone()), watch, pipe, memory });
        snowflake.tables_by_channel.lock().insert(channel.id, table.clone());
        Ok(tables.entry(destination).or_insert(table).clone())
    }

    async fn ask_status<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        attempt: impl Fn(AttemptId) -> F,
    ) -> Result<T, Error> {
        let policy = self.tuning.retrying_for(STATUS_TIMEOUT.min(self.tuning.retry_timeout_ms.0));
        with_retries(policy, &self.telemetry, attempt).await
    }

    fn optional_call_timeout(&self) -> Duration {
        OPTIONAL_CALL_TIMEOUT.min(self.tuning.connect_timeout_ms.0)
    }

    /// Reads the profile and the key, and makes no request.
    pub(super) fn load_profile(
        &self,
        source: ProfileSource,
        default_application: Option<String>,
    ) -> Result<LoadedProfile, Error> {
        let profile = source.load()?;
        for warning in &profile.warnings {
            tracing::warn!("{warning}");
        }
        let format = profile.choice("binary_input_format", &["BASE64", "HEX", "UTF-8"])?;
        let binary_format = profile.get("binary_input_format").and(BinaryFormat::from_name(format));
        let application = profile.verbatim("application").or(default_application.as_deref());
        let user_agent = with_application(&self.network.user_agent, application)?;
        let http =
            Http::new(&NetworkEnvironment { user_agent, ..self.network.clone() }, self.tuning.request_timeout_ms.0)?;
        let (origin, db_name, schema_name) =
            (profile.origin.clone(), profile.db_name.clone(), profile.schema_name.clone());
        let session = Session::new(http, source, profile, self.tasks.clone(), self.telemetry.clone())?;
        let (url, identity) = (session.url(), session.credentials().identity());
        let host = url.host_str().unwrap_or_default().to_owned();
        let (spool, tables, tables_by_channel) = Default::default();
        let watch_pool = WatchPool::new(self.tuning.watch_sockets());
        let snowflake = Snowflake { session, host, spool, watch_pool, tables, tables_by_channel };
        self.resources.lock().snowflake = Some(Arc::new(snowflake));
        Ok(LoadedProfile { url: url.into(), identity, origin, binary_format, db_name, schema_name })
    }

    /// With `sole_target` the directory is that table's alone. Rows that were spooled for `former_host` are sent too.
    pub(super) fn open_snowflake_spool(
        self: &Arc<Self>,
        sole_target: Option<Target>,
        former_host: Option<String>,
        adopts_now: bool,
    ) -> Result<(), Error> {
        let snowflake = self.snowflake()?;
        let hosts = [Some(snowflake.host.clone()), former_host];
        let table_of = move |destination: &str| {
            let (target, host) = Target::of_destination(destination)?;
            hosts.iter().flatten().any(|known| known == host).then(|| target.label())
        };
        let sole = sole_target.map(|target| Tenancy::Exclusive(target.destination(&snowflake.host)));
        if let Some(spool) = self.open_spool(sole.unwrap_or(Tenancy::Shared(Box::new(table_of))))? {
            snowflake.spool.get_or_init(|| spool);
            if adopts_now {
                self.keep_adopting();
            }
        }
        Ok(())
    }

    /// Gives the same channel however the table is spelt.
    pub(super) fn open_elastic(self: &Arc<Self>, target: Target) -> Result<ChannelInfo, Error> {
        Ok(self.open_table(target)?.channel)
    }

    /// If it is optional, a failure is only logged, because the rows are safe on disk.
    pub(super) async fn sign_in(&self, is_optional: bool) -> Result<(), Error> {
        let (snowflake, tuning) = (self.snowflake()?, &self.tuning);
        let attempt = |id| snowflake.session.token(Audience::Ingest, id);
        if !is_optional {
            return with_deadline(tuning.retrying_for(tuning.connect_timeout_ms.0), &self.telemetry, attempt)
                .await
                .map(drop);
        }
        match timeout(self.optional_call_timeout(), attempt(AttemptId::first())).await {
            Ok(Ok(_)) => {}
            Ok(Err(fault)) => tracing::error!("Cannot sign in. Rows will wait in the spool. {}", fault.error),
            Err(_) => tracing::warn!("Snowflake has not answered yet. Rows will wait in the spool."),
        }
        Ok(())
    }

    pub(super) fn acknowledged_rows(&self, table: String) -> Result<f64, Error> {
        Ok(self.telemetry.metrics.of_table(&table).acknowledged.rows.get() as f64)
    }

    pub(super) fn binary_format(&self, table: u32) -> Result<Option<BinaryFormat>, Error> {
        Ok(self.table(table).ok().and_then(|table| table.pipe.known_binary_format()))
    }

    /// It asks once. Without an answer, the first batch that holds bytes asks again.
    pub(super) async fn fetch_binary_format(&self, table: u32) -> Result<(), Error> {
        let _ = timeout(self.optional_call_timeout(), self.table(table)?.pipe.binary_format()).await;
        Ok(())
    }

    pub(super) async fn elastic_status(&self, table: u32) -> Result<ChannelStatus, Error> {
        let table = self.table(table)?;
        self.ask_status(|id| table.pipe.elastic_status(id)).await
    }

    /// The channels in `open` are written by this connection, which reopens them when that is all that they need.
    pub(super) async fn statuses(
        &self,
        table: u32,
        names: Vec<String>,
        open: Vec<String>,
    ) -> Result<Vec<(String, ChannelStatus)>, Error> {
        let (pipe, names) = (&self.table(table)?.pipe, &names);
        let mut found = self.ask_status(|id| pipe.creating_pipe(move || pipe.statuses(names, id))).await?;
        for name in &open {
            if let Some(status) = found.get_mut(name) {
                hide_recovery(status);
            }
        }
        Ok(found.into_iter().collect())
    }
}

/// What a profile says, without its secrets.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct LoadedProfile {
    url: String,
    identity: Identity,
    origin: String,
    binary_format: Option<BinaryFormat>,
    db_name: Option<String>,
    schema_name: Option<String>,
}

fn with_application(user_agent: &str, application: Option<&str>) -> Result<String, Error> {
    let Some(name) = application else { return Ok(user_agent.into()) };
    if name.len() > 64 || !name.bytes().all(|byte| byte.is_ascii_graphic() && !b"()\\".contains(&byte)) {
        return Err(Error::config(
            "application (or SS_APPLICATION) must be 1 to 64 visible ASCII characters, without ( ) or a backslash.",
        ));
    }
    Ok(format!("{user_agent} (app={name})"))
}
