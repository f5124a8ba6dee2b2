//! One client as the facade sees it: calls in, chunks in, events out. Nothing here knows napi.

mod destinations;
mod options;
mod snowflake;
mod tasks;
mod tools;

use std::sync::Arc;

use parking_lot::Mutex;

use serde::Deserialize;
use serde_json::Value;

use self::destinations::{ClickHouseOptions, FileOptions, start_clickhouse, start_files};
use self::options::Options;
use self::snowflake::Connection;
pub use self::tasks::Tasks;
use crate::error::Error;
use crate::outbox::Event;

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Call {
    Load { options: Box<Options> },
    SignIn,
    StartElastic { channel: u32 },
    ElasticStatus,
    OpenNamed { channel: u32, name: String, offset_token: Option<String> },
    DropNamed { name: String },
    Statuses { names: Vec<String> },
    SqlApi { path: String, body: Option<Value> },
    Reach,
    FindIngestHost,
    StartClickHouse { channel: u32, options: Box<ClickHouseOptions> },
    StartFiles { channel: u32, options: FileOptions },
    Reply { id: u32, value: Option<Value>, thrown: Option<String> },
}

pub struct Client {
    pub tasks: Arc<Tasks>,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Client {
    pub fn new(name: String, bell: impl Fn() + Send + 'static) -> Arc<Self> {
        Arc::new(Self { tasks: Arc::new(Tasks::new(name, bell)), connection: Mutex::default() })
    }

    /// Frees sockets and keys now, rather than when JavaScript collects the object.
    pub fn release(&self) {
        self.tasks.shut_down();
        *self.connection.lock() = None;
    }

    /// Every call gets one `Answer` event, even if it panics.
    pub fn call(self: &Arc<Self>, call: u32, request: String) {
        let client = self.clone();
        self.tasks.spawn(async move { client.answer(&request).await }, move |result| match result.flatten() {
            Ok(value) => Event::Answer { call, value: Some(value), error: None },
            Err(error) => Event::Answer { call, value: None, error: Some(error) },
        });
    }

    async fn answer(&self, request: &str) -> Result<Value, Error> {
        // serde's own message may quote a secret.
        let call = serde_json::from_str(request).map_err(|_| Error::bug("a call to the addon was malformed"))?;
        let connection =
            || self.connection.lock().clone().ok_or_else(|| Error::bug("a call came before the connection"));
        match call {
            Call::Load { options } => {
                let loaded = Arc::new(Connection::load(*options)?);
                Ok(self.connection.lock().insert(loaded).description())
            }
            Call::SignIn => connection()?.sign_in().await,
            Call::StartElastic { channel } => connection()?.start_elastic(&self.tasks, channel).await,
            Call::ElasticStatus => connection()?.elastic_status().await,
            Call::OpenNamed { channel, name, offset_token } => {
                connection()?.open_named(&self.tasks, channel, name, offset_token.as_deref()).await
            }
            Call::DropNamed { name } => connection()?.drop_named(name).await,
            Call::Statuses { names } => connection()?.statuses(&names).await,
            Call::SqlApi { path, body } => connection()?.sql_api(&path, body).await,
            Call::Reach => connection()?.reach().await,
            Call::FindIngestHost => connection()?.find_ingest_host().await,
            Call::StartClickHouse { channel, options } => start_clickhouse(&self.tasks, channel, *options).await,
            Call::StartFiles { channel, options } => start_files(&self.tasks, channel, &*connection()?, options).await,
            Call::Reply { id, value, thrown } => {
                self.tasks.questions.answer(id, thrown.map_or(Ok(value.unwrap_or_default()), Err));
                Ok(Value::Null)
            }
        }
    }
}
