//! Which call goes next, and what its answer means.

use super::*;

/// The service passes over a blank line.
const NO_ROWS: &[u8] = b"\n";

impl Named {
    /// When a call may next carry `text_bytes`. It is `None` while one is in flight.
    fn free_for(&self, text_bytes: usize) -> Option<Instant> {
        let Call::Idle { from } = self.call else { return None };
        Some(self.pacer.earliest(text_bytes).map_or(from, |earliest| earliest.max(from)))
    }

    /// Rows gather for as long as they could not be sent anyway.
    pub(super) fn cut_at(&self) -> Option<Instant> {
        let is_next = self.jobs_out == 0 && self.log.next_to_send().is_none() && self.continuation.is_some();
        let since = self.batcher.open_since().filter(|_| is_next)?;
        let due = if self.open_is_due { since } else { since + self.settings.linger };
        Some(self.free_for(self.batcher.open_bytes())?.max(due))
    }

    pub(super) fn next_call_at(&self) -> Option<Instant> {
        match (&self.call, &self.continuation, self.log.next_to_send()) {
            (Call::Idle { from }, None, _) => Some(*from),
            (_, _, Some(batch)) => self.free_for(batch.body.text_len),
            _ => {
                let last = self.last_accepted.as_ref().filter(|_| self.log.awaits_commit())?;
                let text_bytes = if self.probes_need_rows { last.body.text_len } else { NO_ROWS.len() };
                let doubted_at = self.commits.doubted.as_ref().map(|(_, seen_at)| *seen_at);
                Some(self.free_for(text_bytes)?.max(doubted_at.unwrap_or(self.commits.silence.wait_ends())))
            }
        }
    }

    pub(super) fn next_call(&mut self, now: Instant) -> Option<Request> {
        self.next_call_at().filter(|at| *at <= now)?;
        let Some(continuation) = self.continuation.clone() else { return Some(self.reopen(now)) };
        let Some(batch) = self.log.next_to_send() else {
            let mut probe = Append { id: self.call_id, ..self.last_accepted.clone()? };
            if !self.probes_need_rows {
                (probe.rows, probe.body) = (0, Body::compress(NO_ROWS, self.settings.packing.compression));
            }
            self.call = Call::Probing { since: now, text_bytes: probe.body.text_len };
            return Some(Request::Append(probe));
        };
        if let Err(error) = self.settings.packing.check_size(&batch.body) {
            self.fail(error);
            return None;
        }
        let append = Append {
            id: batch.id,
            rows: batch.row_count(),
            body: batch.body.clone(),
            continuation,
            offsets: batch.offsets(),
        };
        self.call = Call::Appending { since: now, append: append.clone() };
        Some(Request::Append(append))
    }

    pub(super) fn on_appended(&mut self, now: Instant, result: Result<String, Fault>) {
        let (since, text_bytes, append) = match std::mem::replace(&mut self.call, Call::Idle { from: now }) {
            Call::Appending { since, append } => (since, append.body.text_len, Some(append)),
            Call::Probing { since, text_bytes } => (since, text_bytes, None),
            _ => unreachable!("an append has one reply"),
        };
        self.pacer.record(since, now, text_bytes);
        match (result, append) {
            (Ok(next), Some(append)) => {
                if !self.log.awaits_commit() {
                    self.commits.silence.begin(now);
                }
                self.log.accept_next();
                self.congestion.succeeded(now - since, self.settings.retry.attempt);
                self.last_accepted = Some(append);
                self.continuation = self.continuation.take().and(Some(next));
            }
            (Ok(_), None) => {}
            (Err(fault), Some(_)) => return self.on_append_fault(now, since, fault),
            (Err(fault), None) if !self.probes_need_rows && is_about_the_body(&fault) => {
                self.call_id = AttemptId::first();
                self.probes_need_rows = true;
                return;
            }
            (Err(fault), None) if fault.reaction == Reaction::Split => {
                return self.back_off(now, since, fault.reopening());
            }
            (Err(fault), None) => return self.back_off(now, since, fault),
        }
        self.retry = Retry::default();
        self.call_id = AttemptId::first();
        self.on_ownership_proven(now, since);
    }

    fn on_append_fault(&mut self, now: Instant, since: Instant, fault: Fault) {
        let batch = self.log.next_to_send_mut().expect("the batch in flight stays in the log");
        batch.maybe_stored |= fault.maybe_stored;
        batch.id.count(&fault);
        self.congestion.failed(&fault, now - since, batch.body.text_len);
        match fault.reaction {
            // If the token was used, the service would answer 200 to the first part and discard it.
            Reaction::Split if batch.is_divisible() && batch.maybe_stored => {
                self.back_off(now, since, fault.reopening())
            }
            Reaction::Split if batch.is_divisible() => {
                let batch = self.log.take_next_to_send().expect("it was just there");
                self.pack(Job::Split(batch));
            }
            _ => self.back_off(now, since, fault),
        }
    }

    pub(super) fn back_off(&mut self, now: Instant, since: Instant, fault: Fault) {
        self.call_id.count(&fault);
        self.react(&fault);
        match self.retry.after(&fault, now - since, self.settings.retry, &mut self.rng) {
            Ok(pause) => {
                self.call = Call::Idle { from: now + pause.duration };
                self.actions.push_back(Action::Retrying(pause));
            }
            Err(error) => self.fail_with(&fault, error),
        }
    }
}

/// A refusal that is about the channel has that channel's error code.
fn is_about_the_body(fault: &Fault) -> bool {
    fault.reaction == Reaction::Refused && fault.error.code == ErrorCode::SfApiUserError
}
