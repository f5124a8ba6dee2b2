//! Reopening, and finding the place to replay from.

use super::*;

impl Named {
    pub(super) fn react(&mut self, fault: &Fault) {
        if matches!(fault.reaction, Reaction::Reopen | Reaction::Failover) {
            self.continuation = None;
        }
        if fault.reaction == Reaction::Reopen && !std::mem::replace(&mut self.next_reopen_is_counted, true) {
            self.reopens_without_progress += 1;
            if self.reopens_without_progress > MAX_REOPENS_WITHOUT_PROGRESS {
                let message = format!("{MAX_REOPENS_WITHOUT_PROGRESS} reopens brought no commit. {}", fault.error);
                self.fail(fault.error.clone().recast(ErrorCode::InvalidChannelError, message));
            }
        }
    }

    /// An append has just shown that no other writer has the channel, so a reopen would evict nobody.
    pub(super) fn on_long_silence(&mut self, now: Instant) {
        // While polls fail, silence says nothing about the rows.
        if !self.commits.retry.spent().is_zero() || self.continuation.is_none() {
            return self.commits.silence.wait_again(now);
        }
        let seconds = self.commits.silence.length(now).as_secs();
        tracing::warn!(seconds, "Snowflake has committed nothing for minutes. Asking whether it still holds the rows.");
        self.reopening =
            Reopening { is_for_silence: true, continuation: self.continuation.take(), refused_since: None };
    }

    pub(super) fn reopen(&mut self, now: Instant) -> Request {
        self.call = Call::Reopening { since: now };
        self.next_reopen_is_counted = false;
        if let Poll::InFlight { predates_reopen, .. } = &mut self.commits.poll {
            *predates_reopen = true;
        }
        Request::Reopen { id: self.call_id, fail_on_uncommitted_rows: !self.is_forcing(now) }
    }

    fn is_forcing(&self, now: Instant) -> bool {
        let silence = &self.commits.silence;
        (self.reopening.is_for_silence && silence.is_worth_forcing())
            || self.reopening.refused_since.is_some_and(|since| now - since >= silence.wait())
    }

    fn on_reopen_fault(&mut self, now: Instant, since: Instant, fault: Fault) {
        let was_refused = fault.status.is_some() && !fault.maybe_stored;
        self.continuation = self.reopening.continuation.take().filter(|_| was_refused);
        if self.continuation.is_some() {
            self.reopening = Reopening::default();
        }
        if !holds_uncommitted_rows(&fault) {
            return self.back_off(now, since, fault);
        }
        // The service is working, so this wait uses none of the time for retries.
        self.retry = Retry::default();
        if self.continuation.is_some() {
            self.call_id = AttemptId::first();
            self.commits.silence.on_refusal(now);
        } else {
            self.call_id.count(&fault);
            self.reopening.refused_since.get_or_insert(now);
            self.call = Call::Idle { from: now + BETWEEN_PATIENT_OPENS };
        }
    }

    /// The rows had long enough, and the reopen has found none of them committed.
    fn on_fruitless_reopen(&mut self, now: Instant, was_forced: bool) {
        let silence = &mut self.commits.silence;
        let is_overdue = silence.reopens() > 0 && silence.wait() >= self.settings.retry.total;
        silence.on_fruitless_reopen(now);
        // A service that held the rows to the last is slow, and has not lost them.
        if (is_overdue && !was_forced) || silence.reopens() > MAX_REOPENS_WITHOUT_PROGRESS {
            let (reopens, seconds) = (silence.reopens(), silence.length(now).as_secs());
            let message = format!(
                "Snowflake accepts rows but does not commit them: in {seconds} s, {reopens} reopens brought no commit. \
                 Check that the table still exists."
            );
            self.fail(Error::new(ErrorCode::InvalidChannelError, message));
        }
    }

    pub(super) fn on_reopened(&mut self, now: Instant, result: Result<Opened, Fault>) {
        let Call::Reopening { since } = std::mem::replace(&mut self.call, Call::Idle { from: now }) else {
            unreachable!("a reopen has one reply")
        };
        let Opened { continuation, commit } = match result {
            Ok(opened) => opened,
            Err(fault) => return self.on_reopen_fault(now, since, fault),
        };
        let was_forced = self.is_forcing(since);
        let has_waited = std::mem::take(&mut self.reopening).is_for_silence || was_forced;
        let row = match self.place_to_resume(&commit) {
            Ok(row) => row,
            Err(mismatch) => return self.fail_on_mismatch(mismatch, &commit),
        };
        let committed = self.log.resume_at(row);
        if has_waited && committed.is_empty() {
            self.on_fruitless_reopen(now, was_forced);
        }
        self.settle(now, committed, row, &commit);
        self.continuation = Some(continuation);
        self.last_accepted = None;
        self.call_id = AttemptId::first();
        self.commits.foreign_polls = 0;
        if self.log.next_to_send().is_none() {
            // No append will end this spell of faults, and the next must not inherit its time.
            self.retry = Retry::default();
        }
        tracing::info!(offset = self.log.committed(), "Reopened the channel. Replaying what was not committed.");
    }

    /// A reopen evicts a rival without a word, so only the row count can show that it used our offsets.
    fn place_to_resume(&self, commit: &Commit) -> Result<u64, Mismatch> {
        let row = self.log.match_reopen(commit.offset.as_deref())?;
        // A rival can only raise the count. One that stood still or fell does not follow commits, and says nothing.
        let is_count_sound = !self.commits.count_has_drifted && commit.rows_parsed > self.commits.rows_seen;
        // With nothing to release, no row can be wrongly called committed.
        let is_doubtful = is_count_sound && self.log.has_rows_before(row) && self.commits.count_disagrees(commit, row);
        if is_doubtful { Err(Mismatch::OtherRows) } else { Ok(row) }
    }

    pub(super) fn fail_on_mismatch(&mut self, mismatch: Mismatch, commit: &Commit) {
        let problem = match mismatch {
            Mismatch::NoPoint => "matches nothing that was sent. Another writer may have used or dropped the channel",
            Mismatch::SeveralPoints => "matches several points in what was sent, as offsets were absent or repeated",
            Mismatch::OtherRows => "was committed with other rows than were sent. Another writer used the channel",
        };
        let message = format!("Snowflake's offset, {}, {problem}.", show(commit.offset.as_deref()));
        self.fail(Error::new(ErrorCode::InvalidChannelError, message));
    }
}
