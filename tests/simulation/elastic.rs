//! The Elastic channel: a service that stores whatever it acknowledges, and the at-least-once promises.

use std::time::Instant;

use snowfeed::core::error::{Error, ErrorCode};
use snowfeed::core::fault::Fault;
use snowfeed::pipeline::compress::Body;
use snowfeed::pipeline::machine::{Report, Verdict};
use snowfeed::pipeline::sender::Ticket;
use snowfeed::pipeline::unordered::{Attempt, Unordered};
use snowfeed::snowflake::errors::Endpoint;

use crate::harness::{self, Trip, World, is_not_stored};
use crate::network::{bare, coded};
use crate::scenario::Scenario;
use crate::sim::Sim;
use crate::workload::{OffsetStyle, rows_in};

pub const MUST_OCCUR: &[&str] = &[
    "410",
    "413",
    "duplicate",
    "not stored",
    "in-flight limit reached",
    "slow socket",
    "split for a slow link",
    "upload waited for its turn",
    "ended: refused",
];

type Reply = (Ticket, Result<(), Fault>);

pub fn run(sim: &mut Sim) {
    let scenario = Scenario::new(sim, OffsetStyle::Elastic);
    let world = ElasticWorld {
        scenario: &scenario,
        copies: vec![0; scenario.workload.row_count() as usize],
        failover_ends: sim.now,
        max_body_bytes: usize::MAX,
        refused_row: None,
        in_flight: 0,
    };
    let machine = Unordered::new(scenario.settings, sim.rng.fork());
    harness::run(sim, &scenario, world, machine);
}

struct ElasticWorld<'a> {
    scenario: &'a Scenario,
    /// How often the table holds each row.
    copies: Vec<u32>,
    failover_ends: Instant,
    max_body_bytes: usize,
    /// A request that holds this row gets a 400.
    refused_row: Option<u64>,
    in_flight: usize,
}

impl ElasticWorld<'_> {
    fn store(&mut self, sim: &mut Sim, attempt: &Attempt) -> Result<(), Fault> {
        let rows = rows_in(&attempt.body);
        if sim.now < self.failover_ends {
            sim.note("410");
            return Err(bare(Endpoint::Pipe, 410));
        }
        if attempt.body.bytes.len() > self.max_body_bytes {
            sim.note("413");
            return Err(coded(Endpoint::Pipe, 413, "REQUEST_BODY_TOO_LARGE"));
        }
        if self.refused_row.is_some_and(|row| rows.contains(&row)) {
            return Err(coded(Endpoint::Pipe, 400, "INVALID_ROW"));
        }
        rows.for_each(|row| self.copies[row as usize] += 1);
        Ok(())
    }

    fn justify(&self, sim: &Sim, report: &Report, error: &Error) -> Option<&'static str> {
        let holds = |row: Option<u64>| row.is_some_and(|row| report.range.contains(&row));
        let is_alone = report.range.end - report.range.start == 1;
        match error.code {
            ErrorCode::SfApiUserError if holds(self.refused_row) => Some("ended: refused"),
            ErrorCode::InvalidRequest if !(is_alone && holds(self.scenario.workload.oversized_row)) => None,
            _ => self.scenario.justify(sim, error),
        }
    }
}

impl World for ElasticWorld<'_> {
    type Machine = Unordered;
    const USES_SOCKETS: bool = true;

    fn endpoint(_: &Attempt) -> Endpoint {
        Endpoint::Pipe
    }

    fn body(attempt: &Attempt) -> Option<&Body> {
        Some(&attempt.body)
    }

    fn fault_reply(attempt: &Attempt, fault: Fault) -> Reply {
        (attempt.ticket, Err(fault))
    }

    fn start_incident(&mut self, sim: &mut Sim) {
        match sim.rng.u32(..8) {
            0 => self.failover_ends = sim.after_ms(1000..=240_000),
            1 => self.refused_row = self.refused_row.or(Some(sim.rng.u64(..self.scenario.workload.row_count()))),
            _ => self.max_body_bytes = self.scenario.workload.tight_limit(sim),
        }
    }

    fn serve(&mut self, sim: &mut Sim, attempt: &Attempt, _: Trip) -> Reply {
        (attempt.ticket, self.store(sim, attempt))
    }

    fn on_request(&mut self, sim: &mut Sim, attempt: &Attempt) {
        sim.trace(format_args!("send {:?}, retry {}", rows_in(&attempt.body), attempt.id.retry_count));
        let limit = self.scenario.settings.max_in_flight;
        self.in_flight += 1;
        ensure!(self.in_flight <= limit, "more than {limit} requests are in flight");
        if self.in_flight == limit && limit > 1 {
            sim.note("in-flight limit reached");
        }
    }

    fn on_reply(&mut self, sim: &mut Sim, (_, result): &Reply) {
        sim.trace(format_args!("reply {:?}", result.as_ref().map_err(|fault| &fault.error.message)));
        self.in_flight -= 1;
    }

    fn on_report(&mut self, sim: &mut Sim, report: &Report) {
        let rows = &report.range;
        if let Verdict::Failed { error, body: Some(body) } = &report.verdict {
            let ending = self.justify(sim, report, error);
            ensure!(ending.is_some(), "rows {rows:?} failed for no good reason: {error}");
            ensure!(rows_in(body) == *rows, "the failure of rows {rows:?} carries other rows");
            sim.occurred.extend(ending);
        } else {
            ensure!(rows.clone().all(|row| self.copies[row as usize] > 0), "rows {rows:?} are acknowledged but lost");
        }
    }

    fn audit(&mut self, sim: &mut Sim, reports: &[Report], ending: &Error) {
        ensure!(ending.code == ErrorCode::ClosedChannelError, "a batch's failure ended the channel: {ending}");
        for Report { range, id, verdict, .. } in reports {
            let copies = range.clone().map(|row| self.copies[row as usize]).max();
            if copies > Some(1) {
                sim.note("duplicate");
                ensure!(id.retry_count > 0, "rows {range:?} are duplicated, with a retry count of 0");
                let is_denied = matches!(verdict, Verdict::Durable { may_be_duplicated: false });
                ensure!(!is_denied, "rows {range:?} are duplicated, and their report denies it");
            }
            if is_not_stored(verdict) {
                sim.note("not stored");
                ensure!(copies == Some(0), "rows {range:?} were reported as not stored, and are in the table");
            }
        }
        if sim.saw("split") && !sim.saw("413") {
            ensure!(self.scenario.settings.splits_when_slow, "a batch was split whose destination knows it by its id");
            sim.note("split for a slow link");
        }
        if !sim.saw("stop") && reports.iter().all(|report| matches!(report.verdict, Verdict::Durable { .. })) {
            sim.note("ended: complete");
        }
    }
}
