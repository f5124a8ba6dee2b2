//! At-least-once delivery with concurrent requests. A destination supplies only the call that sends one body.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

use super::batch::{AttemptId, Batch, Job};
use super::batcher::{Batcher, Fill};
use super::compress::Body;
use super::machine::{Action, Input, Machine, Report, Settings};
use super::retry::{Fault, Reaction, Retry};
use super::throttle::Throttle;
use crate::error::Error;

pub trait Destination: Send + Sync + 'static {
    /// Whether it drops a request whose id it has seen. A spool then keeps each batch's rows and id together.
    const DEDUPLICATES: bool = false;

    /// One attempt. `Ok` means that the rows are durable.
    fn send(&self, attempt: Attempt) -> impl Future<Output = Result<(), Fault>> + Send;
}

pub struct Attempt {
    pub id: AttemptId,
    pub range: Range<u64>,
    pub body: Body,
    pub appended_at: SystemTime,
}

pub struct Outcome {
    pub id: AttemptId,
    pub result: Result<(), Fault>,
}

pub struct Unordered {
    settings: Settings,
    batcher: Batcher,
    /// The partial batch leaves as soon as there is a slot for it.
    open_is_due: bool,
    jobs_out: usize,
    queue: VecDeque<(Batch, Instant)>,
    /// A batch keeps its slot while it backs off, so an outage gathers large batches instead of many small ones.
    slots: Vec<Slot>,
    throttle: Throttle,
    /// How long retries have gone on since the last success. Batches that queued behind them share that time.
    outage: Duration,
    stopped: Option<Error>,
    actions: VecDeque<Action<Attempt>>,
    rng: fastrand::Rng,
}

struct Slot {
    batch: Batch,
    retry: Retry,
    state: SlotState,
}

#[derive(Clone, Copy)]
enum SlotState {
    InFlight { since: Instant },
    BackingOff { until: Instant },
}

impl Unordered {
    pub fn new(settings: Settings, rng: fastrand::Rng) -> Self {
        Self {
            settings,
            batcher: Batcher::default(),
            open_is_due: false,
            jobs_out: 0,
            queue: VecDeque::new(),
            slots: Vec::new(),
            throttle: Throttle::default(),
            outage: Duration::ZERO,
            stopped: None,
            actions: VecDeque::new(),
            rng,
        }
    }

    fn batches_under_way(&self) -> usize {
        self.jobs_out + self.queue.len() + self.slots.len()
    }

    fn window(&self) -> usize {
        self.throttle.window(self.settings.max_in_flight)
    }

    fn fill(&self) -> Fill {
        let Settings { fill, sends_when_idle, .. } = self.settings;
        if sends_when_idle { Fill { bytes: self.throttle.fill_bytes(fill.bytes), ..fill } } else { fill }
    }

    fn linger_ends(&self) -> Option<Instant> {
        let since =
            self.batcher.open_since().filter(|_| self.batches_under_way() > 0 || !self.settings.sends_when_idle)?;
        Some(since + self.throttle.linger(self.settings.linger))
    }

    fn pack(&mut self, job: Job) {
        self.jobs_out += 1;
        self.actions.push_back(Action::Pack(job));
    }

    fn fail(&mut self, batch: Batch, error: Error) {
        self.actions.push_back(Action::Report(Report::failed(batch, error)));
    }

    fn enqueue(&mut self, now: Instant, batch: Batch) {
        let max_body_bytes = self.settings.packing.max_body_bytes;
        if let Some(error) = self.stopped.clone() {
            self.fail(batch, error);
        } else if batch.body.bytes.len() > max_body_bytes {
            let error = batch.too_large(max_body_bytes);
            self.fail(batch, error);
            self.open_is_due |= self.settings.sends_when_idle;
        } else {
            self.queue.push_back((batch, now));
        }
    }

    fn conclude(&mut self, now: Instant, outcome: Outcome) {
        let Some(index) = self.slots.iter().position(|slot| slot.batch.id == outcome.id) else { return };
        let Slot { mut batch, mut retry, state } = self.slots.remove(index);
        let SlotState::InFlight { since } = state else { unreachable!("an attempt has one outcome") };
        self.open_is_due |= self.settings.sends_when_idle;

        let Err(fault) = outcome.result else {
            self.outage = Duration::ZERO;
            self.throttle.succeeded(now);
            let may_be_duplicated = batch.maybe_stored;
            return self.actions.push_back(Action::Report(Report { may_be_duplicated, ..Report::durable(batch) }));
        };
        batch.maybe_stored |= fault.maybe_stored;
        if fault.reaction == Reaction::Split && batch.is_divisible() {
            return self.pack(Job::Split(batch));
        }
        let next = retry.after(&fault, now - since, self.settings.retry, &mut self.rng);
        self.outage = self.outage.max(retry.spent());
        if fault.reaction == Reaction::SlowDown {
            self.throttle.slow_down(now, fault.retry_after.filter(|_| next.is_ok()));
            self.open_is_due &= !self.settings.sends_when_idle;
        }
        match next {
            Ok(pause) => self.slots.push(Slot { batch, retry, state: SlotState::BackingOff { until: now + pause } }),
            Err(error) => {
                self.open_is_due |= self.settings.sends_when_idle;
                self.fail(batch, error);
            }
        }
    }

    fn stop(&mut self, error: Error) {
        for Slot { mut batch, state, .. } in std::mem::take(&mut self.slots) {
            batch.maybe_stored |= matches!(state, SlotState::InFlight { .. });
            self.fail(batch, error.clone());
        }
        while let Some((batch, _)) = self.queue.pop_front() {
            self.fail(batch, error.clone());
        }
        self.stopped = Some(error);
    }

    fn cut_batches(&mut self, now: Instant) {
        let is_due = self.open_is_due || self.linger_ends().is_some_and(|end| end <= now);
        if self.stopped.is_some() || (is_due && self.batches_under_way() < self.window()) {
            self.batcher.cut();
        }
        self.open_is_due = is_due && self.batcher.open_since().is_some();
        while let Some(rows) = self.batcher.next_ready() {
            self.pack(Job::Compress(rows));
        }
    }

    fn next_attempt(&mut self, now: Instant) -> Option<Attempt> {
        let in_flight = self.slots.iter().filter(|slot| matches!(slot.state, SlotState::InFlight { .. })).count();
        if in_flight >= self.window() || self.throttle.paused_until(now).is_some() {
            return None;
        }
        let state = SlotState::InFlight { since: now };
        let is_rested = |slot: &Slot| matches!(slot.state, SlotState::BackingOff { until } if until <= now);
        let batch = if let Some(index) = self.slots.iter().position(is_rested) {
            let slot = &mut self.slots[index];
            slot.state = state;
            slot.batch.id.retry_count += 1;
            &slot.batch
        } else if self.slots.len() < self.window() {
            let (batch, queued_at) = self.queue.pop_front()?;
            self.slots.push(Slot { batch, retry: Retry::having_spent(self.outage.min(now - queued_at)), state });
            &self.slots.last()?.batch
        } else {
            return None;
        };
        Some(Attempt {
            id: batch.id,
            range: batch.range.clone(),
            body: batch.body.clone(),
            appended_at: batch.charge.since(),
        })
    }
}

impl Machine for Unordered {
    type Request = Attempt;
    type Reply = Outcome;

    fn handle(&mut self, now: Instant, input: Input<Outcome>) {
        match input {
            Input::Rows(rows) => self.batcher.push(now, rows, self.fill()),
            Input::Resend(rows, request_id) => {
                self.batcher.cut();
                self.pack(Job::Restore(rows, request_id));
            }
            Input::EndOfTurn => self.open_is_due |= self.settings.sends_when_idle && self.batches_under_way() == 0,
            Input::Flush => self.open_is_due = true,
            Input::Packed(batches) => {
                self.jobs_out -= 1;
                batches.into_iter().for_each(|batch| self.enqueue(now, batch));
            }
            Input::Reply(outcome) => self.conclude(now, outcome),
            Input::Stop(error) => self.stop(error),
        }
    }

    fn poll(&mut self, now: Instant) -> Option<Action<Attempt>> {
        self.cut_batches(now);
        if let Some(action) = self.actions.pop_front() {
            return Some(action);
        }
        match &self.stopped {
            Some(error) => (self.jobs_out == 0).then(|| Action::Finish(error.clone())),
            None => self.next_attempt(now).map(Action::Request),
        }
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        let backoffs = self.slots.iter().filter_map(|slot| match slot.state {
            SlotState::BackingOff { until } => Some(until),
            SlotState::InFlight { .. } => None,
        });
        backoffs.chain(self.linger_ends()).chain(self.throttle.paused_until(now)).filter(|at| *at > now).min()
    }
}
