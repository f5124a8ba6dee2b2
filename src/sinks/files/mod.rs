//! Classic Snowpipe as a sink: a batch is a file, which is staged, announced and followed until it is loaded.

mod csv;
pub mod folder;
mod loads;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;

use self::folder::StagedFile;
use self::loads::{Load, Loads};
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{AttemptId, Fault, Reaction};
use crate::snowflake::address::Target;
use crate::snowflake::session::Session;

/// An upload that hangs must not hold its rows for ever.
const PUT_TIMEOUT: Duration = Duration::from_secs(600);
const REMOVE_TIMEOUT: Duration = Duration::from_secs(30);

/// A call of the user's `upload`, which is JavaScript.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "method", content = "path", rename_all = "camelCase")]
pub enum UploadCall {
    Put(String),
    Remove(String),
}

/// The text that the call resolved to, if any, or the message of what it threw.
pub type UploadResult = Result<Option<String>, String>;
pub type Uploader = Box<dyn Fn(UploadCall) -> BoxFuture<'static, UploadResult> + Send + Sync>;

pub struct Files {
    uploader: Uploader,
    loads: Loads,
}

impl Files {
    pub fn new(session: Arc<Session>, target: &Target, uploader: Uploader) -> Self {
        Self { uploader, loads: Loads::new(session, target) }
    }

    /// One attempt, which goes on from where the last one stopped. Every step is safe to repeat, because a pipe
    /// ignores a path that it has seen.
    pub async fn deliver(&self, file: &StagedFile, id: AttemptId) -> Result<(), Fault> {
        let follow = async {
            let path = file.staged_path.get_or_try_init(|| self.put(file)).await?;
            if !file.is_announced.load(Relaxed) {
                self.loads.announce(path, file, id).await?;
            }
            let load = self.loads.outcome(path).await;
            // A pipe that was replaced, or that stays silent, may not know the file. An outage makes it forget nothing.
            let is_known =
                |fault: &Fault| fault.reaction != Reaction::Blocked && fault.error.code != ErrorCode::FileLoadError;
            file.is_announced.store(load.as_ref().err().is_none_or(is_known), Relaxed);
            Ok((path, load?))
        };
        // A file loads at most once, so only the load's own status says what was stored.
        let (staged_path, load) =
            follow.await.map_err(|fault| Fault { maybe_stored: false, ..fault }.of_request(id))?;
        let Load::Failed { is_partial, line, first_error } = load else {
            if let Err(reason) = self.upload(UploadCall::Remove(staged_path.clone()), REMOVE_TIMEOUT).await {
                tracing::warn!("{staged_path} was loaded, but could not be removed from the stage: {reason}");
            }
            return Ok(());
        };
        let (how, code) = if is_partial { ("only part", "PARTIALLY_LOADED") } else { ("none", "LOAD_FAILED") };
        let line = line.map_or(String::new(), |line| format!(" on line {line}"));
        let message = format!("Snowflake loaded {how} of the file. Its first error{line} is in serverMessage.");
        let error = Error {
            server_code: Some(code.into()),
            server_message: first_error.map(Into::into),
            ..Error::new(ErrorCode::FileLoadError, message)
        };
        Err(Fault { maybe_stored: is_partial, ..Fault::new(Reaction::Refused, error) })
    }

    async fn put(&self, file: &StagedFile) -> Result<String, Fault> {
        let fault = |reaction, message| Fault::new(reaction, Error::new(ErrorCode::FileLoadError, message));
        match self.upload(UploadCall::Put(file.path.to_string_lossy().into_owned()), PUT_TIMEOUT).await {
            Ok(Some(path)) if (1..=1024).contains(&path.len()) => Ok(path),
            Ok(_) => Err(fault(
                Reaction::Blocked,
                "upload.put must resolve to the staged path, of at most 1,024 bytes.".into(),
            )),
            Err(reason) => Err(fault(Reaction::Retry, format!("upload.put failed: {reason}."))),
        }
    }

    async fn upload(&self, call: UploadCall, limit: Duration) -> UploadResult {
        let result = tokio::time::timeout(limit, (self.uploader)(call)).await;
        result.unwrap_or_else(|_| Err(format!("no answer in {} s", limit.as_secs())))
    }
}
