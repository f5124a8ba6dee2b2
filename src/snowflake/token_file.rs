//! A file that holds a token. Its owner rotates it, so it is read for every sign-in.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::profile::is_pipe;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{Fault, Reaction};

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A pipe that has given a token may never be written to again.
const WAIT_FOR_NEXT_TOKEN: Duration = Duration::from_secs(1);

/// A read of a pipe outlives its connection and takes the next token, so the connections of a process share it.
static PIPE_READS: Mutex<BTreeMap<PipeId, Read>> = Mutex::new(BTreeMap::new());

/// The device and the inode tell a pipe from an earlier one of its name, whose read will never end.
type PipeId = (String, u64, u64);
type Outcome = Option<Result<Contents, String>>;
type Read = Shared<BoxFuture<'static, Outcome>>;

#[derive(Clone)]
struct Contents {
    token: String,
    is_pipe: bool,
}

pub struct TokenFile {
    pub path: String,
    /// The path as a message may quote it.
    pub shown: String,
    /// The setting that names the file.
    setting: String,
    /// A read that outlasts its sign-in is taken up by the next, so a file that hangs holds only one thread.
    pending: Mutex<Option<Read>>,
    /// A pipe gives its contents once, so they are kept until it gives others.
    piped_token: Mutex<Option<String>>,
}

impl TokenFile {
    pub fn new(path: &str, shown: &str, setting: String) -> Self {
        let (pending, piped_token) = Default::default();
        Self { path: path.into(), shown: shown.into(), setting, pending, piped_token }
    }

    pub async fn read(&self, timeout: Duration) -> Result<String, Fault> {
        let piped_token = self.piped_token.lock().clone();
        let wait = timeout.min(if piped_token.is_some() { WAIT_FOR_NEXT_TOKEN } else { LONGEST_WAIT });
        let read = self.pending.lock().get_or_insert_with(|| read_file(self.path.clone()).boxed().shared()).clone();
        let Ok(result) = tokio::time::timeout(wait, read).await else {
            let problem = "the read does not end, as happens with a pipe that has no writer or a mount that hangs";
            return piped_token.ok_or_else(|| self.fault(Reaction::Retry, problem));
        };
        *self.pending.lock() = None;
        match result {
            Some(Ok(Contents { token, is_pipe })) => {
                *self.piped_token.lock() = is_pipe.then(|| token.clone());
                Ok(token)
            }
            Some(Err(problem)) => piped_token.ok_or_else(|| self.fault(Reaction::Blocked, &problem)),
            None => Err(self.fault(Reaction::Retry, "no thread could be started to read it")),
        }
    }

    fn fault(&self, reaction: Reaction, problem: &str) -> Fault {
        let message = format!("Cannot read the token in {}: {problem}. Check {}.", self.shown, self.setting);
        Fault { cause: "auth", ..Fault::new(reaction, Error::new(ErrorCode::AuthTokenError, message)) }
    }
}

async fn read_file(path: String) -> Outcome {
    let start = || on_own_thread(&path, read_contents).boxed().shared();
    let Some(pipe) = on_own_thread(&path, identify_pipe).await? else { return start().await };
    let read = {
        let mut reads = PIPE_READS.lock();
        // A token that nobody took is still of use, but a failure is stale.
        let has_failed = |read: &Read| matches!(read.clone().now_or_never(), Some(None | Some(Err(_))));
        if reads.get(&pipe).is_some_and(has_failed) {
            reads.remove(&pipe);
        }
        reads.entry(pipe.clone()).or_insert_with(start).clone()
    };
    let outcome = read.clone().await;
    PIPE_READS.lock().retain(|_, pending| !pending.ptr_eq(&read));
    outcome
}

fn read_contents(path: &str) -> Result<Contents, String> {
    match std::fs::read_to_string(path) {
        Ok(text) if text.trim().is_empty() => Err("it is empty".into()),
        Ok(text) => Ok(Contents { token: text.trim().into(), is_pipe: is_pipe(Path::new(path)) }),
        Err(cause) => Err(cause.to_string()),
    }
}

#[cfg(unix)]
fn identify_pipe(path: &str) -> Option<PipeId> {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    let file = std::fs::metadata(path).ok().filter(|file| file.file_type().is_fifo())?;
    Some((path.into(), file.dev(), file.ino()))
}

/// On Windows, each opening of a pipe has a stream of its own.
#[cfg(not(unix))]
fn identify_pipe(_path: &str) -> Option<PipeId> {
    None
}

/// The work may never end, and the shared threads serve every connection. Gives `None` if no thread starts.
fn on_own_thread<T: Send + 'static>(path: &str, work: fn(&str) -> T) -> impl Future<Output = Option<T>> + use<T> {
    let (path, (sender, receiver)) = (path.to_owned(), oneshot::channel());
    let _ = std::thread::Builder::new().name("snowfeed-token".into()).spawn(move || drop(sender.send(work(&path))));
    receiver.map(Result::ok)
}
