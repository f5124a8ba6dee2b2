//! Drives any machine as `pipeline::driver` does, and checks what every machine promises.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use snowfeed::core::budget::{Budget, Share};
use snowfeed::core::error::{Error, ErrorCode, Outcome};
use snowfeed::core::fault::Fault;
use snowfeed::pipeline::batch::Job;
use snowfeed::pipeline::compress::Body;
use snowfeed::pipeline::machine::{Action, Input, Machine, Progress, Report, Verdict};
use snowfeed::snowflake::errors::Endpoint;

use crate::link::{self, Link, Passed};
use crate::network::{Network, Passage, timed_out};
use crate::scenario::Scenario;
use crate::sim::Sim;
use crate::socket::Socket;
use crate::workload::rows_in;

const TIME_TO_FINISH: Duration = Duration::from_secs(60 * 60);
const MAX_ACTIONS_PER_STEP: usize = 1000;

pub type Request<W> = <<W as World>::Machine as Machine>::Request;
pub type Reply<W> = <<W as World>::Machine as Machine>::Reply;

#[derive(Clone, Copy)]
pub struct Trip {
    pub sent_at: Instant,
    pub is_late: bool,
}

/// One kind of channel's service, and the checks on what its machine says.
pub trait World {
    type Machine: Machine<Request: Clone>;
    /// Whether its requests take the driver's socket.
    const USES_SOCKETS: bool;

    fn endpoint(request: &Request<Self>) -> Endpoint;
    /// The request's body, if it has rows.
    fn body(request: &Request<Self>) -> Option<&Body>;
    fn fault_reply(request: &Request<Self>, fault: Fault) -> Reply<Self>;
    /// How long the request waits in the client before it leaves.
    fn wait_before(_request: &Request<Self>) -> Duration {
        Duration::ZERO
    }

    fn catch_up(&mut self, _sim: &mut Sim) {}
    fn start_incident(&mut self, sim: &mut Sim);
    fn serve(&mut self, sim: &mut Sim, request: &Request<Self>, trip: Trip) -> Reply<Self>;

    fn on_request(&mut self, sim: &mut Sim, request: &Request<Self>);
    fn on_reply(&mut self, sim: &mut Sim, reply: &Reply<Self>);
    fn on_report(&mut self, sim: &mut Sim, report: &Report);
    fn on_progress(&mut self, _progress: &Progress) {}
    /// Called once stragglers have arrived, because they can still make a report false.
    fn audit(&mut self, sim: &mut Sim, reports: &[Report], ending: &Error);
}

enum Event<W: World> {
    Append(Range<usize>),
    Input(Input<Reply<W>>),
    Arrival { request: Request<W>, trip: Trip, is_answered: bool },
    Incident,
    LinkTick,
}

struct Harness<'a, W: World> {
    sim: &'a mut Sim,
    scenario: &'a Scenario,
    world: W,
    machine: W::Machine,
    network: Network,
    link: Option<Link<Request<W>>>,
    budget: Arc<Budget>,
    share: Share,
    socket: Socket,
    jobs_out: usize,
    /// The second part of the key keeps simultaneous events in the order of scheduling.
    events: BTreeMap<(Instant, u64), Event<W>>,
    scheduled: u64,
    last_job_ends: Instant,
    /// Job results, replies and ends of turns that the machine is sure to get.
    inputs_owed: usize,
    /// By appended row.
    is_reported: Vec<bool>,
    was_sent: Vec<bool>,
    reported: u64,
    reported_before: usize,
    reports: Vec<Report>,
}

pub fn run<W: World>(sim: &mut Sim, scenario: &Scenario, world: W, machine: W::Machine) {
    sim.trace(format_args!("{:?} offsets, {:?}", scenario.workload.style, scenario.settings));
    let budget = Budget::new(usize::MAX, ("buffer", "maxBufferedBytes"), false);
    let mut harness = Harness {
        network: Network::new(sim),
        link: scenario.has_slow_link.then(|| Link::new(sim, scenario.settings.retry.attempt)),
        last_job_ends: sim.now,
        sim,
        scenario,
        world,
        machine,
        share: budget.share(),
        budget,
        socket: Socket::Unwanted,
        jobs_out: 0,
        events: BTreeMap::new(),
        scheduled: 0,
        inputs_owed: 0,
        is_reported: Vec::new(),
        was_sent: vec![false; scenario.workload.row_count() as usize],
        reported: 0,
        reported_before: 0,
        reports: Vec::new(),
    };
    harness.plan();
    let ending = harness.drive();
    harness.wind_down(&ending);
}

pub fn is_not_stored(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Failed { error, .. } if error.outcome == Some(Outcome::NotStored))
}

pub fn closed() -> Error {
    Error::new(ErrorCode::ClosedChannelError, "The channel was closed.")
}

impl<W: World> Harness<'_, W> {
    fn schedule(&mut self, at: Instant, event: Event<W>) {
        self.scheduled += 1;
        self.events.insert((at, self.scheduled), event);
    }

    fn plan(&mut self) {
        let (call_count, max_gap_ms) = (self.scenario.workload.calls.len(), self.sim.pick(&[0, 30, 400, 3000]));
        let (mut next_call, mut at) = (0, self.sim.now);
        while next_call < call_count {
            let chunk = next_call..call_count.min(next_call + self.sim.rng.usize(1..=3));
            next_call = chunk.end;
            at += Duration::from_millis(self.sim.rng.u64(0..=max_gap_ms));
            self.schedule(at, Event::Append(chunk));
            if self.sim.one_in(8) {
                self.schedule(at, Event::Input(Input::Flush));
            }
        }
        self.sim.occurred.extend((!self.sim.has_faults).then_some("no fault"));
        for _ in 0..if self.sim.has_faults { self.sim.pick(&[0, 1, 2, 4, 8, 40]) } else { 0 } {
            let at = self.sim.before_calm();
            self.schedule(at, Event::Incident);
        }
        if self.sim.one_in(10) {
            let at = self.sim.now + (at - self.sim.now + Duration::from_secs(3)).mul_f64(self.sim.rng.f64());
            self.schedule(at, Event::Input(Input::Stop(closed())));
        }
    }

    fn drive(&mut self) -> Error {
        loop {
            if self.reported == self.scenario.workload.row_count() {
                self.machine.handle(self.sim.now, Input::Stop(closed()));
            }
            let ending = self.poll_dry();
            self.check_progress();
            if let Some(ending) = ending {
                return ending;
            }
            self.tend_socket();
            let (deadline, pending) = (self.machine.deadline(self.sim.now), self.pending_rows());
            ensure!(deadline.is_none_or(|at| at > self.sim.now), "the deadline is not in the future");
            let deadline = deadline.into_iter().chain(self.socket.comes_at()).min();
            ensure!(pending == 0 || deadline.is_some() || self.inputs_owed > 0, "{pending} rows wait with no deadline");
            ensure!(pending > 0 || self.budget.used_bytes() == 0, "budget is in use with no row pending");
            ensure!(self.sim.now < self.sim.calm_at + TIME_TO_FINISH, "{pending} rows never settle");
            if self.reported < self.scenario.workload.row_count() {
                self.step(deadline);
            }
        }
    }

    fn check_progress(&mut self) {
        let progress = self.machine.progress();
        self.reported_before += self.is_reported[self.reported_before..].iter().take_while(|is| **is).count();
        let (settled, reported) = (progress.settled, self.reported_before as u64);
        ensure!(settled == reported, "the watermark is {settled}, and the first row with no report is {reported}");
        ensure!(progress.written == 0 && !progress.has_backlog, "a channel with no disk says that it uses one");
        self.world.on_progress(&progress);
    }

    fn tend_socket(&mut self) {
        if !self.machine.wants_socket(self.sim.now) {
            self.socket = Socket::Unwanted;
        } else if self.socket == Socket::Unwanted {
            self.socket = Socket::ask(self.sim);
        }
        ensure!(!self.socket.is_held() || self.jobs_out > 0, "a socket is kept with no batch on its way");
    }

    fn pending_rows(&self) -> u64 {
        self.is_reported.len() as u64 - self.reported
    }

    fn step(&mut self, deadline: Option<Instant>) {
        let next_event = self.events.first_key_value().map(|((at, _), _)| *at);
        self.sim.now =
            next_event.into_iter().chain(deadline).min().expect("unreported rows leave something to wait for");
        self.world.catch_up(self.sim);
        if self.socket.comes_at() == Some(self.sim.now) {
            self.socket = Socket::Held;
        }
        if deadline == Some(self.sim.now) {
            return;
        }
        ensure!(self.machine.poll(self.sim.now, self.socket.is_held()).is_none(), "work was due before the deadline");
        let wants_socket = self.machine.wants_socket(self.sim.now);
        ensure!(wants_socket == (self.socket != Socket::Unwanted), "the wish for a socket changed before the deadline");
        match self.events.pop_first().expect("it was just there").1 {
            Event::Append(calls) => self.append(calls),
            Event::Input(input) => self.feed(input),
            Event::LinkTick => self.tick_link(),
            Event::Incident => self.world.start_incident(self.sim),
            Event::Arrival { request, trip, is_answered } => {
                let reply = self.world.serve(self.sim, &request, trip);
                if is_answered {
                    let at = self.sim.now + self.network.latency(self.sim);
                    self.schedule(at, Event::Input(Input::Reply(reply)));
                }
            }
        }
    }

    fn append(&mut self, calls: Range<usize>) {
        let rows = self.scenario.workload.render(calls, &self.share);
        self.sim.trace(format_args!("append {:?} {:?}", rows.range, rows.appends.last().map(|last| &last.offsets.end)));
        self.is_reported.resize(rows.range.end as usize, false);
        // Rows may have waited in JavaScript.
        let since = self.sim.now - Duration::from_millis(self.sim.pick(&[0, 0, 20, 50]));
        self.machine.handle(self.sim.now, Input::Rows(rows, since));
        let turn_ends = self.sim.after_ms(0..=2);
        self.inputs_owed += 1;
        self.schedule(turn_ends, Event::Input(Input::EndOfTurn));
    }

    fn feed(&mut self, input: Input<Reply<W>>) {
        self.inputs_owed -= usize::from(matches!(input, Input::Reply(_) | Input::Packed(_) | Input::EndOfTurn));
        match &input {
            Input::Reply(reply) => self.world.on_reply(self.sim, reply),
            Input::Packed(_) => self.jobs_out -= 1,
            Input::Flush => self.sim.note("flush"),
            Input::Stop(_) => self.sim.note("stop"),
            _ => {}
        }
        self.machine.handle(self.sim.now, input);
    }

    fn poll_dry(&mut self) -> Option<Error> {
        for actions in 0.. {
            ensure!(actions < MAX_ACTIONS_PER_STEP, "the machine never runs dry");
            match self.machine.poll(self.sim.now, self.socket.is_held())? {
                Action::Pack(job) => {
                    self.sim.occurred.extend(matches!(job, Job::Split(_)).then_some("split"));
                    let mut batches = job.run(self.scenario.settings.packing);
                    batches.iter_mut().for_each(|batch| batch.body.text_len *= self.scenario.inflation);
                    let longest_ms = self.sim.pick(&[1, 10, 10, 400]);
                    self.last_job_ends = self.last_job_ends.max(self.sim.after_ms(0..=longest_ms));
                    self.inputs_owed += 1;
                    self.jobs_out += 1;
                    self.schedule(self.last_job_ends, Event::Input(Input::Packed(batches)));
                }
                Action::Request(request) => {
                    ensure!(!W::USES_SOCKETS, "a request went past the pool of sockets");
                    self.send(request);
                }
                Action::Send(request) => {
                    self.socket.spend();
                    self.send(request);
                }
                Action::Retrying(pause) => ensure!(pause.stall.is_none(), "rows in memory are retried for ever"),
                Action::Report(report) => self.record(report),
                Action::Finish(ending) => return Some(ending),
            }
        }
        unreachable!("the range has no end")
    }

    fn send(&mut self, request: Request<W>) {
        self.world.on_request(self.sim, &request);
        self.inputs_owed += 1;
        let Some(body) = W::body(&request) else { return self.depart(request) };
        for row in rows_in(body) {
            let is_resend = std::mem::replace(&mut self.was_sent[row as usize], true);
            ensure!(!is_resend || self.sim.has_faults, "row {row} was sent again, with no fault");
        }
        let (bytes, now) = (body.bytes.len(), self.sim.now);
        let Some(link) = &mut self.link else { return self.depart(request) };
        let was_busy = link.is_busy();
        link.send(now, request, bytes);
        if !was_busy {
            self.schedule(now + link::TICK, Event::LinkTick);
        }
    }

    fn tick_link(&mut self) {
        let (link, now) = (self.link.as_mut().expect("only a link ticks"), self.sim.now);
        let passed = link.tick(self.sim);
        if link.is_busy() {
            self.schedule(now + link::TICK, Event::LinkTick);
        }
        for passed in passed {
            match passed {
                Passed::Delivered(request) => self.depart(request),
                Passed::TimedOut(request, waited) => {
                    self.schedule(now, Event::Input(Input::Reply(W::fault_reply(&request, timed_out(waited)))));
                }
                Passed::Late(request) => {
                    let trip = Trip { sent_at: now, is_late: true };
                    self.schedule(now, Event::Arrival { request, trip, is_answered: false });
                }
            }
        }
    }

    /// The rest of a request's way, once it has got over any slow link.
    fn depart(&mut self, request: Request<W>) {
        let leaves = self.sim.now + W::wait_before(&request);
        let (there, back) = (self.network.latency(self.sim), self.network.latency(self.sim));
        let (arrives, answered) = (leaves + there, leaves + there + back);
        let times_out = leaves + self.scenario.settings.retry.attempt;
        let (arrival, fault) = match self.network.passage(self.sim, W::endpoint(&request)) {
            Passage::Clear => (Some(arrives), None),
            Passage::TurnedAway(fault) => (None, Some((answered, fault))),
            Passage::Masked(fault) => (Some(arrives), Some((self.sim.pick(&[answered, answered, times_out]), fault))),
            Passage::Late(fault) => (Some(times_out + there * self.sim.rng.u32(1..=50)), Some((times_out, fault))),
        };
        let is_answered = fault.is_none();
        if let Some((at, fault)) = fault {
            self.schedule(at, Event::Input(Input::Reply(W::fault_reply(&request, fault))));
        }
        if let Some(at) = arrival {
            let trip = Trip { sent_at: self.sim.now, is_late: at > times_out };
            self.schedule(at, Event::Arrival { request, trip, is_answered });
        }
    }

    fn record(&mut self, report: Report) {
        let is_durable = matches!(report.verdict, Verdict::Durable { .. });
        self.sim.trace(format_args!("report {:?} {}", report.range, if is_durable { "durable" } else { "failed" }));
        let has_outcome = matches!(&report.verdict, Verdict::Failed { error, body: Some(_) }
            if matches!(error.outcome, Some(Outcome::NotStored | Outcome::Unknown)));
        ensure!(!report.is_adopted && (is_durable || has_outcome), "a report lacks its outcome or rows: {report:?}");
        for row in report.range.clone() {
            ensure!(self.is_reported.get(row as usize) == Some(&false), "row {row} was reported while not pending");
            self.is_reported[row as usize] = true;
            self.reported += 1;
        }
        self.world.on_report(self.sim, &report);
        self.reports.push(report);
    }

    fn wind_down(mut self, ending: &Error) {
        self.sim.trace(format_args!("finish: {ending}"));
        ensure!(self.pending_rows() == 0, "the machine finished with {} rows unreported", self.pending_rows());
        ensure!(self.budget.used_bytes() == 0, "the machine finished with budget in use");
        while let Some(((at, _), event)) = self.events.pop_first() {
            if let Event::Arrival { request, trip, .. } = event {
                self.sim.now = at;
                self.world.catch_up(self.sim);
                self.world.serve(self.sim, &request, trip);
            }
        }
        self.sim.now += TIME_TO_FINISH;
        self.world.catch_up(self.sim);
        self.world.audit(self.sim, &self.reports, ending);
    }
}
