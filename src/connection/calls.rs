//! The requests that JavaScript can make. `src/js/native/messages.ts` is generated from the list at the end.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::abortable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Connection;
use super::channels::ChannelInfo;
use super::events::{Answer, Event};
use super::snowflake::LoadedProfile;
use crate::core::error::{Error, ErrorCode};
use crate::pipeline::binary::BinaryFormat;
use crate::sinks::clickhouse::Config;
use crate::snowflake::address::Target;
use crate::snowflake::profile::ProfileSource;
use crate::snowflake::status::ChannelStatus;
use crate::spool::inspect::Finding;
use crate::telemetry::health::Problem;
use crate::telemetry::metrics::Stats;

impl Connection {
    /// A query is answered at once, on the event loop.
    pub fn query(self: &Arc<Self>, name: &str, json: &str) -> String {
        let answer = Answer::from(self.tasks.run(|| run_query(self, name, json)));
        serde_json::to_string(&answer).expect("answers have only string keys")
    }

    /// A call is answered with an event, even if it panics.
    pub fn call(self: &Arc<Self>, call: u32, name: String, json: String) {
        let (connection, caller) = (self.clone(), self.clone());
        let (work, handle) = abortable(async move { run_call(&connection, &name, &json).await });
        self.resources.lock().calls.insert(call, handle);
        self.tasks.spawn(work.unwrap_or_else(|_| Err(Error::closed())), move |result| {
            caller.resources.lock().calls.remove(&call);
            caller.outbox.send(Event::Answer { call, answer: result.flatten().into() });
        });
    }

    /// The call is dropped where it stands, and is still answered.
    fn cancel_call(&self, call: u32) -> Result<(), Error> {
        self.resources.lock().calls.get(&call).inspect(|handle| handle.abort());
        Ok(())
    }
}

/// The parser's own message may quote a secret.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::bug("a call to the addon was malformed")
}

fn to_value<T: Serialize>(answer: T) -> Result<Value, Error> {
    serde_json::to_value(answer).map_err(Error::bug)
}

/// Each entry has a request's name in JavaScript, and the signature of the connection's method that answers it.
macro_rules! requests {
    (
        queries { $($query:ident: $answer_query:ident($($q:ident: $q_type:ty),*) -> $query_answer:ty;)+ }
        calls { $($call:ident: $answer_call:ident($($c:ident: $c_type:ty),*) -> $call_answer:ty;)+ }
    ) => {
        $(requests!($query { $($q: $q_type),* });)+
        $(requests!($call { $($c: $c_type),* });)+

        fn run_query(connection: &Arc<Connection>, name: &str, json: &str) -> Result<Value, Error> {
            $(if name == stringify!($query) {
                let $query { $($q),* } = parse(json)?;
                return to_value::<$query_answer>(connection.$answer_query($($q),*)?);
            })+
            Err(malformed())
        }

        async fn run_call(connection: &Arc<Connection>, name: &str, json: &str) -> Result<Value, Error> {
            $(if name == stringify!($call) {
                let $call { $($c),* } = parse(json)?;
                return to_value::<$call_answer>(connection.$answer_call($($c),*).await?);
            })+
            Err(malformed())
        }

        #[cfg(test)]
        pub(super) fn declare(types: &mut super::typescript::Declarations) {
            $(types.request::<$query, $query_answer>("Queries");)+
            $(types.request::<$call, $call_answer>("Calls");)+
        }
    };
    ($name:ident $fields:tt) => {
        #[derive(Deserialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[serde(rename_all = "camelCase")]
        struct $name $fields
    };
}

requests! {
    queries {
        GetStats: stats() -> Stats;
        GetAcknowledgedRows: acknowledged_rows(table: String) -> f64;
        GetHealth: health() -> Vec<Problem>;
        ExplainRefusal: explain_refusal(channel: u32, bytes: usize) -> Error;
        CancelCall: cancel_call(call: u32) -> ();
        StopChannel: stop_channel(channel: u32, code: ErrorCode, message: String) -> ();
        TakeFailedRows: take_failed_rows(body_id: u32, is_wanted: bool) -> Option<String>;
        StartClickHouse: start_clickhouse(config: Config) -> ChannelInfo;
        FinishUpload: finish_upload(id: u32, value: Option<String>, thrown: Option<String>) -> ();
        LoadProfile: load_profile(source: ProfileSource, default_application: Option<String>) -> LoadedProfile;
        OpenSnowflakeSpool: open_snowflake_spool(
            sole_target: Option<Target>, former_host: Option<String>, adopts_now: bool
        ) -> ();
        OpenTable: open_elastic(target: Target) -> ChannelInfo;
        GetBinaryFormat: binary_format(table: u32) -> Option<BinaryFormat>;
        StartInspection: start_inspection(dir: PathBuf, exported: Vec<String>) -> ();
        NextFinding: next_finding() -> Option<Finding>;
        DescribeDestination: describe_destination(destination: String) -> Option<(String, String)>;
    }
    calls {
        StartFiles: start_files(
            target: Target, dir: PathBuf, csv_columns: Option<Vec<String>>, max_rows: u64, max_file_bytes: usize
        ) -> ChannelInfo;
        OpenNamed: open_named(table: u32, name: String, offset_token: Option<String>, takes_over: bool)
            -> (ChannelInfo, ChannelStatus);
        DropNamed: drop_named(table: u32, name: String) -> ();
        SignIn: sign_in(is_optional: bool) -> ();
        FetchBinaryFormat: fetch_binary_format(table: u32) -> ();
        GetElasticStatus: elastic_status(table: u32) -> ChannelStatus;
        GetStatuses: statuses(table: u32, names: Vec<String>, open: Vec<String>) -> Vec<(String, ChannelStatus)>;
        Adopt: start_adopting() -> ();
        CloseSpool: close_spool() -> ();
        SqlApi: call_sql_api(path: String, body: Option<Value>, is_poll: bool) -> (u16, Value, Option<u64>);
        Reach: reach() -> Option<String>;
        FindIngestHost: find_ingest_host() -> String;
    }
}
