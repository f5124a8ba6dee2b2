//! One Named channel as the service keeps it. It shares no logic with the client.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};
use std::time::{Duration, Instant};

use snowfeed::core::fault::Fault;
use snowfeed::sinks::named::protocol::{Append, Commit, Opened};
use snowfeed::snowflake::errors::{Endpoint, check_health};
use snowfeed::snowflake::status::ChannelStatus;

use crate::harness::Trip;
use crate::network::{bare, coded};
use crate::sim::Sim;
use crate::workload::rows_in;

pub const FENCING_CODES: [&str; 2] = ["STALE_CONTINUATION_TOKEN_SEQUENCER", "ERR_CHANNEL_HAS_INVALID_CLIENT_SEQUENCER"];
const REQUESTS_PER_SECOND: usize = 10;
const BYTES_PER_SECOND: usize = 20_000_000;
const STATUS_LAG: Duration = Duration::from_secs(2);
const MAX_STALE_POLLS_IN_A_ROW: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Healthy,
    /// Answers 200 and commits nothing, until it is reopened.
    Swallowing,
    /// Gives this code until it is reopened.
    Invalid(&'static str),
    /// Gives this code for ever.
    Broken(&'static str),
}

struct Uncommitted {
    rows: Range<u64>,
    offset: Option<String>,
    due: Instant,
}

pub struct Service {
    pub health: Health,
    pub failover_ends: Instant,
    pub max_body_bytes: usize,
    /// This many opens still answer 200 with an unhealthy status.
    pub unhealthy_opens: u32,
    pub counts_rows: bool,
    /// The client's rows before this are committed, each once and in order.
    pub committed_before: u64,
    /// Every offset that was committed for the client's rows.
    pub own_offsets: Vec<String>,
    pub rows_by_others: u64,
    rejected_rows: u64,
    offset: Option<String>,
    /// Whether a batch with no offset clears the committed one is not documented, so both occur.
    clears_offset: bool,
    /// Nor is it documented whether an append may have no rows.
    refuses_no_rows: bool,
    client_sequencer: u64,
    row_sequencer: u64,
    last_open_sent_at: Instant,
    uncommitted: VecDeque<Uncommitted>,
    first_commit_at: Instant,
    commit_ms: RangeInclusive<u64>,
    status_before_commit: Option<(ChannelStatus, Instant)>,
    stale_polls: u32,
    last_second: VecDeque<(Instant, usize)>,
}

impl Service {
    pub fn new(sim: &mut Sim) -> Self {
        let is_new = sim.one_in(2);
        let slowest_ms = sim.one_in(8).then(|| sim.pick(&[60_000, 180_000, 600_000]));
        sim.occurred.extend(slowest_ms.map(|_| "slow commits"));
        Self {
            health: Health::Healthy,
            failover_ends: sim.now,
            max_body_bytes: usize::MAX,
            unhealthy_opens: 0,
            counts_rows: !sim.one_in(5),
            committed_before: 0,
            own_offsets: Vec::new(),
            rows_by_others: if is_new { 0 } else { 1000 },
            rejected_rows: 0,
            offset: (!is_new).then(|| "earlier".into()),
            clears_offset: sim.has_faults && sim.one_in(2),
            refuses_no_rows: sim.has_faults && sim.one_in(3),
            client_sequencer: 0,
            row_sequencer: 0,
            last_open_sent_at: sim.now,
            uncommitted: VecDeque::new(),
            first_commit_at: if is_new { sim.after_ms(0..=20_000) } else { sim.now },
            commit_ms: slowest_ms.map_or(1500..=7000, |ms| ms / 2..=ms),
            status_before_commit: None,
            stale_polls: 0,
            last_second: VecDeque::new(),
        }
    }

    pub fn commit_what_is_due(&mut self, sim: &mut Sim) {
        while self.uncommitted.front().is_some_and(|front| front.due <= sim.now)
            && let Some(Uncommitted { rows, offset, due }) = self.uncommitted.pop_front()
        {
            sim.trace(format_args!("commit {rows:?} {offset:?}"));
            let next = self.committed_before;
            ensure!(rows.start == next, "the table is no prefix: rows {rows:?} were committed where {next} was next");
            self.status_before_commit = Some((self.status(), due));
            self.committed_before = rows.end;
            if sim.one_in(20) {
                sim.note("rejected row");
                self.rejected_rows += 1;
            }
            self.own_offsets.extend(offset.clone());
            if offset.is_some() || self.clears_offset {
                self.offset = offset;
            }
        }
    }

    pub fn lose_uncommitted(&mut self, sim: &mut Sim, cause: &'static str) {
        if !std::mem::take(&mut self.uncommitted).is_empty() {
            sim.note(cause);
            sim.note("rows lost");
        }
    }

    pub fn fall_ill(&mut self, health: Health) {
        if !matches!(self.health, Health::Broken(_)) {
            self.health = health;
        }
    }

    pub fn start_session(&mut self, sim: &mut Sim) {
        self.lose_uncommitted(sim, "loss on reopen");
        (self.client_sequencer, self.row_sequencer) = (self.client_sequencer + 1, 0);
        self.fall_ill(Health::Healthy);
    }

    pub fn commit_for_rival(&mut self, row_count: u64, offset: &str) {
        self.rows_by_others += row_count;
        self.offset = Some(offset.into());
    }

    pub fn opened(&self) -> Result<Opened, Fault> {
        Ok(Opened { continuation: self.token(self.row_sequencer), commit: read(self.status())? })
    }

    pub fn open(&mut self, sim: &mut Sim, fail_on_uncommitted_rows: bool, trip: Trip) -> Result<Opened, Fault> {
        self.check_reachable(sim, Endpoint::Named)?;
        if sim.is_stormy() && sim.one_in(10) {
            sim.note("open in progress");
            return Err(coded(Endpoint::Named, 409, "ERR_OPEN_CHANNEL_IN_PROGRESS"));
        }
        // The flag is no guarantee: some opens discard uncommitted rows in spite of it.
        if fail_on_uncommitted_rows && !self.uncommitted.is_empty() && !(sim.has_faults && sim.one_in(4)) {
            sim.note("open refused for uncommitted rows");
            return Err(coded(Endpoint::Named, 409, "ERR_CHANNEL_HAS_UNCOMMITTED_DATA"));
        }
        // The last rows can commit while the open is on its way, and then nothing is left to refuse it for.
        let has_just_committed = self.status_before_commit.as_ref().is_some_and(|(_, at)| sim.now < *at + STATUS_LAG);
        ensure!(sim.has_faults || has_just_committed, "the channel was reopened with no fault");
        if trip.sent_at < self.last_open_sent_at {
            sim.note("an open overtaken by its retry");
        }
        self.last_open_sent_at = self.last_open_sent_at.max(trip.sent_at);
        self.start_session(sim);
        if self.unhealthy_opens > 0 {
            sim.note("unhealthy open");
            self.unhealthy_opens -= 1;
            self.fall_ill(Health::Invalid("STALE_PIPE_CACHE"));
        }
        self.opened()
    }

    pub fn append(&mut self, sim: &mut Sim, append: &Append, trip: Trip) -> Result<String, Fault> {
        // The client cannot know when a request that it gave up on arrives.
        if !trip.is_late {
            self.check_rate(sim, append.body.text_len);
        }
        self.check_reachable(sim, Endpoint::Named)?;
        if append.body.bytes.len() > self.max_body_bytes {
            sim.note("413");
            return Err(coded(Endpoint::Named, 413, "REQUEST_BODY_TOO_LARGE"));
        }
        if append.rows == 0 && self.refuses_no_rows {
            sim.note("empty append refused");
            return Err(coded(Endpoint::Named, 400, "INVALID_REQUEST"));
        }
        let (client, row) = append.continuation.split_once('_').expect("the service made this token");
        let (client, row): (u64, u64) = (client.parse().expect("a number"), row.parse().expect("a number"));
        if client != self.client_sequencer {
            return Err(coded(Endpoint::Named, 400, sim.pick(&FENCING_CODES)));
        }
        if let Health::Invalid(code) | Health::Broken(code) = self.health {
            return Err(coded(Endpoint::Named, sim.pick(&[400, 409]), code));
        }
        if row < self.row_sequencer {
            sim.note("discard on a used token");
            return Ok(self.token(row + 1));
        }
        ensure!(append.rows > 0, "a probe used up a token");
        self.row_sequencer += 1;
        if self.health == Health::Swallowing {
            sim.note("rows lost");
        } else {
            let (offset, due) = (append.offsets.end.as_deref().map(Into::into), sim.after_ms(self.commit_ms.clone()));
            let due = due.max(self.uncommitted.back().map_or(self.first_commit_at, |last| last.due));
            self.uncommitted.push_back(Uncommitted { rows: rows_in(&append.body), offset, due });
        }
        Ok(self.token(self.row_sequencer))
    }

    pub fn poll(&mut self, sim: &mut Sim) -> Result<Option<Commit>, Fault> {
        self.check_reachable(sim, Endpoint::Pipe)?;
        if sim.is_stormy() && self.stale_polls < MAX_STALE_POLLS_IN_A_ROW && sim.one_in(8) {
            self.stale_polls += 1;
            let recent = self.status_before_commit.as_ref().filter(|(_, at)| sim.now < *at + STATUS_LAG);
            sim.note(if recent.is_some() { "stale poll" } else { "channel not listed" });
            return recent.map(|(status, _)| read(status.clone())).transpose();
        }
        read(self.status()).map(Some)
    }

    /// The cap on stale polls counts those that the client heard.
    pub fn on_poll_heard(&mut self, commit: Option<&Commit>) {
        if commit.is_some_and(|commit| commit.offset == self.offset) {
            self.stale_polls = 0;
        }
    }

    fn check_reachable(&self, sim: &mut Sim, endpoint: Endpoint) -> Result<(), Fault> {
        if sim.now < self.failover_ends {
            sim.note("410");
            return Err(bare(endpoint, 410));
        }
        Ok(())
    }

    fn check_rate(&mut self, sim: &mut Sim, text_bytes: usize) {
        self.last_second.retain(|(at, _)| sim.now < *at + Duration::from_secs(1));
        self.last_second.push_back((sim.now, text_bytes));
        let (requests, bytes) = (self.last_second.len(), self.last_second.iter().map(|(_, size)| size).sum::<usize>());
        ensure!(requests <= REQUESTS_PER_SECOND, "provoked a 429 with {requests} requests in a second");
        ensure!(bytes <= BYTES_PER_SECOND, "provoked a 429 with {bytes} bytes in a second");
        if requests == REQUESTS_PER_SECOND {
            sim.note("at the request limit");
        }
        if bytes == BYTES_PER_SECOND {
            sim.note("at the byte limit");
        }
    }

    fn token(&self, row_sequencer: u64) -> String {
        format!("{}_{row_sequencer}", self.client_sequencer)
    }

    fn status(&self) -> ChannelStatus {
        let code = match self.health {
            Health::Healthy | Health::Swallowing => "SUCCESS",
            Health::Invalid(code) | Health::Broken(code) => code,
        };
        ChannelStatus {
            status_code: Some(code.into()),
            latest_committed_offset_token: self.offset.clone(),
            rows_parsed_count: self.counts_rows.then_some((self.rows_by_others + self.committed_before) as f64),
            rows_error_count: Some(self.rejected_rows as f64),
            last_error_message: (self.rejected_rows > 0).then(|| "Failed to cast a value.".into()),
            ..ChannelStatus::default()
        }
    }
}

fn read(status: ChannelStatus) -> Result<Commit, Fault> {
    check_health(&status)?;
    let rows_parsed = status.rows_parsed_count.map(|rows| rows as u64);
    Ok(Commit { offset: status.latest_committed_offset_token, rows_parsed })
}
