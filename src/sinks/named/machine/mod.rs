//! A Named channel's decisions. `tests/simulation` drives them against a model of the service.

mod commits;
mod recovery;
mod sending;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::log::{Log, Mismatch, PollMatch};
use super::pacer::Pacer;
use super::protocol::{Append, Commit, Opened, Reply, Request};
use super::silence::Silence;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{AttemptId, Fault, Reaction};
use crate::core::retry::Retry;
use crate::pipeline::batch::{Batch, Job};
use crate::pipeline::batcher::{Batcher, Fill};
use crate::pipeline::compress::Body;
use crate::pipeline::congestion::Congestion;
use crate::pipeline::machine::{Action, Input, Machine, Progress, Report, Settings};
use crate::snowflake::errors::holds_uncommitted_rows;

pub const MAX_REOPENS_WITHOUT_PROGRESS: u32 = 6;
/// While a recovery waits for rows that the service still holds, it asks again this often.
const BETWEEN_PATIENT_OPENS: Duration = Duration::from_secs(1);
/// A status can be briefly out of date.
const FOREIGN_POLLS_BEFORE_FAILING: u32 = 3;

pub struct Named {
    settings: Settings,
    batcher: Batcher,
    open_is_due: bool,
    jobs_out: usize,
    log: Log,
    pacer: Pacer,
    congestion: Congestion,
    /// `None` while the channel must be reopened.
    continuation: Option<String>,
    last_accepted: Option<Append>,
    /// The service has refused an append of no rows without looking at its token, so a probe has to repeat a batch.
    probes_need_rows: bool,
    reopening: Reopening,
    call: Call,
    retry: Retry,
    /// For the probe or reopen that is being retried. A batch carries its own.
    call_id: AttemptId,
    reopens_without_progress: u32,
    /// An append and a poll can both hear of one bad state, which still takes only one reopen.
    next_reopen_is_counted: bool,
    commits: CommitTracker,
    stopped: Option<Error>,
    settled_before: u64,
    actions: VecDeque<Action<Request>>,
    rng: fastrand::Rng,
}

/// Appends, probes and reopens go one at a time.
enum Call {
    Idle {
        from: Instant,
    },
    Appending {
        since: Instant,
        append: Append,
    },
    /// An append under a used token. The service discards it, unless it answers that another writer took over.
    Probing {
        since: Instant,
        text_bytes: usize,
    },
    Reopening {
        since: Instant,
    },
}

/// What is known of the reopen that is under way.
#[derive(Default)]
struct Reopening {
    /// Only silence has called for it, so the channel may be sound.
    is_for_silence: bool,
    /// The token to go on with if the service refuses the open. It is gone once an attempt may have taken effect.
    continuation: Option<String>,
    /// When the service first said that it still holds rows.
    refused_since: Option<Instant>,
}

/// Following the committed offset.
struct CommitTracker {
    poll: Poll,
    retry: Retry,
    last_error: Option<String>,
    foreign_polls: u32,
    silence: Silence,
    /// The service's row count, less this channel's own committed rows.
    rows_by_others: Option<u64>,
    /// The service's row count at the last commit that was believed.
    rows_seen: Option<u64>,
    /// The row count has disagreed with a commit that proved to be ours, so it cannot convict a rival.
    count_has_drifted: bool,
    /// A commit whose offset is ours but whose row count is not. A rival may use the same offsets, so it waits
    /// for proof, in the form of any append that is sent afterwards and accepted.
    doubted: Option<(Commit, Instant)>,
}

impl CommitTracker {
    fn count_disagrees(&self, commit: &Commit, row: u64) -> bool {
        commit.rows_parsed.zip(self.rows_by_others).is_some_and(|(rows, others)| rows != others + row)
    }

    fn count_went_back(&self, commit: &Commit) -> bool {
        commit.rows_parsed.zip(self.rows_seen).is_some_and(|(rows, seen)| rows < seen)
    }
}

enum Poll {
    Idle { from: Instant },
    InFlight { since: Instant, predates_reopen: bool },
}

impl Named {
    pub fn new(settings: Settings, opened: Opened, now: Instant, rng: fastrand::Rng) -> Self {
        let Commit { offset, rows_parsed } = opened.commit;
        Self {
            settings,
            batcher: Batcher::default(),
            open_is_due: false,
            jobs_out: 0,
            log: Log::new(offset),
            pacer: Pacer::default(),
            congestion: Congestion::default(),
            continuation: Some(opened.continuation),
            last_accepted: None,
            probes_need_rows: false,
            reopening: Reopening::default(),
            call: Call::Idle { from: now },
            retry: Retry::default(),
            call_id: AttemptId::first(),
            reopens_without_progress: 0,
            next_reopen_is_counted: false,
            commits: CommitTracker {
                poll: Poll::Idle { from: now },
                retry: Retry::default(),
                last_error: None,
                foreign_polls: 0,
                silence: Silence::new(now),
                rows_by_others: rows_parsed,
                rows_seen: rows_parsed,
                count_has_drifted: false,
                doubted: None,
            },
            stopped: None,
            settled_before: 0,
            actions: VecDeque::new(),
            rng,
        }
    }

    fn pack(&mut self, job: Job) {
        self.jobs_out += 1;
        self.actions.push_back(Action::Pack(job));
    }

    /// A refusal of the rows is the channel's own failure. Other causes keep their code.
    fn fail_with(&mut self, fault: &Fault, mut error: Error) {
        if matches!(fault.reaction, Reaction::Refused | Reaction::Split) {
            error.code = ErrorCode::InvalidChannelError;
        }
        self.fail(error);
    }

    /// One failed batch fails them all, so that no later offset commits over a gap.
    fn fail(&mut self, mut error: Error) {
        error.message += &format!(
            " The last offset known to be committed is {}. Open the channel again and resume from the offset it gives.",
            show(self.log.committed())
        );
        self.stop(error);
    }

    fn stop(&mut self, error: Error) {
        if let (Call::Appending { .. }, Some(batch)) = (&self.call, self.log.next_to_send_mut()) {
            batch.maybe_stored = true;
        }
        self.stopped.get_or_insert(error);
    }

    /// Rows are reported in order.
    fn report(&mut self, report: Report) {
        self.settled_before = report.range.end;
        self.actions.push_back(Action::Report(report));
    }
}

fn show(offset: Option<&str>) -> String {
    offset.map_or("none".into(), |offset| format!("{offset:?}"))
}

impl Machine for Named {
    type Request = Request;
    type Reply = Reply;

    fn handle(&mut self, now: Instant, input: Input<Reply>) {
        match input {
            Input::Rows(rows, since) => {
                self.batcher.push(since, rows, Fill::bytes(self.congestion.fill_bytes(self.settings.fill.bytes)));
            }
            Input::EndOfTurn | Input::Flush => self.open_is_due = self.batcher.open_since().is_some(),
            Input::Packed(batches) => {
                self.jobs_out -= 1;
                batches.into_iter().for_each(|batch| self.log.insert(batch));
            }
            Input::Reply(_) if self.stopped.is_some() => {}
            Input::Reply(Reply::Appended(result)) => self.on_appended(now, result),
            Input::Reply(Reply::Reopened(result)) => self.on_reopened(now, result),
            Input::Reply(Reply::Polled(result)) => self.on_polled(now, result),
            Input::Stop(error) => self.stop(error),
        }
    }

    fn poll(&mut self, now: Instant, _: bool) -> Option<Action<Request>> {
        if self.stopped.is_none()
            && let Some(request) = self.next_call(now).or_else(|| self.next_poll(now))
        {
            return Some(Action::Request(request));
        }
        if self.stopped.is_some() || self.cut_at().is_some_and(|at| at <= now) {
            self.batcher.cut();
            self.open_is_due = false;
        }
        while let Some(rows) = self.batcher.next_ready() {
            self.pack(Job::Compress(rows));
        }
        let ending = self.stopped.clone().filter(|_| self.jobs_out == 0);
        if let Some(error) = &ending {
            for batch in self.log.take_all() {
                // The other batches fail only because this one did.
                let is_row_at_fault = error.is_row_at_fault && batch.range.start == self.log.accepted_before();
                self.report(Report::failed(batch, Error { is_row_at_fault, ..error.clone() }));
            }
        }
        self.actions.pop_front().or(ending.map(Action::Finish))
    }

    /// Its batches are cut by its pace, so each call gets a socket for itself.
    fn wants_socket(&self, _: Instant) -> bool {
        false
    }

    fn progress(&self) -> Progress {
        Progress {
            accepted: self.log.accepted_before(),
            settled: self.settled_before,
            committed_offset: self.log.committed().map(str::to_owned),
            last_poll_error: self.commits.last_error.clone(),
            is_recovering: self.continuation.is_none() && self.stopped.is_none(),
            ..Progress::default()
        }
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        [self.cut_at(), self.next_call_at(), self.next_poll_at()].into_iter().flatten().filter(|at| *at > now).min()
    }
}
