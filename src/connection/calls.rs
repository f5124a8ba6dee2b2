//! The requests that JavaScript can make. `src/js/native/messages.ts` is generated from these types.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::events::{Answer, Event};
use super::{Connection, channels, clickhouse, files, named, snowflake, spooling, tools};
use crate::core::error::Error;
use crate::telemetry::health::Problem;
use crate::telemetry::metrics::Stats;

/// A request that is answered at once, on the event loop.
pub trait Query: DeserializeOwned {
    type Answer: Serialize;
    fn run(self, connection: &Arc<Connection>) -> Result<Self::Answer, Error>;
}

/// A request that is answered with an event, even if it panics.
pub trait Call: DeserializeOwned {
    type Answer: Serialize;
    fn run(self, connection: &Arc<Connection>) -> impl Future<Output = Result<Self::Answer, Error>> + Send;
}

/// Declares a request's fields as JavaScript spells them.
macro_rules! request {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(serde::Deserialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[serde(rename_all = "camelCase")]
        pub struct $name { $($fields)* }
    };
}
pub(super) use request;

macro_rules! requests {
    (queries: $($query:ty),+; calls: $($call:ty),+;) => {
        fn run_query(connection: &Arc<Connection>, name: &str, json: &str) -> Result<Value, Error> {
            $(if name == name_of::<$query>() {
                return to_value(parse::<$query>(json)?.run(connection)?);
            })+
            Err(malformed())
        }

        async fn run_call(connection: &Arc<Connection>, name: &str, json: &str) -> Result<Value, Error> {
            $(if name == name_of::<$call>() {
                return to_value(parse::<$call>(json)?.run(connection).await?);
            })+
            Err(malformed())
        }

        #[cfg(test)]
        pub(super) fn declare(types: &mut super::typescript::Declarations) {
            $(types.request::<$query, <$query as Query>::Answer>("Queries");)+
            $(types.request::<$call, <$call as Call>::Answer>("Calls");)+
        }
    };
}

requests! {
    queries: GetStats, GetHealth, channels::ExplainRefusal, snowflake::LoadProfile, snowflake::OpenSnowflakeSpool,
        snowflake::OpenTable, snowflake::GetBinaryFormat, clickhouse::StartClickHouse, files::FinishUpload,
        tools::StartInspection, tools::NextFinding, tools::DescribeDestination, channels::StopChannel,
        channels::TakeFailedRows;
    calls: snowflake::SignIn, snowflake::FetchBinaryFormat, snowflake::GetElasticStatus, snowflake::GetStatuses,
        named::OpenNamed, named::DropNamed, files::StartFiles, spooling::Adopt, spooling::CloseSpool, tools::SqlApi,
        tools::Reach, tools::FindIngestHost;
}

impl Connection {
    pub fn query(self: &Arc<Self>, name: &str, json: &str) -> String {
        let answer = Answer::from(self.tasks.run(|| run_query(self, name, json)));
        serde_json::to_string(&answer).expect("answers have only string keys")
    }

    pub fn call(self: &Arc<Self>, call: u32, name: String, json: String) {
        let (connection, outbox) = (self.clone(), self.outbox.clone());
        let answer = move |result: Result<_, _>| outbox.send(Event::Answer { call, answer: result.flatten().into() });
        self.tasks.spawn(async move { run_call(&connection, &name, &json).await }, answer);
    }
}

fn name_of<T>() -> &'static str {
    std::any::type_name::<T>().rsplit("::").next().unwrap_or_default()
}

/// The parser's own message may quote a secret.
pub fn parse<T: for<'a> Deserialize<'a>>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::bug("a call to the addon was malformed")
}

fn to_value(answer: impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(answer).map_err(Error::bug)
}

request!(GetStats {});
impl Query for GetStats {
    type Answer = Stats;
    fn run(self, connection: &Arc<Connection>) -> Result<Stats, Error> {
        Ok(connection.telemetry.metrics.stats())
    }
}

request!(GetHealth {});
impl Query for GetHealth {
    type Answer = Vec<Problem>;
    fn run(self, connection: &Arc<Connection>) -> Result<Vec<Problem>, Error> {
        connection.check_fullness();
        Ok(connection.telemetry.health.problems())
    }
}
