//! A connection's sign-in and its Snowflake tables.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::timeout;

use super::Connection;
use super::calls::{Call, Query, request};
use super::channels::ChannelInfo;
use super::spooling::Spool;
use crate::core::budget::Share;
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault};
use crate::net::gate::Pool;
use crate::net::http::{Http, NetworkEnvironment};
use crate::net::retrying::{with_deadline, with_retries};
use crate::pipeline::binary::BinaryFormat;
use crate::sinks::elastic::Elastic;
use crate::sinks::named::poller::Poller;
use crate::snowflake::address::Target;
use crate::snowflake::credentials::Identity;
use crate::snowflake::pipe::{MAX_BODY_BYTES, Pipe};
use crate::snowflake::profile::ProfileSource;
use crate::snowflake::session::{Audience, Session};
use crate::snowflake::status::ChannelStatus;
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
    /// By destination.
    tables: Mutex<HashMap<String, Arc<Table>>>,
}

pub struct Table {
    /// Its Elastic channel, whose id also names the table in calls.
    pub channel: ChannelInfo,
    pub pipe: Arc<Pipe>,
    pub poller: Arc<Poller>,
    /// All of its channels have one share of the buffer.
    pub memory: Share,
}

impl Connection {
    pub(super) fn snowflake(&self) -> Result<Arc<Snowflake>, Error> {
        self.resources.lock().snowflake.clone().ok_or_else(Error::closed)
    }

    pub(super) fn table(&self, channel: u32) -> Result<Arc<Table>, Error> {
        self.snowflake()?
            .tables
            .lock()
            .values()
            .find(|table| table.channel.id == channel)
            .cloned()
            .ok_or_else(Error::closed)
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
        let (gate, memory) = (self.pool.gate("snowflake", &target.label()), self.memory.share());
        let own_pool = || Pool::new(CLIENT_CALL_SOCKETS, false, self.telemetry.clone()).gate("snowflake", &gate.table);
        let call_gate = if self.has_many_tables { gate.clone() } else { own_pool() };
        let pipe = Arc::new(Pipe::new(snowflake.session.clone(), target, call_gate));
        let (settings, spool) = (self.tuning.settings(MAX_BODY_BYTES), snowflake.spool.get().cloned());
        let spool = spool.map(|spool| (spool, destination.clone()));
        let channel = self.start_sink((gate, memory.clone()), settings, Elastic::new(pipe.clone()), spool)?;
        let table = Arc::new(Table { channel, poller: Poller::new(pipe.clone()), pipe, memory });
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

request! {
    /// Reads the profile and the key, and makes no request.
    LoadProfile { source: ProfileSource, default_application: Option<String> }
}
impl Query for LoadProfile {
    type Answer = LoadedProfile;
    fn run(self, connection: &Arc<Connection>) -> Result<LoadedProfile, Error> {
        let profile = self.source.load()?;
        profile.warn_of_unknown_keys();
        let format = profile.choice("binary_input_format", &["BASE64", "HEX", "UTF-8"])?;
        let binary_format = profile.get("binary_input_format").and(BinaryFormat::from_name(format));
        let application = profile.verbatim("application").or(self.default_application.as_deref());
        let user_agent = with_application(&connection.network.user_agent, application)?;
        let http = Http::new(
            &NetworkEnvironment { user_agent, ..connection.network.clone() },
            connection.tuning.request_timeout_ms.0,
        )?;
        let (origin, db_name, schema_name) =
            (profile.origin.clone(), profile.db_name.clone(), profile.schema_name.clone());
        let session = Session::new(http, self.source, profile, connection.tasks.clone(), connection.telemetry.clone())?;
        let (url, identity) = (session.url(), session.credentials().identity());
        let host = url.host_str().unwrap_or_default().to_owned();
        connection.resources.lock().snowflake =
            Some(Arc::new(Snowflake { session, host, spool: OnceLock::new(), tables: Mutex::default() }));
        Ok(LoadedProfile { url: url.into(), identity, origin, binary_format, db_name, schema_name })
    }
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

request! {
    /// With `sole_target` the directory is that table's alone. Rows that were spooled for `former_host` are sent too.
    OpenSnowflakeSpool { sole_target: Option<Target>, former_host: Option<String> }
}
impl Query for OpenSnowflakeSpool {
    type Answer = ();
    fn run(self, connection: &Arc<Connection>) -> Result<(), Error> {
        let snowflake = connection.snowflake()?;
        let hosts = [Some(snowflake.host.clone()), self.former_host];
        let table_of = move |destination: &str| {
            let (target, host) = Target::of_destination(destination)?;
            hosts.iter().flatten().any(|known| known == host).then(|| target.label())
        };
        let sole = self.sole_target.map(|target| Tenancy::Exclusive(target.destination(&snowflake.host)));
        if let Some(spool) = connection.open_spool(sole.unwrap_or(Tenancy::Shared(Box::new(table_of))))? {
            snowflake.spool.get_or_init(|| spool);
            if connection.has_many_tables {
                connection.keep_adopting();
            }
        }
        Ok(())
    }
}

request! {
    /// Gives the same channel however the table is spelt.
    OpenTable { target: Target }
}
impl Query for OpenTable {
    type Answer = ChannelInfo;
    fn run(self, connection: &Arc<Connection>) -> Result<ChannelInfo, Error> {
        Ok(connection.open_table(self.target)?.channel)
    }
}

request! {
    /// If it is optional, a failure is only logged, because the rows are safe on disk.
    SignIn { is_optional: bool }
}
impl Call for SignIn {
    type Answer = ();
    async fn run(self, connection: &Arc<Connection>) -> Result<(), Error> {
        let (snowflake, tuning) = (connection.snowflake()?, &connection.tuning);
        let attempt = |id| snowflake.session.token(Audience::Ingest, id);
        if !self.is_optional {
            return with_deadline(tuning.retrying_for(tuning.connect_timeout_ms.0), &connection.telemetry, attempt)
                .await
                .map(drop);
        }
        match timeout(connection.optional_call_timeout(), attempt(AttemptId::first())).await {
            Ok(Ok(_)) => {}
            Ok(Err(fault)) => tracing::error!("Cannot sign in. Rows will wait in the spool. {}", fault.error),
            Err(_) => tracing::warn!("Snowflake has not answered yet. Rows will wait in the spool."),
        }
        Ok(())
    }
}

request!(GetBinaryFormat { table: u32 });
impl Query for GetBinaryFormat {
    type Answer = Option<BinaryFormat>;
    fn run(self, connection: &Arc<Connection>) -> Result<Self::Answer, Error> {
        Ok(connection.table(self.table).ok().and_then(|table| table.pipe.known_binary_format()))
    }
}

request! {
    /// It asks once. Without an answer, the first batch that holds bytes asks again.
    FetchBinaryFormat { table: u32 }
}
impl Call for FetchBinaryFormat {
    type Answer = ();
    async fn run(self, connection: &Arc<Connection>) -> Result<(), Error> {
        let _ = timeout(connection.optional_call_timeout(), connection.table(self.table)?.pipe.binary_format()).await;
        Ok(())
    }
}

request!(GetElasticStatus { table: u32 });
impl Call for GetElasticStatus {
    type Answer = ChannelStatus;
    async fn run(self, connection: &Arc<Connection>) -> Result<ChannelStatus, Error> {
        let table = connection.table(self.table)?;
        connection.ask_status(|id| table.pipe.elastic_status(id)).await
    }
}

request!(GetStatuses { table: u32, names: Vec<String> });
impl Call for GetStatuses {
    type Answer = Vec<(String, ChannelStatus)>;
    async fn run(self, connection: &Arc<Connection>) -> Result<Self::Answer, Error> {
        let (pipe, names) = (&connection.table(self.table)?.pipe, &self.names);
        let found = connection.ask_status(|id| pipe.creating_pipe(move || pipe.statuses(names, id))).await?;
        Ok(found.into_iter().collect())
    }
}
