//! Following the committed offset, and releasing rows only when it is surely ours.

use super::*;

impl Named {
    pub(super) fn next_poll_at(&self) -> Option<Instant> {
        let Poll::Free { from } = self.watch.poll else { return None };
        (self.log.awaits_commit() && self.continuation.is_some() && self.watch.doubted.is_none()).then_some(from)
    }

    pub(super) fn next_poll(&mut self, now: Instant) -> Option<Request> {
        self.next_poll_at().filter(|at| *at <= now)?;
        self.watch.poll = Poll::Out { since: now, predates_reopen: false };
        Some(Request::Poll)
    }

    pub(super) fn on_polled(&mut self, now: Instant, result: Result<Option<Commit>, Fault>) {
        let Poll::Out { since, predates_reopen } = std::mem::replace(&mut self.watch.poll, Poll::Free { from: now })
        else {
            unreachable!("a poll has one reply")
        };
        if predates_reopen {
            return;
        }
        match result {
            Ok(commit) => {
                self.watch.retry = Retry::default();
                self.on_status(now, commit);
            }
            Err(fault) => {
                self.watch.last_error = Some(fault.error.message.clone());
                self.react(&fault);
                match self.watch.retry.after(&fault, now - since, self.settings.retry, &mut self.rng) {
                    Ok(pause) => self.watch.poll = Poll::Free { from: now + pause },
                    Err(error) => self.fail_with(&fault, error),
                }
            }
        }
    }

    fn on_status(&mut self, now: Instant, commit: Option<Commit>) {
        let found = commit.as_ref().map_or(PollMatch::Foreign, |commit| self.log.match_poll(commit.offset.as_deref()));
        let commit = commit.unwrap_or(Commit { offset: None, rows_parsed: None });
        self.watch.foreign_polls = if matches!(found, PollMatch::Foreign) { self.watch.foreign_polls + 1 } else { 0 };
        match found {
            // An outdated status, whose offset a later batch happens to use again.
            PollMatch::Through(_) if self.watch.count_went_back(&commit) => {}
            PollMatch::Through(row) if self.watch.count_disagrees(&commit, row) => {
                self.watch.doubted = Some((commit, now));
            }
            PollMatch::Through(row) => self.commit_through(now, row, &commit),
            _ if self.watch.foreign_polls >= FOREIGN_POLLS_BEFORE_FAILING => {
                self.fail_on_mismatch(Mismatch::NoPoint, &commit);
            }
            _ => {}
        }
    }

    /// An append sent at `since` was accepted, so no other writer had opened the channel by then.
    pub(super) fn on_ownership_proven(&mut self, now: Instant, since: Instant) {
        if let Some((commit, _)) = self.watch.doubted.take_if(|(_, seen_at)| *seen_at <= since)
            && let PollMatch::Through(row) = self.log.match_poll(commit.offset.as_deref())
        {
            self.watch.count_has_drifted = true;
            self.commit_through(now, row, &commit);
        }
        if self.log.awaits_commit() && self.watch.quiet_since + QUIET_BEFORE_PROBE <= since {
            self.watch.quiet_since = now;
            self.watch.quiet_probes += 1;
            // While polls fail, silence says nothing about the rows.
            if self.watch.quiet_probes >= PROBES_BEFORE_REOPEN && self.watch.retry.spent().is_zero() {
                let message = "Snowflake accepted rows but does not commit them. Check that the table still exists.";
                self.react(&Fault::new(Reaction::Reopen, Error::new(ErrorCode::InvalidChannelError, message)));
            }
        }
        while let Some(batch) = self.log.let_go_blind() {
            self.actions.push_back(Action::Report(Report::durable(batch)));
        }
        if !self.log.awaits_commit() {
            (self.last_accepted, self.watch.quiet_probes) = (None, 0);
        }
    }

    fn commit_through(&mut self, now: Instant, row: u64, commit: &Commit) {
        let mut committed = self.log.release_before(row);
        committed.extend(std::iter::from_fn(|| self.log.let_go_blind()));
        self.settle(now, committed, row, commit);
        if !self.log.awaits_commit() {
            self.last_accepted = None;
        }
    }

    pub(super) fn settle(&mut self, now: Instant, committed: Vec<Batch>, row: u64, commit: &Commit) {
        if !committed.is_empty() {
            (self.reopens_without_progress, self.watch.quiet_probes, self.watch.last_error) = (0, 0, None);
        }
        self.watch.rows_by_others = commit.rows_parsed.and_then(|rows| rows.checked_sub(row));
        (self.watch.rows_seen, self.watch.quiet_since, self.watch.doubted) = (commit.rows_parsed, now, None);
        self.actions.extend(committed.into_iter().map(|batch| Action::Report(Report::durable(batch))));
    }
}
