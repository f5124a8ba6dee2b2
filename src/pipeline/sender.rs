//! At-least-once sending with a window of concurrent requests. It is the same for rows in memory and rows on disk.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::batcher::Fill;
use super::congestion::Congestion;
use super::machine::Settings;
use super::throttle::Throttle;
use crate::core::error::Error;
use crate::core::fault::{AttemptId, Fault, Origin, Reaction};
use crate::core::retry::{Pause, Retry};

/// What one request carries.
pub trait Sendable {
    /// The next attempt's id, and whether an earlier attempt may have stored the rows.
    fn history(&mut self) -> (&mut AttemptId, &mut bool);
    fn is_divisible(&self) -> bool;
    fn text_bytes(&self) -> usize;
}

/// Matches a reply to its attempt.
pub type Ticket = u64;

pub enum Decision<'a, T> {
    Delivered(T),
    /// With the time at which it joined the queue. Its parts have waited as long.
    Split(T, Instant),
    Failed(T, Error),
    Retrying(&'a T, Pause),
}

pub struct Sender<T> {
    settings: Settings,
    /// How many batches the owner is making ready to `push`.
    pub preparing: usize,
    /// The owner's partial batch leaves as soon as there is a slot for it.
    pub partial_is_due: bool,
    /// The last reply that let a partial batch leave, unless one has left since.
    unused_reply_at: Option<Instant>,
    queue: VecDeque<(T, Instant)>,
    /// A batch keeps its slot while it backs off, so an outage gathers large batches instead of many small ones.
    slots: Vec<Slot<T>>,
    last_ticket: Ticket,
    throttle: Throttle,
    congestion: Congestion,
    /// How long retries have gone on since the last success. Batches that waited behind them share that time.
    outage: Duration,
    is_breaker_open: bool,
    rng: fastrand::Rng,
}

struct Slot<T> {
    item: T,
    queued_at: Instant,
    retry: Retry,
    state: SlotState,
}

#[derive(Clone, Copy)]
enum SlotState {
    InFlight { ticket: Ticket, since: Instant },
    BackingOff { until: Instant },
}

impl<T> Slot<T> {
    fn backs_off_until(&self) -> Option<Instant> {
        if let SlotState::BackingOff { until } = self.state { Some(until) } else { None }
    }
}

impl<T: Sendable> Sender<T> {
    pub fn new(settings: Settings, rng: fastrand::Rng) -> Self {
        Self {
            settings,
            preparing: 0,
            partial_is_due: false,
            unused_reply_at: None,
            queue: VecDeque::new(),
            slots: Vec::new(),
            last_ticket: 0,
            throttle: Throttle::default(),
            congestion: Congestion::default(),
            outage: Duration::ZERO,
            is_breaker_open: false,
            rng,
        }
    }

    pub fn fill(&self) -> Fill {
        let Settings { fill, sends_when_idle, .. } = self.settings;
        let bytes = self.congestion.fill_bytes(self.throttle.fill_bytes(fill.bytes));
        if sends_when_idle { Fill { bytes, ..fill } } else { fill }
    }

    fn window(&self) -> usize {
        self.congestion.window(self.throttle.window(self.settings.max_in_flight))
    }

    fn is_too_large(&self, item: &T) -> bool {
        let Settings { splits_when_slow, fill, .. } = self.settings;
        let usual_fill = self.throttle.fill_bytes(fill.bytes);
        splits_when_slow && item.is_divisible() && self.congestion.is_too_large(item.text_bytes(), usual_fill)
    }

    /// Gives the batch that would be sent next, if it was cut before the link turned slow and should be split first.
    pub fn take_too_large(&mut self) -> Option<(T, Instant)> {
        self.queue
            .front()
            .filter(|(item, _)| self.preparing == 0 && self.has_free_slot() && self.is_too_large(item))?;
        self.queue.pop_front()
    }

    pub fn push(&mut self, now: Instant, item: T) {
        self.queue.push_back((item, now));
    }

    /// The parts of a split go first, because their batch holds on to its memory or its disk until they are done.
    pub fn push_first(&mut self, queued_at: Instant, item: T) {
        self.queue.push_front((item, queued_at));
    }

    pub fn queued(&self) -> impl Iterator<Item = &T> {
        self.queue.iter().map(|(item, _)| item)
    }

    pub fn in_flight(&self) -> usize {
        self.slots.iter().filter(|slot| slot.backs_off_until().is_none()).count()
    }

    fn is_idle(&self) -> bool {
        self.preparing + self.queue.len() + self.slots.len() == 0
    }

    /// No more rows are coming for now, so an idle channel has nothing to wait for.
    pub fn end_burst(&mut self) {
        self.partial_is_due |= self.settings.sends_when_idle && self.is_idle();
    }

    /// Rows that were waiting in JavaScript when a reply came are as due as if they had been waiting here.
    pub fn expect_rows_from(&mut self, since: Instant) {
        self.partial_is_due |= self.unused_reply_at.take().is_some_and(|at| since <= at);
    }

    pub fn note_cut(&mut self) {
        self.unused_reply_at = None;
    }

    fn linger_ends(&self, partial_since: Option<Instant>) -> Option<Instant> {
        let since = partial_since.filter(|_| !self.is_idle() || !self.settings.sends_when_idle)?;
        Some(since + self.throttle.linger(self.settings.linger))
    }

    fn may_send(&self, now: Instant) -> bool {
        self.in_flight() < self.window() && self.throttle.paused_until(now).is_none()
    }

    fn has_free_slot(&self) -> bool {
        self.slots.len() < if self.is_breaker_open { 1 } else { self.window() }
    }

    fn rested_slot(&self, now: Instant) -> Option<usize> {
        self.slots.iter().position(|slot| slot.backs_off_until().is_some_and(|until| until <= now))
    }

    /// Whether the next socket should go to the owner's partial batch, which got its first row at `partial_since`.
    pub fn wants_partial(&self, now: Instant, partial_since: Option<Instant>) -> bool {
        let is_due = self.partial_is_due || self.linger_ends(partial_since).is_some_and(|end| end <= now);
        let is_next = self.preparing == 0 && self.queue.is_empty() && self.rested_slot(now).is_none();
        partial_since.is_some() && is_due && is_next && self.has_free_slot() && self.may_send(now)
    }

    pub fn wants_socket(&self, now: Instant, partial_since: Option<Instant>) -> bool {
        let has_new = self.has_free_slot() && self.preparing + self.queue.len() > 0;
        self.wants_partial(now, partial_since) || (self.may_send(now) && (has_new || self.rested_slot(now).is_some()))
    }

    pub fn next_attempt(&mut self, now: Instant) -> Option<(Ticket, &T)> {
        if !self.may_send(now) {
            return None;
        }
        let state = SlotState::InFlight { ticket: self.last_ticket + 1, since: now };
        let index = match self.rested_slot(now) {
            Some(index) => index,
            None if !self.has_free_slot() || self.is_too_large(&self.queue.front()?.0) => return None,
            None => {
                let (item, queued_at) = self.queue.pop_front()?;
                self.slots.push(Slot { item, queued_at, retry: Retry::default(), state });
                self.slots.len() - 1
            }
        };
        self.last_ticket += 1;
        let slot = &mut self.slots[index];
        slot.state = state;
        slot.retry.spend_at_least(self.outage.min(now - slot.queued_at));
        Some((self.last_ticket, &slot.item))
    }

    /// The index of the attempt's slot, and when it began.
    fn find_attempt(&self, ticket: Ticket) -> Option<(usize, Instant)> {
        self.slots.iter().enumerate().find_map(|(index, slot)| match slot.state {
            SlotState::InFlight { ticket: its, since } if its == ticket => Some((index, since)),
            _ => None,
        })
    }

    fn take_slot(&mut self, ticket: Ticket) -> Option<(Slot<T>, Instant)> {
        self.find_attempt(ticket).map(|(index, since)| (self.slots.remove(index), since))
    }

    /// What an attempt in flight carries.
    pub fn attempted(&mut self, ticket: Ticket) -> Option<&mut T> {
        self.find_attempt(ticket).map(|(index, _)| &mut self.slots[index].item)
    }

    /// Gives up an attempt that was never made.
    pub fn withdraw(&mut self, ticket: Ticket) -> Option<(T, Instant)> {
        self.partial_is_due |= self.settings.sends_when_idle;
        let (Slot { item, queued_at, .. }, _) = self.take_slot(ticket)?;
        Some((item, queued_at))
    }

    /// Ends an attempt with no outcome and frees its slot. `other` makes the next one, and counts on from the time spent.
    pub fn hand_over(&mut self, now: Instant, ticket: Ticket, other: &mut Self) {
        let Some((mut slot, since)) = self.take_slot(ticket) else { return };
        slot.retry.spend_at_least(slot.retry.spent() + (now - since).min(self.settings.retry.attempt));
        other.slots.push(Slot { state: SlotState::BackingOff { until: now }, ..slot });
    }

    /// Gives nothing for a reply that comes after `stop`.
    pub fn conclude(&mut self, now: Instant, ticket: Ticket, result: Result<(), Fault>) -> Option<Decision<'_, T>> {
        let (Slot { mut item, queued_at, mut retry, .. }, since) = self.take_slot(ticket)?;
        let sends_when_idle = self.settings.sends_when_idle;
        self.partial_is_due |= sends_when_idle;
        self.unused_reply_at = sends_when_idle.then_some(now);
        self.is_breaker_open = result.as_ref().is_err_and(|fault| fault.origin == Origin::Breaker);
        let Err(fault) = result else {
            self.outage = Duration::ZERO;
            self.throttle.succeeded(now);
            self.congestion.succeeded(now - since, self.settings.retry.attempt);
            return Some(Decision::Delivered(item));
        };
        *item.history().1 |= fault.maybe_stored;
        if fault.reaction == Reaction::Split && item.is_divisible() {
            return Some(Decision::Split(item, queued_at));
        }
        let next = retry.after(&fault, now - since, self.settings.retry, &mut self.rng);
        if fault.is_outage() {
            self.outage = self.outage.max(retry.spent());
        }
        if next.is_err() && fault.is_outage() {
            // Smaller requests have not helped, and would only make the rest of the queue take longer to fail.
            self.congestion = Congestion::default();
        }
        let is_slow = sends_when_idle && next.is_ok() && self.congestion.failed(&fault, now - since, item.text_bytes());
        // The first retry has the same bytes, because one lost reply says little about the link.
        if is_slow && next.as_ref().is_ok_and(|pause| pause.failures > 1) && self.is_too_large(&item) {
            return Some(Decision::Split(item, queued_at));
        }
        if fault.reaction == Reaction::SlowDown {
            self.throttle.slow_down(now, fault.retry_after.filter(|_| next.is_ok()));
            self.partial_is_due &= !sends_when_idle || next.is_err();
            self.unused_reply_at.take_if(|_| next.is_ok());
        }
        Some(match next {
            Ok(pause) => {
                item.history().0.count(&fault);
                let state = SlotState::BackingOff { until: now + pause.duration };
                self.slots.push(Slot { item, queued_at, retry, state });
                Decision::Retrying(&self.slots[self.slots.len() - 1].item, pause)
            }
            Err(error) => Decision::Failed(item, error),
        })
    }

    /// Ends every backoff.
    pub fn retry_at_once(&mut self, now: Instant) {
        for slot in self.slots.iter_mut().filter(|slot| slot.backs_off_until().is_some()) {
            slot.state = SlotState::BackingOff { until: now };
        }
    }

    /// Gives back everything that it holds. An attempt in flight may still store its rows.
    pub fn stop(&mut self) -> Vec<T> {
        let in_slots = std::mem::take(&mut self.slots).into_iter().map(|mut slot| {
            *slot.item.history().1 |= slot.backs_off_until().is_none();
            slot.item
        });
        in_slots.chain(self.queue.drain(..).map(|(item, _)| item)).collect()
    }

    pub fn deadline(&self, now: Instant, partial_since: Option<Instant>) -> Option<Instant> {
        let others = [self.linger_ends(partial_since), self.throttle.paused_until(now)];
        self.slots.iter().map(Slot::backs_off_until).chain(others).flatten().filter(|at| *at > now).min()
    }
}
