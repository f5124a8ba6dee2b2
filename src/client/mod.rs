//! One client as the facade sees it: calls in, chunks in, events out. Nothing here knows napi.

mod options;
mod snowflake;
mod tasks;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use self::options::Options;
use self::snowflake::Connection;
pub use self::tasks::Tasks;
use crate::error::Error;
use crate::outbox::Event;

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Call {
    Connect { options: Box<Options> },
    StartElastic { channel: u32 },
    ElasticStatus,
    OpenNamed { channel: u32, name: String, offset_token: Option<String> },
    DropNamed { name: String },
    Statuses { names: Vec<String> },
}

pub struct Client {
    pub tasks: Arc<Tasks>,
    connection: OnceCell<Connection>,
}

impl Client {
    pub fn new(name: String, bell: impl Fn() + Send + 'static) -> Arc<Self> {
        Arc::new(Self { tasks: Arc::new(Tasks::new(name, bell)), connection: OnceCell::new() })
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
        let connection = || self.connection.get().ok_or_else(|| Error::bug("a call came before the connection"));
        match call {
            Call::Connect { options } => {
                Ok(self.connection.get_or_try_init(|| Connection::open(*options)).await?.description())
            }
            Call::StartElastic { channel } => connection()?.start_elastic(&self.tasks, channel).await,
            Call::ElasticStatus => connection()?.elastic_status().await,
            Call::OpenNamed { channel, name, offset_token } => {
                connection()?.open_named(&self.tasks, channel, name, offset_token.as_deref()).await
            }
            Call::DropNamed { name } => connection()?.drop_named(name).await,
            Call::Statuses { names } => connection()?.statuses(&names).await,
        }
    }
}
