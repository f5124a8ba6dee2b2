//! Keeps a channel under the service's limits, however the service counts them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub const MAX_REQUESTS_PER_SECOND: usize = 10;
pub const MAX_TEXT_BYTES_PER_SECOND: usize = 20_000_000;
/// Five such batches fill a second, so the limit is reached with round trips of up to 200 ms.
pub const FILL_BYTES: usize = MAX_TEXT_BYTES_PER_SECOND / 5;

const WINDOW: Duration = Duration::from_secs(1);
/// Spreading requests out lets rows gather, instead of spending the second's allowance on ten tiny batches.
const SPACING: Duration = Duration::from_millis(1000 / MAX_REQUESTS_PER_SECOND as u64);

#[derive(Default)]
pub struct Pacer {
    last_sent: Option<Instant>,
    /// A request counts from its reply, the latest moment at which the service can have counted it.
    recent: VecDeque<(Instant, usize)>,
}

impl Pacer {
    pub fn record(&mut self, sent: Instant, answered: Instant, text_bytes: usize) {
        self.last_sent = Some(sent);
        self.recent.push_front((answered, text_bytes));
        self.recent.truncate(MAX_REQUESTS_PER_SECOND);
    }

    /// `None` if nothing has been sent yet.
    pub fn earliest(&self, text_bytes: usize) -> Option<Instant> {
        let mut total = text_bytes;
        let must_age_out = self.recent.iter().enumerate().find(|(newer, (_, bytes))| {
            total += bytes;
            newer + 1 == MAX_REQUESTS_PER_SECOND || total > MAX_TEXT_BYTES_PER_SECOND
        });
        must_age_out.map(|(_, (answered, _))| *answered + WINDOW).max(self.last_sent.map(|sent| sent + SPACING))
    }
}
