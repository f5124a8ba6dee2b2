//! Classic Snowpipe as a sink: a batch is a file, which is staged, announced and followed until it is loaded.

mod csv;
pub mod folder;
mod history;
mod loads;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit};

use self::folder::StagedFile;
use self::loads::{Failure, Load, Loads};
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{AttemptId, Fault, Reaction};
use crate::snowflake::address::Target;
use crate::snowflake::session::Session;

/// An upload that hangs must not hold its rows for ever.
const PUT_TIMEOUT: Duration = Duration::from_secs(600);
const REMOVE_TIMEOUT: Duration = Duration::from_secs(30);
/// Any number of files may be set aside, and they must not all call Snowflake or `upload.remove` at once.
const CALLS_ASIDE: usize = 4;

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

pub enum Delivery {
    Loaded,
    /// The file has to be looked for in the load history, which may take hours, so it should be set aside.
    Unconfirmed,
}

pub struct Files {
    uploader: Uploader,
    loads: Loads,
    calls_aside: Semaphore,
}

impl Files {
    pub fn new(session: Arc<Session>, target: &Target, uploader: Uploader) -> Self {
        Self { uploader, loads: Loads::new(session, target), calls_aside: Semaphore::new(CALLS_ASIDE) }
    }

    /// One attempt, which goes on from where the last one stopped. Every step is safe to repeat, because a pipe
    /// ignores a path that it has seen.
    pub async fn deliver(&self, file: &StagedFile, id: AttemptId, is_aside: bool) -> Result<Delivery, Fault> {
        let follow = async {
            let path = file.staged_path.get_or_try_init(|| self.put(file)).await?;
            if !file.is_announced.load(Relaxed) {
                let _turn = self.turn(is_aside).await;
                self.loads.announce(path, file, id).await?;
            }
            let load = self.loads.follow(path, file, is_aside).await;
            // A pipe that was replaced, or that stays silent, may not know the file. An outage makes it forget nothing.
            let is_known =
                |fault: &Fault| fault.reaction != Reaction::Blocked && fault.error.code != ErrorCode::FileLoadError;
            file.is_announced.store(load.as_ref().err().is_none_or(is_known), Relaxed);
            Ok((path, load?))
        };
        // A file loads at most once, so only the load's own status says what was stored.
        let (staged_path, load) =
            follow.await.map_err(|fault| Fault { maybe_stored: false, ..fault }.of_request(id))?;
        match load {
            None => Ok(Delivery::Unconfirmed),
            Some(Load::Failed(failure)) => Err(failed(failure)),
            Some(Load::Skipped { may_have_loaded_before }) => Err(skipped(may_have_loaded_before)),
            Some(Load::Loaded) => {
                let _turn = self.turn(is_aside).await;
                if let Err(reason) = self.upload(UploadCall::Remove(staged_path.clone()), REMOVE_TIMEOUT).await {
                    tracing::warn!("{staged_path} was loaded, but could not be removed from the stage: {reason}");
                }
                Ok(Delivery::Loaded)
            }
        }
    }

    async fn turn(&self, is_aside: bool) -> Option<SemaphorePermit<'_>> {
        if is_aside { self.calls_aside.acquire().await.ok() } else { None }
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

/// Snowflake's own words may quote a row or a stage's address, so they stay out of the message.
fn failed(Failure { status, has_loaded_rows, line, first_error, system_error }: Failure) -> Fault {
    let how = if has_loaded_rows { "only part" } else { "none" };
    let blames_row = !has_loaded_rows && system_error.is_none() && line > Some(0);
    let line = line.map_or(String::new(), |line| format!(" on line {line}"));
    let (reason, server_message) = match (system_error, first_error) {
        (Some(system), Some(first)) => (
            format!("Its system error and its first error{line} are in serverMessage."),
            Some(format!("{system}\n{first}")),
        ),
        (Some(system), None) => ("Its system error is in serverMessage.".into(), Some(system)),
        (None, Some(first)) => (format!("Its first error{line} is in serverMessage."), Some(first)),
        (None, None) => ("It gave no reason.".into(), None),
    };
    let mut fault =
        refused(&status, format!("Snowflake loaded {how} of the file. {reason}"), server_message, has_loaded_rows);
    fault.error.is_row_at_fault = blames_row;
    fault
}

fn skipped(may_have_loaded_before: bool) -> Fault {
    let mut message = "The pipe skips the file, because its staged path does not match the PATTERN of the pipe's COPY \
                       statement. Change the pattern, or where upload.put stages files."
        .to_owned();
    if may_have_loaded_before {
        message += " If the pattern is new, the file may have loaded before.";
    }
    refused("UNMATCHED_PATTERN", message, None, may_have_loaded_before)
}

fn refused(server_code: &str, message: String, server_message: Option<String>, maybe_stored: bool) -> Fault {
    let error = Error {
        server_code: Some(server_code.into()),
        server_message: server_message.map(Into::into),
        ..Error::new(ErrorCode::FileLoadError, message)
    };
    Fault { maybe_stored, ..Fault::new(Reaction::Refused, error) }
}
