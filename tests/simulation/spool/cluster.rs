//! The processes on one directory, and the queue of everything that will happen to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use snowfeed::core::fault::Fault;
use snowfeed::pipeline::machine::Input;
use snowfeed::pipeline::sender::Ticket;
use snowfeed::spool::machine::Reply;

use super::directory::{Directory, Pid};
use super::disk::SimDisk;
use super::host::Host;
use super::ledger::Ledger;
use super::process::Process;
use super::service::{Insert, Service};
use super::setup::Setup;
use super::storing::Call;
use crate::harness::closed;
use crate::network::Network;
use crate::sim::Sim;

/// A channel, by its process and its table.
pub type Place = (Pid, usize);

pub enum Event {
    Start,
    Append,
    Incident,
    DiskFreed,
    DeadLettersMended,
    Wake(Place),
    Input(Place, Input<Reply>),
    Store(Pid, Call),
    AdoptionRound(Pid),
    /// It names the attempt if that is still there to hear the answer.
    Arrival(Insert, Option<(Place, Ticket)>),
    Answer(Place, Ticket, Result<(), Fault>),
}

pub struct Cluster<'a> {
    pub sim: &'a mut Sim,
    pub setup: &'a Setup,
    pub host: Arc<Mutex<Host>>,
    pub network: Network,
    pub service: Service,
    pub ledger: Ledger,
    pub processes: BTreeMap<Pid, Process>,
    /// Whether a process that ends is followed by another.
    pub restarts: bool,
    pub slowest_disk_ms: u64,
    last_pid: Pid,
    /// The second part of the key keeps simultaneous events in the order of scheduling.
    events: BTreeMap<(Instant, u64), Event>,
    scheduled: u64,
}

impl<'a> Cluster<'a> {
    pub fn new(sim: &'a mut Sim, setup: &'a Setup) -> Self {
        let mut host = Host::new(Directory::new(setup.capacity, setup.sector_bytes), sim.rng.fork(), sim.is_traced);
        host.deletes_locks = setup.deletes_locks;
        Self {
            host: Arc::new(Mutex::new(host)),
            network: Network::new(sim),
            service: Service::new(sim, setup),
            ledger: Ledger::default(),
            processes: BTreeMap::new(),
            restarts: true,
            slowest_disk_ms: sim.pick(&[1, 10, 100]),
            last_pid: 0,
            events: BTreeMap::new(),
            scheduled: 0,
            sim,
            setup,
        }
    }

    pub fn schedule(&mut self, at: Instant, event: Event) {
        self.scheduled += 1;
        self.events.insert((at, self.scheduled), event);
    }

    pub fn run_until(&mut self, end: Instant) {
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= end) {
            let ((at, _), event) = next.remove_entry();
            self.sim.now = at;
            self.handle(event);
            self.bury_the_dead();
        }
        self.sim.now = end;
    }

    pub fn has_requests_under_way(&self) -> bool {
        self.events.values().any(|event| matches!(event, Event::Arrival(..)))
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Start => self.start(),
            Event::Append => self.append_anywhere(),
            Event::Incident => self.start_incident(),
            Event::DiskFreed => self.host.lock().directory.is_filled = false,
            Event::DeadLettersMended => self.host.lock().dead_letters_fail = false,
            Event::Wake(place) => self.wake(place),
            Event::Input(place, input) => self.give_owed(place, input),
            Event::Store(pid, call) => self.call_store(pid, call),
            Event::AdoptionRound(pid) => self.start_adoption_round(pid),
            Event::Arrival(insert, asker) => self.on_arrival(&insert, asker),
            Event::Answer(place, ticket, result) => self.on_answer(place, ticket, result),
        }
    }

    fn start(&mut self) {
        if !self.restarts {
            return;
        }
        self.last_pid += 1;
        let (pid, owner) = (self.last_pid, format!("{:032x}", self.sim.rng.u128(..)));
        self.sim.trace(format_args!("process {pid} starts as {owner}"));
        self.host.lock().live.insert(pid, owner.clone());
        let opened = Process::open(self.sim, self.setup, SimDisk { host: self.host.clone(), pid }, owner);
        // It may have crashed at a write whose failure does not stop a start.
        let Some(process) = opened.filter(|_| self.host.lock().live.contains_key(&pid)) else {
            self.host.lock().kill(pid);
            self.sim.occurred.extend((!self.processes.is_empty()).then_some("second owner turned away"));
            let at = self.sim.after_ms(500..=3000);
            return self.schedule(at, Event::Start);
        };
        ensure!(!self.setup.is_exclusive || self.host.lock().live.len() == 1, "two processes own the directory");
        self.processes.insert(pid, process);
        self.start_adoption_round(pid);
    }

    pub fn stop(&mut self, pid: Pid) {
        if !std::mem::replace(&mut self.processes.get_mut(&pid).expect("it lives").is_stopping, true) {
            self.sim.trace(format_args!("process {pid} stops"));
            (0..self.setup.tables).for_each(|table| self.give((pid, table), Input::Stop(closed())));
        }
    }

    pub fn bury_the_dead(&mut self) {
        let mut host = self.host.lock();
        host.notes.drain(..).for_each(|what| self.sim.note(what));
        let dead: Vec<_> = self.processes.keys().copied().filter(|pid| !host.live.contains_key(pid)).collect();
        drop(host);
        for pid in dead {
            self.sim.trace(format_args!("process {pid} is gone"));
            let channels = self.processes.remove(&pid).expect("it was listed").channels;
            let damaged = channels.into_values().flat_map(|channel| channel.damaged.into_values());
            let untold = damaged.filter(|damaged| damaged.is_removed && damaged.rows > 0);
            self.ledger.untold_losses.extend(untold.map(|damaged| (damaged.rows, damaged.error)));
            self.processes.values_mut().for_each(|process| process.quiet_rounds = 0);
            // Sometimes the others take over its rows and nothing replaces it.
            if self.setup.is_exclusive || self.processes.is_empty() || !self.sim.one_in(4) {
                let at = self.sim.after_ms(0..=2000);
                self.schedule(at, Event::Start);
            }
        }
    }
}
