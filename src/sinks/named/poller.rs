//! Gathers the status polls of all of a pipe's channels into one bulk call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use parking_lot::Mutex;

use crate::core::fault::AttemptId;
use crate::core::fault::Fault;
use crate::snowflake::pipe::Pipe;
use crate::snowflake::status::ChannelStatus;

/// Commits take seconds, so asking more often would gain little.
pub const POLL_INTERVAL: Duration = Duration::from_millis(250);

type Round = BoxFuture<'static, Arc<Result<HashMap<String, ChannelStatus>, Fault>>>;

/// It has no task of its own: the channels that wait on a round run it, so with none waiting nothing is polled.
pub struct Poller {
    pipe: Arc<Pipe>,
    next: Mutex<NextRound>,
}

#[derive(Default)]
struct NextRound {
    names: Vec<String>,
    round: Option<WeakShared<Round>>,
}

impl Poller {
    pub fn new(pipe: Arc<Pipe>) -> Arc<Self> {
        Arc::new(Self { pipe, next: Mutex::default() })
    }

    pub async fn status(self: &Arc<Self>, name: &str) -> Result<Option<ChannelStatus>, Fault> {
        let round = {
            let mut next = self.next.lock();
            let round = next.round.as_ref().and_then(WeakShared::upgrade).unwrap_or_else(|| {
                next.names.clear();
                self.clone().round().boxed().shared()
            });
            next.names.push(name.to_owned());
            next.round = round.downgrade();
            round
        };
        Result::as_ref(&*round.await).map(|statuses| statuses.get(name).cloned()).map_err(Fault::clone)
    }

    async fn round(self: Arc<Self>) -> <Round as Future>::Output {
        tokio::time::sleep(POLL_INTERVAL).await;
        let names = std::mem::take(&mut *self.next.lock()).names;
        Arc::new(self.pipe.statuses(&names, AttemptId::first()).await)
    }
}
