//! The machine of an unordered channel whose rows wait in memory.

use std::collections::VecDeque;
use std::time::Instant;

use super::batch::{Batch, Job, Packing};
use super::batcher::Batcher;
use super::compress::Body;
use super::machine::{Action, Input, Machine, Progress, Report, Settings};
use super::sender::{Decision, Sendable, Sender, Ticket};
use super::watermark::Watermark;
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault};

#[derive(Clone)]
pub struct Attempt {
    pub ticket: Ticket,
    pub id: AttemptId,
    pub rows: u64,
    pub body: Body,
}

pub struct Unordered {
    packing: Packing,
    batcher: Batcher,
    sender: Sender<Batch>,
    /// An entry for each job that is out. That of a split says when its batch had joined the queue.
    jobs: VecDeque<Option<Instant>>,
    settled: Watermark,
    stopped: Option<Error>,
    actions: VecDeque<Action<Attempt>>,
}

impl Sendable for Batch {
    fn history(&mut self) -> (&mut AttemptId, &mut bool) {
        (&mut self.id, &mut self.maybe_stored)
    }

    fn is_divisible(&self) -> bool {
        self.is_divisible()
    }

    fn text_bytes(&self) -> usize {
        self.body.text_len
    }
}

impl Unordered {
    pub fn new(settings: Settings, rng: fastrand::Rng) -> Self {
        let (batcher, jobs, settled, stopped, actions) = Default::default();
        Self { packing: settings.packing, batcher, sender: Sender::new(settings, rng), jobs, settled, stopped, actions }
    }

    fn pack(&mut self, job: Job, queued_at: Option<Instant>) {
        self.jobs.push_back(queued_at);
        self.sender.preparing = self.jobs.len();
        self.actions.push_back(Action::Pack(job));
    }

    fn report(&mut self, report: Report) {
        self.settled.mark(report.range.clone());
        self.actions.push_back(Action::Report(report));
    }

    fn enqueue(&mut self, now: Instant, batch: Batch, queued_at: Option<Instant>) {
        match self.stopped.clone().map_or_else(|| self.packing.check_size(&batch.body), Err) {
            Ok(()) => match queued_at {
                Some(queued_at) => self.sender.push_first(queued_at, batch),
                None => self.sender.push(now, batch),
            },
            Err(error) => {
                self.report(Report::failed(batch, error));
                self.sender.end_burst();
            }
        }
    }
}

impl Machine for Unordered {
    type Request = Attempt;
    type Reply = (Ticket, Result<(), Fault>);

    fn handle(&mut self, now: Instant, input: Input<Self::Reply>) {
        match input {
            Input::Rows(rows, since) => {
                self.sender.expect_rows_from(since);
                self.batcher.push(since, rows, self.sender.fill());
            }
            Input::EndOfTurn => self.sender.end_burst(),
            Input::Flush => self.sender.partial_is_due = true,
            Input::Packed(mut batches) => {
                let queued_at = self.jobs.pop_front().expect("a job has one result");
                self.sender.preparing = self.jobs.len();
                if queued_at.is_some() {
                    batches.reverse();
                }
                batches.into_iter().for_each(|batch| self.enqueue(now, batch, queued_at));
            }
            Input::Reply((ticket, result)) => match self.sender.conclude(now, ticket, result) {
                Some(Decision::Delivered(batch)) => {
                    let may_be_duplicated = batch.maybe_stored;
                    self.report(Report::durable(batch, may_be_duplicated));
                }
                Some(Decision::Split(batch, queued_at)) => self.pack(Job::Split(batch), Some(queued_at)),
                Some(Decision::Failed(batch, error)) => self.report(Report::failed(batch, error)),
                Some(Decision::Retrying(_, pause)) => self.actions.push_back(Action::Retrying(pause)),
                None => {}
            },
            Input::Stop(error) => {
                self.stopped = Some(error);
                self.sender.stop().into_iter().for_each(|batch| self.enqueue(now, batch, None));
            }
        }
    }

    fn poll(&mut self, now: Instant, has_socket: bool) -> Option<Action<Attempt>> {
        if self.stopped.is_some() || (has_socket && self.sender.wants_partial(now, self.batcher.open_since())) {
            self.batcher.cut();
            self.sender.note_cut();
        }
        self.sender.partial_is_due &= self.batcher.open_since().is_some();
        if let Some((batch, queued_at)) = self.sender.take_too_large() {
            self.pack(Job::Split(batch), Some(queued_at));
        }
        while let Some(rows) = self.batcher.next_ready() {
            self.pack(Job::Compress(rows), None);
        }
        self.actions.pop_front().or_else(|| match &self.stopped {
            Some(error) => self.jobs.is_empty().then(|| Action::Finish(error.clone())),
            None if has_socket => self.sender.next_attempt(now).map(|(ticket, batch)| {
                Action::Send(Attempt { ticket, id: batch.id, rows: batch.row_count(), body: batch.body.clone() })
            }),
            None => None,
        })
    }

    fn wants_socket(&self, now: Instant) -> bool {
        self.stopped.is_none() && self.sender.wants_socket(now, self.batcher.open_since())
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        self.sender.deadline(now, self.batcher.open_since())
    }

    fn progress(&self) -> Progress {
        Progress { settled: self.settled.get(), ..Progress::default() }
    }
}
