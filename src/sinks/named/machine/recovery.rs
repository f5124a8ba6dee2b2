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

    pub(super) fn on_reopened(&mut self, now: Instant, result: Result<Opened, Fault>) {
        let Call::Reopening { since } = std::mem::replace(&mut self.call, Call::Idle { from: now }) else {
            unreachable!("a reopen has one reply")
        };
        let Opened { continuation, commit } = match result {
            Ok(opened) => opened,
            Err(fault) => return self.back_off(now, since, fault),
        };
        let row = match self.place_to_resume(&commit) {
            Ok(row) => row,
            Err(mismatch) => return self.fail_on_mismatch(mismatch, &commit),
        };
        let committed = self.log.resume_at(row);
        self.settle(now, committed, row, &commit);
        self.continuation = Some(continuation);
        self.last_accepted = None;
        self.call_id = AttemptId::first();
        self.commits.quiet_probes = 0;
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
