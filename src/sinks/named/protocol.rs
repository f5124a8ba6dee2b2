//! What a Named channel asks of the service, and what it hears back.

use crate::core::fault::AttemptId;
use crate::core::fault::Fault;
use crate::pipeline::compress::Body;
use crate::pipeline::rows::Offsets;

/// At most one `Append` or `Reopen`, and one `Poll`, are out at a time.
#[derive(Clone, Debug)]
pub enum Request {
    Append(Append),
    Reopen { id: AttemptId, fail_on_uncommitted_rows: bool },
    Poll,
}

#[derive(Clone, Debug)]
pub struct Append {
    pub id: AttemptId,
    pub rows: u64,
    pub body: Body,
    pub continuation: String,
    pub offsets: Offsets,
}

/// An unhealthy status code arrives as a `Fault`.
#[derive(Debug)]
pub enum Reply {
    /// The next continuation token.
    Appended(Result<String, Fault>),
    Reopened(Result<Opened, Fault>),
    /// `None` if the service does not list the channel.
    Polled(Result<Option<Commit>, Fault>),
}

#[derive(Clone, Debug)]
pub struct Opened {
    pub continuation: String,
    pub commit: Commit,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub offset: Option<String>,
    /// The rows that the channel has committed in its whole life, whoever sent them.
    pub rows_parsed: Option<u64>,
}
