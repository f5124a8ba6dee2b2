//! From the destination's answer to the report, by way of the store.

use super::*;

impl Spooled {
    pub(super) fn end(&mut self, now: Instant, part: Part, fate: Fate) {
        self.endings.push_back(Ending { part, fate, retry: Retry::default(), due: Some(now) });
    }

    /// The parts of one batch take turns, so that exactly one of them is its last.
    pub(super) fn next_settlement(&mut self, now: Instant) -> Option<Settlement> {
        let is_due = |ending: &&mut Ending| {
            ending.due.is_some_and(|at| at <= now) && !self.batches[&ending.part.key].is_settling
        };
        let Ending { part, fate, due, .. } = self.endings.iter_mut().find(is_due)?;
        let stored = self.batches.get_mut(&part.key).expect("a part keeps its batch");
        *due = None;
        stored.is_settling = true;
        let refused = if let Fate::Refused(error) = fate { Some((part.rows.clone(), error.clone())) } else { None };
        Some(Settlement { key: part.key, refused, is_last: stored.pending_rows == part.row_count() })
    }

    pub(super) fn on_settled(&mut self, now: Instant, key: BatchKey, result: Result<Settled, Error>) {
        let index = self.endings.iter().position(|ending| ending.part.key == key && ending.due.is_none());
        let mut ending = index.and_then(|index| self.endings.remove(index)).expect("a settlement has one reply");
        let stored = self.batches.get_mut(&key).expect("a part keeps its batch");
        stored.is_settling = false;
        let Settled { body, note, may_be_replayed } = match result {
            Ok(settled) => settled,
            Err(error) => {
                let pause = ending.retry.after(&Fault::disk(error), Duration::ZERO, self.settings.retry, &mut self.rng);
                let pause = pause.expect("the policy keeps trying");
                self.endings
                    .extend(self.stopped.is_none().then_some(Ending { due: Some(now + pause.duration), ..ending }));
                return self.actions.push_back(Action::Retrying(pause));
            }
        };
        let Ending { part, fate, .. } = ending;
        stored.pending_rows -= part.row_count();
        let is_last = stored.pending_rows == 0;
        let verdict = match fate {
            Fate::Delivered => Verdict::Durable { may_be_duplicated: part.maybe_stored },
            // The store sets an outcome if another process may have sent the rows.
            Fate::Destroyed(error) if error.outcome.is_some() => Verdict::Failed { error, body: None },
            Fate::Destroyed(error) => Verdict::Failed { error: error.of_rows(part.maybe_stored), body: None },
            Fate::Refused(mut error) => {
                error.message = format!("{error} {note}");
                Verdict::Failed {
                    error: error.of_rows(part.maybe_stored || may_be_replayed),
                    body: body.or(stored.body.take()),
                }
            }
        };
        self.report(&part, verdict);
        if is_last {
            self.batches.remove(&key);
            self.backlog.remove(&key);
            self.deferred.remove(&key);
        }
    }

    pub(super) fn report(&mut self, part: &Part, verdict: Verdict) {
        let Stored { batch, first_row, .. } = &self.batches[&part.key];
        let range = first_row.map_or(part.rows.clone(), |first| first + part.rows.start..first + part.rows.end);
        if first_row.is_some() {
            self.settled.mark(range.clone());
        }
        let text_bytes = (batch.text_bytes as u64 * part.row_count() / batch.rows.max(1)) as usize;
        let (is_adopted, id, appended_at) = (first_row.is_none(), part.id, batch.appended_at);
        self.actions.push_back(Action::Report(Report { range, is_adopted, id, verdict, text_bytes, appended_at }));
    }
}
