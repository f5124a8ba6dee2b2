//! Reopening, and finding the place to replay from.

use super::*;

impl Named {
    pub(super) fn react(&mut self, fault: &Fault) {
        if matches!(fault.reaction, Reaction::Reopen | Reaction::Failover) {
            self.continuation = None;
        }
        if fault.reaction == Reaction::Reopen {
            self.reopens_without_progress += 1;
            if self.reopens_without_progress > MAX_REOPENS_WITHOUT_PROGRESS {
                let message = format!("{MAX_REOPENS_WITHOUT_PROGRESS} reopens brought no commit. {}", fault.error);
                self.fail(fault.error.clone().recast(ErrorCode::InvalidChannelError, message));
            }
        }
    }

    pub(super) fn on_reopened(&mut self, now: Instant, result: Result<Opened, Fault>) {
        let Line::Reopening { since } = std::mem::replace(&mut self.line, Line::Free { from: now }) else {
            unreachable!("a reopen has one reply")
        };
        let Opened { continuation, commit } = match result {
            Ok(opened) => opened,
            Err(fault) => return self.back_off(now, since, fault),
        };
        match self.log.resume_at(commit.offset.as_deref()) {
            Ok(committed) => self.settle(now, committed, self.log.accepted_before(), &commit),
            Err(mismatch) => return self.fail_on_mismatch(mismatch, &commit),
        }
        (self.continuation, self.last_accepted, self.call_id) = (Some(continuation), None, AttemptId::first());
        (self.watch.quiet_probes, self.watch.foreign_polls) = (0, 0);
        tracing::info!(offset = self.log.committed(), "Reopened the channel. Replaying what was not committed.");
    }

    pub(super) fn fail_on_mismatch(&mut self, mismatch: Mismatch, commit: &Commit) {
        let problem = match mismatch {
            Mismatch::NoPoint => "matches nothing that was sent. Another writer may have used or dropped the channel",
            Mismatch::SeveralPoints => "matches several points in what was sent, as offsets were absent or repeated",
        };
        let message = format!("Snowflake's offset, {}, {problem}.", show(commit.offset.as_deref()));
        self.fail(Error::new(ErrorCode::InvalidChannelError, message));
    }
}
