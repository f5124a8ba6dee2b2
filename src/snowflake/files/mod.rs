//! Classic Snowpipe as a destination: a batch is a file, which is staged, announced and followed until it is loaded.

mod csv;
pub mod folder;
mod loads;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use self::folder::{Folder, Pending};
use self::loads::{Load, Loads};
use super::account::Account;
use super::address::Target;
use crate::error::{Error, ErrorCode};
use crate::outbox::Questions;
use crate::pipeline::batch::AttemptId;
use crate::pipeline::compress::{Body, Compression};
use crate::pipeline::retry::{Fault, Reaction};
use crate::pipeline::unordered::{Attempt, Destination};
use crate::runtime;

/// An upload that hangs must not hold its rows for ever.
const PUT_PATIENCE: Duration = Duration::from_secs(600);
const REMOVE_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Ndjson,
    Csv,
}

impl Format {
    /// A batch of NDJSON is its file. One for CSV is only passing through.
    pub fn batch_compression(self) -> Compression {
        if self == Self::Ndjson { Compression::Gzip } else { Compression::Zstd }
    }
}

pub struct Files {
    pub folder: Arc<Folder>,
    format: Format,
    column_order: Arc<[String]>,
    /// The user's `upload`, which is JavaScript.
    uploader: Arc<Questions>,
    loads: Loads,
    /// How far each batch has got, so that a retry goes on from there under the same name.
    under_way: Mutex<HashMap<Uuid, Arc<Delivery>>>,
}

pub struct Delivery {
    file: Pending,
    staged_path: tokio::sync::OnceCell<String>,
    is_announced: tokio::sync::OnceCell<()>,
}

impl From<Pending> for Delivery {
    fn from(file: Pending) -> Self {
        Self { file, staged_path: Default::default(), is_announced: Default::default() }
    }
}

impl Files {
    pub fn new(
        account: Arc<Account>,
        target: &Target,
        folder: Folder,
        format: Format,
        column_order: Vec<String>,
        uploader: Arc<Questions>,
    ) -> Self {
        let (folder, loads) = (Arc::new(folder), Loads::new(account, target));
        Self { folder, format, column_order: column_order.into(), uploader, loads, under_way: Mutex::default() }
    }

    async fn write(&self, id: Uuid, body: Body) -> Result<Pending, Error> {
        let (folder, columns) = (self.folder.clone(), self.column_order.clone());
        let (extension, body) = match self.format {
            Format::Ndjson => ("ndjson.gz", body),
            Format::Csv => {
                let convert =
                    move || csv::from_ndjson(&body.text(), &columns).map(|csv| Body::compress(&csv, Compression::Gzip));
                ("csv.gz", runtime::compute(convert).await.map_err(Error::bug)?)
            }
        };
        runtime::blocking(move || folder.write(id, extension, &body.bytes)).await
    }

    /// One attempt. Every step is safe to repeat, because a pipe ignores a path that it has seen.
    pub async fn deliver(&self, delivery: &Delivery, id: AttemptId) -> Result<(), Fault> {
        let file = &delivery.file;
        let follow = async {
            let path = delivery.staged_path.get_or_try_init(|| self.put(file)).await?;
            delivery.is_announced.get_or_try_init(|| self.loads.announce(path, file, id)).await?;
            Ok((path, self.loads.outcome(path).await?))
        };
        let (staged_path, load) = follow.await.map_err(|mut fault: Fault| {
            fault.error.message += &format!(" The file {} stays, and the next start delivers it.", file.path.display());
            (fault.maybe_stored, fault.error.is_spooled) = (true, true);
            fault.of_request(id)
        })?;
        match load {
            Load::Loaded => {
                self.folder.discard(file);
                if let Err(reason) = self.uploader.ask(json!({ "remove": staged_path }), REMOVE_PATIENCE).await {
                    tracing::warn!("{staged_path} was loaded, but could not be removed from the stage: {reason}");
                }
                Ok(())
            }
            Load::Failed { is_partial, line, first_error } => {
                let (how, line) = (
                    if is_partial { "only part" } else { "none" },
                    line.map_or(String::new(), |n| format!(" on line {n}")),
                );
                let message = format!(
                    "Snowflake loaded {how} of the file. Its first error{line} is in serverMessage. The file is kept as {}.",
                    self.folder.keep_as_failed(file).display()
                );
                let error = Error {
                    server_code: Some(if is_partial { "PARTIALLY_LOADED" } else { "LOAD_FAILED" }.into()),
                    server_message: first_error.map(Into::into),
                    ..Error::new(ErrorCode::FileLoadError, message)
                };
                Err(Fault { maybe_stored: is_partial, ..Fault::new(Reaction::Refused, error) })
            }
        }
    }

    async fn put(&self, file: &Pending) -> Result<String, Fault> {
        let fault = |reaction, message| Fault::new(reaction, Error::new(ErrorCode::FileLoadError, message));
        match self.uploader.ask(json!({ "put": file.path }), PUT_PATIENCE).await {
            Ok(Value::String(path)) if (1..=1024).contains(&path.len()) => Ok(path),
            Ok(_) => Err(fault(
                Reaction::Blocked,
                "upload.put must resolve to the staged path, of at most 1,024 bytes.".into(),
            )),
            Err(reason) => Err(fault(Reaction::Retry, format!("upload.put failed: {reason}."))),
        }
    }
}

impl Destination for Arc<Files> {
    async fn send(&self, Attempt { id, body, .. }: Attempt) -> Result<(), Fault> {
        let known = self.under_way.lock().remove(&id.request_id);
        let delivery = match known {
            Some(delivery) => delivery,
            None => Arc::new(self.write(id.request_id, body).await.map_err(Fault::blocked)?.into()),
        };
        self.deliver(&delivery, id).await.inspect_err(|fault| {
            if !matches!(fault.reaction, Reaction::Refused | Reaction::Blocked) {
                self.under_way.lock().insert(id.request_id, delivery.clone());
            }
        })
    }
}
