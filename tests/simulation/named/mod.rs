//! The Named channel's promises: ordered, exactly once, and no failure without a cause.

mod incidents;
mod service;

use std::time::{Duration, Instant};

use snowfeed::core::error::{Error, ErrorCode};
use snowfeed::core::fault::Fault;
use snowfeed::pipeline::compress::Body;
use snowfeed::pipeline::machine::{Progress, Report, Verdict};
use snowfeed::sinks::named::machine::{MAX_REOPENS_WITHOUT_PROGRESS, Named};
use snowfeed::sinks::named::poller::POLL_INTERVAL;
use snowfeed::sinks::named::protocol::{Append, Reply, Request};
use snowfeed::snowflake::errors::Endpoint;

use self::service::{FENCING_CODES, Health, Service};
use crate::harness::{self, Trip, World, is_not_stored};
use crate::scenario::{MAX_FILL_BYTES, PATIENT, Scenario};
use crate::sim::Sim;
use crate::workload::{OffsetStyle, rows_in};

pub const MUST_OCCUR: &[&str] = &[
    "410",
    "413",
    "at the byte limit",
    "at the request limit",
    "channel not listed",
    "discard on a used token",
    "invalidation",
    "loss on failover",
    "loss on invalidation",
    "loss on reopen",
    "not stored",
    "open in progress",
    "open refused for uncommitted rows",
    "rejected row",
    "rival with foreign offsets",
    "rival with no rows",
    "rival with our offsets",
    "silent loss",
    "slow commits",
    "slow commits waited out with no fault",
    "slow commits outlasted a reopen",
    "probe",
    "empty append refused",
    "stale poll",
    "unhealthy open",
    "ended: ambiguous offset",
    "ended: broken channel",
    "ended: complete after a replay",
    "ended: fenced",
    "ended: rival's offset",
    "ended: too many reopens",
];

const SDK_PATIENCE: Duration = Duration::from_secs(120);
const MAX_BATCH_BYTES: usize = 15_000_000;

pub fn run(sim: &mut Sim) {
    use OffsetStyle::*;
    let style = if sim.one_in(3) { sim.pick(&[Absent, SometimesAbsent, Repeated, Recycled]) } else { Unique };
    let mut scenario = Scenario::new(sim, style);
    // An offset that comes back can leave a commit impossible to confirm, which is the application's fault.
    sim.has_faults |= style == Recycled;
    if !scenario.has_slow_link && sim.one_in(5) {
        scenario.inflation = MAX_BATCH_BYTES / MAX_FILL_BYTES;
    }
    let mut service = Service::new(sim);
    // Without a row count, nothing tells an outdated status from the commit of a recycled offset.
    service.counts_rows |= style == Recycled;
    let opened = service.opened().expect("the channel starts healthy");
    let world = NamedWorld {
        scenario: &scenario,
        service,
        reported_offset: opened.commit.offset.clone(),
        is_calling: false,
        is_polling: false,
        heard_of_fencing: false,
        append_is_in_doubt: false,
        reported_before: 0,
        sent_before: 0,
        accepted_before: 0,
        durable_before: 0,
        heard_of_commit_at: sim.now,
        reopens_since_commit: 0,
        reopens_called_for: 0,
    };
    let machine = Named::new(scenario.settings, opened, sim.now, sim.rng.fork());
    harness::run(sim, &scenario, world, machine);
}

struct NamedWorld<'a> {
    scenario: &'a Scenario,
    service: Service,
    reported_offset: Option<String>,
    is_calling: bool,
    is_polling: bool,
    heard_of_fencing: bool,
    append_is_in_doubt: bool,
    reported_before: u64,
    /// The end of the last append that was sent, and of the furthest that got a 200.
    sent_before: u64,
    accepted_before: u64,
    durable_before: u64,
    heard_of_commit_at: Instant,
    reopens_since_commit: u32,
    reopens_called_for: u32,
}

impl NamedWorld<'_> {
    fn justify(&self, sim: &Sim, error: &Error) -> Option<&'static str> {
        if error.code != ErrorCode::InvalidChannelError {
            return self.scenario.justify(sim, error);
        }
        let has_code = |codes: &[&str]| error.server_code.as_deref().is_some_and(|code| codes.contains(&code));
        let is_mismatch = error.message.starts_with("Snowflake's offset");
        // To the service, an open that its own retry overtook is one more writer.
        if has_code(&FENCING_CODES) && (sim.saw("rival") || sim.saw("an open overtaken by its retry")) {
            Some("ended: fenced")
        } else if has_code(&incidents::FATAL_CODES) && matches!(self.service.health, Health::Broken(_)) {
            Some("ended: broken channel")
        } else if is_mismatch && (sim.saw("rival with foreign offsets") || sim.saw("rival with our offsets")) {
            Some("ended: rival's offset")
        } else if is_mismatch && self.scenario.workload.style != OffsetStyle::Unique {
            Some("ended: ambiguous offset")
        } else if error.message.contains("does not commit them") {
            let is_cause = sim.saw("slow commits") || sim.saw("silent loss");
            (is_cause && self.scenario.settings.retry.total < PATIENT).then_some("ended: out of retries")
        } else {
            // The client must have used up its reopens, and the service must have given cause for one more.
            let is_at_bound = self.reopens_since_commit >= MAX_REOPENS_WITHOUT_PROGRESS
                && self.reopens_called_for > MAX_REOPENS_WITHOUT_PROGRESS;
            (is_at_bound && error.message.contains("reopens brought no commit")).then_some("ended: too many reopens")
        }
    }
}

impl World for NamedWorld<'_> {
    type Machine = Named;
    const USES_SOCKETS: bool = false;

    fn endpoint(request: &Request) -> Endpoint {
        if matches!(request, Request::Poll) { Endpoint::Pipe } else { Endpoint::Named }
    }

    fn body(request: &Request) -> Option<&Body> {
        if let Request::Append(append @ Append { rows: 1.., .. }) = request { Some(&append.body) } else { None }
    }

    fn fault_reply(request: &Request, fault: Fault) -> Reply {
        match request {
            Request::Append(_) => Reply::Appended(Err(fault)),
            Request::Reopen { .. } => Reply::Reopened(Err(fault)),
            Request::Poll => Reply::Polled(Err(fault)),
        }
    }

    fn wait_before(request: &Request) -> Duration {
        if matches!(request, Request::Poll) { POLL_INTERVAL } else { Duration::ZERO }
    }

    fn catch_up(&mut self, sim: &mut Sim) {
        self.service.commit_what_is_due(sim);
    }

    fn start_incident(&mut self, sim: &mut Sim) {
        self.reopens_called_for += incidents::start(sim, &mut self.service, &self.scenario.workload);
    }

    fn serve(&mut self, sim: &mut Sim, request: &Request, trip: Trip) -> Reply {
        match request {
            Request::Append(append) => Reply::Appended(self.service.append(sim, append, trip)),
            Request::Reopen { fail_on_uncommitted_rows, .. } => {
                Reply::Reopened(self.service.open(sim, *fail_on_uncommitted_rows, trip))
            }
            Request::Poll => Reply::Polled(self.service.poll(sim)),
        }
    }

    fn on_request(&mut self, sim: &mut Sim, request: &Request) {
        let is_out = if matches!(request, Request::Poll) { &mut self.is_polling } else { &mut self.is_calling };
        ensure!(!std::mem::replace(is_out, true), "a second request of one kind is in flight");
        let is_early = !sim.has_faults && sim.now < self.heard_of_commit_at + SDK_PATIENCE;
        match request {
            Request::Append(Append { rows: 0, .. }) => {
                sim.note("probe");
                ensure!(!is_early, "a probe was sent with no fault and no long silence");
            }
            Request::Append(append) => {
                let (rows, workload) = (rows_in(&append.body), &self.scenario.workload);
                sim.trace(format_args!("send {rows:?} {:?} with {}", append.offsets.end, append.continuation));
                let is_whole = workload.is_between_calls(rows.start) && workload.is_between_calls(rows.end);
                ensure!(is_whole, "a request with rows {rows:?} splits an append");
                self.sent_before = rows.end;
            }
            Request::Reopen { .. } => {
                sim.note("reopen");
                ensure!(!is_early, "an open was tried with no fault and no long silence");
                ensure!(!self.heard_of_fencing, "reopened after hearing of another writer");
                self.reopens_since_commit += 1;
            }
            Request::Poll => {}
        }
    }

    fn on_reply(&mut self, sim: &mut Sim, reply: &Reply) {
        *(if matches!(reply, Reply::Polled(_)) { &mut self.is_polling } else { &mut self.is_calling }) = false;
        if let Reply::Appended(Err(fault)) | Reply::Reopened(Err(fault)) | Reply::Polled(Err(fault)) = reply {
            sim.trace(format_args!("fault: {}", fault.error));
            self.heard_of_fencing |=
                fault.error.server_code.as_deref().is_some_and(|code| FENCING_CODES.contains(&code));
        } else {
            sim.trace(format_args!("{reply:?}"));
        }
        match reply {
            Reply::Polled(Ok(commit)) => self.service.on_poll_heard(commit.as_ref()),
            Reply::Appended(Err(fault)) => {
                // A batch whose outcome is unknown may be split only after a reopen.
                self.reopens_called_for += u32::from(self.append_is_in_doubt && fault.status == Some(413));
                self.append_is_in_doubt |= fault.maybe_stored;
            }
            Reply::Appended(Ok(_)) => {
                self.append_is_in_doubt = false;
                self.accepted_before = self.accepted_before.max(self.sent_before);
            }
            Reply::Reopened(Ok(_)) => self.append_is_in_doubt = false,
            _ => {}
        }
    }

    fn on_report(&mut self, sim: &mut Sim, Report { range, verdict, .. }: &Report) {
        ensure!(range.start == self.reported_before, "rows {range:?} were reported out of order");
        self.reported_before = range.end;
        if matches!(verdict, Verdict::Durable { .. }) {
            self.durable_before = range.end;
            let calls = self.scenario.workload.calls.iter().filter(|call| range.contains(&call.rows.start));
            for call in calls.filter(|call| call.is_fresh) {
                self.heard_of_commit_at = sim.now;
                let is_committed = call.rows.end <= self.service.committed_before;
                ensure!(is_committed, "rows {:?} were reported durable before their commit", call.rows);
            }
        }
    }

    fn on_progress(&mut self, Progress { accepted, committed_offset, .. }: &Progress) {
        let taken_before = self.accepted_before.max(self.service.committed_before);
        ensure!(*accepted <= taken_before, "{accepted} rows count as accepted, and the service took {taken_before}");
        ensure!(*accepted >= self.durable_before, "rows from {accepted} on are durable but not accepted");
        if *committed_offset != self.reported_offset {
            let is_own = committed_offset.as_ref().is_some_and(|offset| self.service.own_offsets.contains(offset));
            ensure!(is_own, "the offset {committed_offset:?} is reported but not committed");
            (self.reported_offset, self.reopens_since_commit) = (committed_offset.clone(), 0);
        }
    }

    fn audit(&mut self, sim: &mut Sim, reports: &[Report], ending: &Error) {
        let (workload, landed) = (&self.scenario.workload, self.service.committed_before);
        for Report { range, verdict, .. } in reports {
            if is_not_stored(verdict) {
                sim.note("not stored");
                ensure!(landed <= range.start, "rows {range:?} were reported as not stored, and are in the table");
            }
        }
        let is_all_durable = reports.iter().all(|report| matches!(report.verdict, Verdict::Durable { .. }));
        if is_all_durable && self.reported_before == workload.row_count() {
            // Rows with no fresh offset are let go once accepted, so the service can still lose them.
            let may_lack_rows = workload.style != OffsetStyle::Unique && sim.saw("rows lost");
            ensure!(landed == workload.row_count() || may_lack_rows, "complete, but only {landed} rows landed");
            if sim.saw("slow commits") && sim.saw("reopen") {
                sim.occurred.extend((!sim.has_faults).then_some("slow commits waited out with no fault"));
                sim.occurred.extend(sim.saw("loss on reopen").then_some("slow commits outlasted a reopen"));
            }
            let is_replayed = workload.style == OffsetStyle::Unique && sim.saw("rows lost");
            return sim.note(if is_replayed { "ended: complete after a replay" } else { "ended: complete" });
        }
        let justified = self.justify(sim, ending);
        ensure!(justified.is_some(), "the channel failed for no good reason: {ending}");
        sim.occurred.extend(justified);
    }
}
