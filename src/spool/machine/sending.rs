//! From the disk to the destination.

use super::*;

impl Spooled {
    /// Nothing extends the open batch after this, so every attempt and every replay has the same rows.
    pub(super) fn seal(&mut self, now: Instant) {
        self.sender.preparing -= usize::from(std::mem::take(&mut self.is_sealing));
        if let Some((key, _)) = self.open.take() {
            self.enqueue(now, key);
        }
    }

    pub(super) fn enqueue(&mut self, now: Instant, key: BatchKey) {
        let Stored { batch, first_row, .. } = &self.batches[&key];
        // An earlier owner may have sent an adopted batch.
        let maybe_stored = first_row.is_none();
        let id = AttemptId { request_id: batch.request_id, retry_count: maybe_stored.into() };
        self.sender.push(now, Part::whole(batch, id, maybe_stored));
    }

    pub(super) fn open_since(&self) -> Option<Instant> {
        self.open.map(|(_, since)| since).filter(|_| !self.is_sealing)
    }

    /// A table may always have one attempt, so a stuck one cannot hold up the others with the memory that it uses.
    pub(super) fn may_send(&self) -> bool {
        let has_memory = |sending: &Share| self.sender.in_flight() == 0 || sending.room().0 > 0;
        let has_memory = if let Storage::Log { sending, .. } = &self.storage { has_memory(sending) } else { true };
        self.stopped.is_none() && self.endings.len() < MAX_UNSETTLED && has_memory
    }

    pub(super) fn next_attempt(&mut self, now: Instant) -> Option<Attempt> {
        if self.sender.wants_partial(now, self.open_since()) {
            if !self.writing.is_empty() {
                self.is_sealing = true;
                self.sender.preparing += 1;
            } else {
                self.seal(now);
            }
            self.sender.partial_is_due = false;
        }
        // This comes after the seal, because that batch may have grown before the link turned slow.
        while let Some((part, queued_at)) = self.sender.take_too_large() {
            self.split(&part, queued_at);
        }
        let (ticket, part) = self.sender.next_attempt(now)?;
        let batch = &self.batches[&part.key].batch;
        let is_compressed = self.settings.packing.compression.content_encoding().is_some();
        let bytes = if is_compressed { batch.disk_bytes } else { batch.text_bytes };
        let charge = match &self.storage {
            Storage::Log { sending, .. } => Some(sending.charge(bytes, batch.appended_at)),
            Storage::Files => None,
        };
        Some(Attempt { ticket, id: part.id, key: part.key, rows: part.rows.clone(), charge, is_aside: false })
    }

    pub(super) fn next_attempt_aside(&mut self, now: Instant) -> Option<Attempt> {
        let (ticket, part) = self.aside.next_attempt(now)?;
        Some(Attempt { ticket, id: part.id, key: part.key, rows: part.rows.clone(), charge: None, is_aside: true })
    }

    pub(super) fn on_sent_aside(&mut self, now: Instant, ticket: Ticket, result: Result<(), Fault>) {
        match self.aside.conclude(now, ticket, result) {
            Some(Decision::Delivered(part)) => self.end(now, part, Fate::Delivered),
            Some(Decision::Failed(part, error)) => self.end(now, part, Fate::Refused(error)),
            Some(Decision::Split(part, queued_at)) => self.split(&part, queued_at),
            Some(Decision::Retrying(&Part { key, id, .. }, pause)) => {
                if let Some(error) = &pause.stall {
                    // A left file may only be hard to find in the history. A new one that stalls speaks for the pipe.
                    if self.batches[&key].first_row.is_some() {
                        self.defer_queued(error);
                    }
                    self.defer(key, id, error);
                }
                self.actions.push_back(Action::Retrying(pause));
            }
            None => {}
        }
    }

    pub(super) fn on_sent(
        &mut self,
        now: Instant,
        ticket: Ticket,
        result: Result<(), Fault>,
        text_bytes: Option<usize>,
    ) {
        if let (Some(part), Some(text_bytes)) = (self.sender.attempted(ticket), text_bytes) {
            part.text_bytes = text_bytes;
        }
        match self.sender.conclude(now, ticket, result) {
            Some(Decision::Delivered(part)) => self.end(now, part, Fate::Delivered),
            Some(Decision::Failed(part, error)) => self.end(now, part, Fate::Refused(error)),
            Some(Decision::Split(part, queued_at)) => self.split(&part, queued_at),
            Some(Decision::Retrying(&Part { key, id, .. }, pause)) => {
                if let (Some(error), Storage::Files) = (&pause.stall, &self.storage) {
                    self.defer_queued(error);
                    self.defer(key, id, error);
                }
                self.actions.push_back(Action::Retrying(pause));
            }
            None => {}
        }
    }

    fn split(&mut self, part: &Part, queued_at: Instant) {
        let middle = part.rows.start + part.row_count() / 2;
        self.sender.push_first(queued_at, part.of(middle..part.rows.end));
        self.sender.push_first(queued_at, part.of(part.rows.start..middle));
    }

    fn defer_queued(&mut self, error: &Error) {
        let queued: Vec<_> = self.sender.queued().map(|part| (part.key, part.id)).collect();
        queued.into_iter().for_each(|(key, id)| self.defer(key, id, error));
    }

    fn defer(&mut self, key: BatchKey, id: AttemptId, error: &Error) {
        if self.deferred.insert(key) {
            self.backlog.remove(&key);
            let whole = Part::whole(&self.batches[&key].batch, id, true);
            self.report(&whole, Verdict::Deferred { error: error.clone().of_spooled_rows() });
        }
    }

    pub(super) fn on_unreadable(&mut self, now: Instant, ticket: Ticket, fault: &Fault) {
        let Some((part, _)) = self.sender.withdraw(ticket) else { return };
        let retry = &mut self.batches.get_mut(&part.key).expect("a part keeps its batch").read_retry;
        let pause = retry.after(fault, Duration::ZERO, self.settings.retry, &mut self.rng);
        let pause = pause.expect("the policy keeps trying");
        self.unreadable.push((now + pause.duration, part));
        self.actions.push_back(Action::Retrying(pause));
    }

    pub(super) fn on_damaged(&mut self, now: Instant, ticket: Ticket, gaps: Vec<Range<u64>>, error: &Error) {
        let Some((part, queued_at)) = self.sender.withdraw(ticket) else { return };
        let mut intact_from = part.rows.start;
        for gap in gaps.into_iter().chain(std::iter::once(part.rows.end..part.rows.end)) {
            if intact_from < gap.start {
                self.sender.push_first(queued_at, part.of(intact_from..gap.start));
            }
            intact_from = gap.end;
            if !gap.is_empty() {
                self.end(now, part.of(gap), Fate::Destroyed(error.clone()));
            }
        }
    }
}
