//! Following the committed offset, and releasing rows only when it is surely ours.

use super::*;

impl Named {
    pub(super) fn next_poll_at(&self) -> Option<Instant> {
        let Poll::Idle { from } = self.commits.poll else { return None };
        (self.log.awaits_commit() && self.continuation.is_some() && self.commits.doubted.is_none()).then_some(from)
    }

    pub(super) fn next_poll(&mut self, now: Instant) -> Option<Request> {
        self.next_poll_at().filter(|at| *at <= now)?;
        self.commits.poll = Poll::InFlight { since: now, predates_reopen: false };
        Some(Request::Poll)
    }

    pub(super) fn on_polled(&mut self, now: Instant, result: Result<Option<Commit>, Fault>) {
        let Poll::InFlight { since, predates_reopen } =
            std::mem::replace(&mut self.commits.poll, Poll::Idle { from: now })
        else {
            unreachable!("a poll has one reply")
        };
        if predates_reopen {
            return;
        }
        match result {
            Ok(commit) => {
                self.commits.retry = Retry::default();
                self.on_status(now, commit);
            }
            Err(fault) => {
                self.commits.last_error = Some(fault.error.message.clone());
                self.react(&fault);
                match self.commits.retry.after(&fault, now - since, self.settings.retry, &mut self.rng) {
                    Ok(pause) => {
                        self.commits.poll = Poll::Idle { from: now + pause.duration };
                        self.actions.push_back(Action::Retrying(pause));
                    }
                    Err(error) => self.fail_with(&fault, error),
                }
            }
        }
    }

    fn on_status(&mut self, now: Instant, commit: Option<Commit>) {
        let found = commit.as_ref().map_or(PollMatch::Foreign, |commit| self.log.match_poll(commit.offset.as_deref()));
        let commit = commit.unwrap_or(Commit { offset: None, rows_parsed: None });
        self.commits.foreign_polls =
            if matches!(found, PollMatch::Foreign) { self.commits.foreign_polls + 1 } else { 0 };
        match found {
            // An outdated status, whose offset a later batch happens to use again.
            PollMatch::Through(_) if self.commits.count_went_back(&commit) => {}
            // Later batches that brought no new offset have committed too, and the count includes them.
            PollMatch::Through(row) if self.count_fits_a_later_point(&commit, row) => {
                let rows_by_others = self.commits.rows_by_others;
                self.commit_through(now, row, &commit);
                self.commits.rows_by_others = rows_by_others;
            }
            PollMatch::Through(row) if self.commits.count_disagrees(&commit, row) => {
                self.commits.doubted = Some((commit, now));
            }
            PollMatch::Through(row) => self.commit_through(now, row, &commit),
            _ if self.commits.foreign_polls >= FOREIGN_POLLS_BEFORE_FAILING => {
                self.fail_on_mismatch(Mismatch::NoPoint, &commit);
            }
            _ => {}
        }
    }

    fn count_fits_a_later_point(&self, commit: &Commit, row: u64) -> bool {
        let own_rows =
            commit.rows_parsed.zip(self.commits.rows_by_others).and_then(|(all, others)| all.checked_sub(others));
        own_rows.is_some_and(|own| own > row && self.log.may_stand_at(own, commit.offset.as_deref()))
    }

    /// An append sent at `since` was accepted, so no other writer had opened the channel by then.
    pub(super) fn on_ownership_proven(&mut self, now: Instant, since: Instant) {
        if let Some((commit, _)) = self.commits.doubted.take_if(|(_, seen_at)| *seen_at <= since)
            && let PollMatch::Through(row) = self.log.match_poll(commit.offset.as_deref())
        {
            self.commits.count_has_drifted = true;
            self.commit_through(now, row, &commit);
        }
        while let Some(batch) = self.log.release_unconfirmable() {
            self.report(Report::durable(batch, false));
        }
        if !self.log.awaits_commit() {
            self.last_accepted = None;
        } else if self.commits.silence.wait_ends() <= since {
            self.on_long_silence(now);
        }
    }

    fn commit_through(&mut self, now: Instant, row: u64, commit: &Commit) {
        let mut committed = self.log.release_before(row);
        committed.extend(std::iter::from_fn(|| self.log.release_unconfirmable()));
        self.settle(now, committed, row, commit);
        if !self.log.awaits_commit() {
            self.last_accepted = None;
        }
    }

    pub(super) fn settle(&mut self, now: Instant, committed: Vec<Batch>, row: u64, commit: &Commit) {
        if !committed.is_empty() {
            self.reopens_without_progress = 0;
            self.commits.silence.end(now);
            self.commits.last_error = None;
        }
        self.commits.rows_by_others = commit.rows_parsed.and_then(|rows| rows.checked_sub(row));
        self.commits.rows_seen = commit.rows_parsed;
        self.commits.doubted = None;
        committed.into_iter().for_each(|batch| self.report(Report::durable(batch, false)));
    }
}
