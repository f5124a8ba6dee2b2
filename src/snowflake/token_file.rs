//! A file that holds a token. Its owner rotates it, so it is read for every sign-in.

use std::path::Path;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Shared;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::profile::is_pipe;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{Fault, Reaction};

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A pipe that has given a token may never be written to again.
const WAIT_FOR_NEXT_TOKEN: Duration = Duration::from_secs(1);

type Read = Shared<oneshot::Receiver<Result<Contents, String>>>;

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
        let read = self.pending.lock().get_or_insert_with(|| start_reading(self.path.clone())).clone();
        let Ok(result) = tokio::time::timeout(wait, read).await else {
            let problem = "the read does not end, as happens with a pipe that has no writer or a mount that hangs";
            return piped_token.ok_or_else(|| self.fault(Reaction::Retry, problem));
        };
        *self.pending.lock() = None;
        match result {
            Ok(Ok(Contents { token, is_pipe })) => {
                *self.piped_token.lock() = is_pipe.then(|| token.clone());
                Ok(token)
            }
            Ok(Err(problem)) => piped_token.ok_or_else(|| self.fault(Reaction::Blocked, &problem)),
            Err(_) => Err(self.fault(Reaction::Retry, "no thread could be started to read it")),
        }
    }

    fn fault(&self, reaction: Reaction, problem: &str) -> Fault {
        let message = format!("Cannot read the token in {}: {problem}. Check {}.", self.shown, self.setting);
        Fault { cause: "auth", ..Fault::new(reaction, Error::new(ErrorCode::AuthTokenError, message)) }
    }
}

/// The read has a thread of its own, because it may never end and the shared threads serve every connection.
fn start_reading(path: String) -> Read {
    let (sender, receiver) = oneshot::channel();
    let read = move || {
        let _ = sender.send(match std::fs::read_to_string(&path) {
            Ok(text) if text.trim().is_empty() => Err("it is empty".into()),
            Ok(text) => Ok(Contents { token: text.trim().into(), is_pipe: is_pipe(Path::new(&path)) }),
            Err(cause) => Err(cause.to_string()),
        });
    };
    // If the thread does not start, the sender is dropped, and the receiver hears of that.
    let _ = std::thread::Builder::new().name("snowfeed-token".into()).spawn(read);
    receiver.shared()
}
