//! One attempt at a request, and what its failure means.

use std::time::Duration;

use uuid::Uuid;

use super::error::Error;

/// A retry keeps the request id and raises the count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptId {
    pub request_id: Uuid,
    pub retry_count: u32,
}

impl AttemptId {
    pub fn first() -> Self {
        Self { request_id: Uuid::new_v4(), retry_count: 0 }
    }

    /// The id of a request made on this one's behalf, which is distinct from it and as stable across retries.
    pub fn derived(self, step: u8) -> Self {
        Self { request_id: Uuid::from_u128(self.request_id.as_u128() ^ u128::from(step)), ..self }
    }

    /// An attempt that never left does not count, because a count above zero warns of duplicates.
    pub fn count(&mut self, fault: &Fault) {
        self.retry_count += u32::from(fault.origin != Origin::Breaker);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    /// Send the same bytes again.
    Retry,
    /// Send the same bytes again, and fewer, larger requests for a while.
    SlowDown,
    /// The token was refused. The next attempt has a fresh one.
    Reauthenticate,
    /// The service is moving. The next attempt asks where to.
    Failover,
    /// A Named channel is in a state that opening it again fixes.
    Reopen,
    /// Nothing was taken, and smaller parts may be.
    Split,
    /// The destination will not take these rows.
    Refused,
    /// The destination takes no rows until someone fixes credentials, grants or names.
    Blocked,
}

/// What the attempt was doing when it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Request,
    SignIn,
    Disk,
    /// The service is down for every table, so the request was not made.
    Breaker,
}

/// A failed attempt, as its destination classified it.
#[derive(Clone, Debug)]
pub struct Fault {
    pub reaction: Reaction,
    pub origin: Origin,
    /// The label of its retry in the metrics.
    pub cause: &'static str,
    pub error: Error,
    pub status: Option<u16>,
    pub maybe_stored: bool,
    pub retry_after: Option<Duration>,
    /// How long it was given, if it timed out. On a slow link that is more than the usual limit.
    pub waited: Option<Duration>,
}

pub const CAUSES: [&str; 7] = ["network", "server", "throttled", "auth", "failover", "reopen", "blocked"];

impl Fault {
    pub fn new(reaction: Reaction, error: Error) -> Self {
        let cause = match reaction {
            Reaction::Retry => "server",
            Reaction::SlowDown => "throttled",
            Reaction::Reauthenticate => "auth",
            Reaction::Failover => "failover",
            Reaction::Reopen => "reopen",
            Reaction::Split | Reaction::Refused | Reaction::Blocked => "blocked",
        };
        let (status, maybe_stored, retry_after, waited) = Default::default();
        Self { reaction, origin: Origin::Request, cause, error, status, maybe_stored, retry_after, waited }
    }

    pub fn blocked(error: Error) -> Self {
        Self::new(Reaction::Blocked, error)
    }

    pub fn disk(error: Error) -> Self {
        Self { origin: Origin::Disk, ..Self::blocked(error) }
    }

    pub fn of_request(mut self, id: AttemptId) -> Self {
        self.error.request_id = Some(id.request_id);
        self
    }

    pub fn reopening(self) -> Self {
        Self { reaction: Reaction::Reopen, cause: "reopen", ..self }
    }

    /// Whether it says that the service is unavailable, rather than anything about the request.
    pub fn is_outage(&self) -> bool {
        matches!(self.reaction, Reaction::Retry | Reaction::SlowDown | Reaction::Failover) && self.cause != "reopen"
    }
}
