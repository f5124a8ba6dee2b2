//! Drives each machine as `pipeline::driver` does, and feeds it appends.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use snowfeed::core::error::{Error, Outcome};
use snowfeed::core::fault::Origin;
use snowfeed::pipeline::batch::Packing;
use snowfeed::pipeline::compress::Compression;
use snowfeed::pipeline::machine::{Action, Input, Machine};
use snowfeed::pipeline::rows::Rows;
use snowfeed::spool::machine::{Reply, Request};

use super::channel::Channel;
use super::cluster::{Cluster, Event, Place};
use super::directory::Pid;
use super::ledger::RowId;
use super::process::{Process, Write};
use super::storing::Call;
use crate::socket::Socket;

const ON_DISK: Packing = Packing { compression: Compression::Zstd, max_body_bytes: usize::MAX };
const PROMISE_BYTES: usize = 7;
const MAX_ACTIONS_PER_STEP: usize = 1000;

pub fn channel_at(processes: &mut BTreeMap<Pid, Process>, place: Place) -> Option<&mut Channel> {
    processes.get_mut(&place.0)?.channels.get_mut(&place.1)
}

impl Cluster<'_> {
    pub fn append_anywhere(&mut self) {
        let running = self.processes.iter().filter(|(_, process)| !process.is_stopping).map(|(pid, _)| *pid);
        if let Some(pid) = self.sim.rng.choice(running.collect::<Vec<_>>()) {
            let (place, most_rows) = ((pid, self.sim.rng.usize(..self.setup.tables)), self.sim.pick(&[2, 6, 6, 16]));
            let row_count = self.sim.rng.usize(1..=most_rows);
            self.append(place, row_count);
        }
    }

    /// Gives `None` if the budgets have no room.
    pub fn append(&mut self, place: Place, row_count: usize) -> Option<Vec<RowId>> {
        let channel = channel_at(&mut self.processes, place).expect("its process runs");
        let sizes: Vec<_> = (0..row_count).map(|_| self.sim.rng.usize(self.setup.row_bytes.clone())).collect();
        let bytes = sizes.iter().sum::<usize>() + PROMISE_BYTES;
        if channel.appends.room().0 < bytes {
            self.sim.note("budget full");
            return None;
        }
        let (mut text, mut charge) = (Vec::with_capacity(bytes), channel.appends.charge(bytes, UNIX_EPOCH));
        charge.listener_bytes = PROMISE_BYTES;
        let rows: Vec<_> = sizes.into_iter().map(|bytes| self.ledger.add(place.1, bytes, &mut text)).collect();
        self.sim.trace(format_args!("append {rows:?} to {place:?}"));
        let (range, turn_ends) = (channel.add_chunk(rows.clone()), self.sim.after_ms(0..=2));
        channel.inputs_owed += 1;
        self.schedule(turn_ends, Event::Input(place, Input::EndOfTurn));
        self.give(place, Input::Rows(Rows { range, text, appends: Vec::new(), charge }, self.sim.now));
        if self.sim.one_in(10) {
            self.sim.note("flush");
            self.give(place, Input::Flush);
        }
        Some(rows)
    }

    pub fn give_owed(&mut self, place: Place, input: Input<Reply>) {
        let Some(channel) = channel_at(&mut self.processes, place) else { return };
        channel.inputs_owed -= 1;
        // This frees the attempt's socket and its charge.
        if let Input::Reply(Reply::Sent(ticket, ..) | Reply::Damaged(ticket, ..)) = &input {
            channel.attempts.remove(ticket);
        }
        self.give(place, input);
    }

    pub fn give(&mut self, place: Place, input: Input<Reply>) {
        if let Some(channel) = channel_at(&mut self.processes, place) {
            if let Input::Reply(Reply::Settled(key, _)) = &input {
                channel.last_settled = *key;
            }
            channel.machine.handle(self.sim.now, input);
            self.drive(place);
        }
    }

    pub fn wake(&mut self, place: Place) {
        let Some(channel) = channel_at(&mut self.processes, place) else { return };
        if channel.socket.comes_at() == Some(self.sim.now) {
            channel.socket = Socket::Held;
        } else if channel.wakes_at != Some(self.sim.now) {
            return;
        }
        self.drive(place);
    }

    fn drive(&mut self, place: Place) {
        let ending = self.poll_dry(place);
        channel_at(&mut self.processes, place).expect("it was just polled").check_progress(&self.ledger);
        match ending {
            Some(error) => self.finish(place, &error),
            None => self.plan_wait(place),
        }
        self.processes[&place.0].check_budgets();
        self.hand_out_sockets(place.0);
    }

    fn poll_dry(&mut self, place: Place) -> Option<Error> {
        for actions in 0.. {
            ensure!(actions < MAX_ACTIONS_PER_STEP, "the machine never runs dry");
            let channel = channel_at(&mut self.processes, place).expect("it has not finished");
            let action = channel.machine.poll(self.sim.now, channel.socket.is_held())?;
            channel.inputs_owed +=
                usize::from(matches!(action, Action::Pack(_) | Action::Request(_) | Action::Send(_)));
            match action {
                Action::Pack(job) => {
                    let longest_ms = self.sim.pick(&[1, 1, 10, 100]);
                    channel.last_job_ends = channel.last_job_ends.max(self.sim.after_ms(0..=longest_ms));
                    let at = channel.last_job_ends;
                    self.schedule(at, Event::Input(place, Input::Packed(job.run(ON_DISK))));
                }
                Action::Request(Request::Write(records)) => {
                    let write = Write { table: place.1, rows: channel.on_write(self.sim, &records), records };
                    self.processes.get_mut(&place.0).expect("it lives").waiting_writes.push(write);
                    self.ask_store(place.0, Call::Commit);
                }
                Action::Request(Request::Settle(settlement)) => {
                    self.ask_store(place.0, Call::Settle(place.1, settlement))
                }
                Action::Send(Request::Send(attempt)) => {
                    channel.socket.spend();
                    self.start_attempt(place, attempt);
                }
                Action::Request(_) | Action::Send(_) => ensure!(false, "only an attempt takes a socket, and each does"),
                Action::Retrying(pause) if pause.fault.origin == Origin::Disk => self.sim.note("pause for the disk"),
                Action::Retrying(_) => {}
                Action::Report(report) => channel.on_report(self.sim, &mut self.ledger, &report),
                Action::Finish(error) => return Some(error),
            }
        }
        unreachable!("the range has no end")
    }

    fn plan_wait(&mut self, place @ (pid, table): Place) {
        let (now, process) = (self.sim.now, self.processes.get_mut(&pid).expect("it lives"));
        let channel = process.channels.get_mut(&table).expect("it has not finished");
        if !channel.machine.wants_socket(now) {
            channel.socket = Socket::Unwanted;
            process.socket_queue.retain(|waiting| *waiting != table);
        } else if channel.socket == Socket::Unwanted && !process.socket_queue.contains(&table) {
            process.socket_queue.push_back(table);
        }
        let deadline = channel.machine.deadline(now);
        let awaits_socket = channel.socket.comes_at().is_some() || process.socket_queue.contains(&table);
        let will_wake = deadline.is_some() || awaits_socket || channel.inputs_owed > 0;
        ensure!(deadline.is_none_or(|at| at > now), "the deadline is not in the future");
        ensure!(will_wake || !(channel.has_work() || process.is_stopping), "{place:?} has work and no deadline");
        let awaits_disk = channel.inputs_owed > channel.attempts.len();
        ensure!(!channel.socket.is_held() || awaits_disk, "{place:?} keeps a socket with no batch on its way");
        let is_new = std::mem::replace(&mut channel.wakes_at, deadline) != deadline;
        if let Some(at) = deadline.filter(|_| is_new) {
            self.schedule(at, Event::Wake(place));
        }
    }

    fn hand_out_sockets(&mut self, pid: Pid) {
        while let Some(table) = self.processes.get_mut(&pid).and_then(|process| process.next_for_a_socket(self.setup)) {
            let socket = Socket::ask(self.sim);
            channel_at(&mut self.processes, (pid, table)).expect("it waits").socket = socket;
            self.schedule(socket.comes_at().expect("it was just asked for"), Event::Wake((pid, table)));
        }
    }

    fn finish(&mut self, (pid, table): Place, error: &Error) {
        let process = self.processes.get_mut(&pid).expect("it lives");
        let channel = process.channels.remove(&table).expect("it finishes once");
        process.socket_queue.retain(|waiting| *waiting != table);
        ensure!(process.is_stopping, "a channel finished by itself: {error}");
        ensure!(channel.is_written(), "a channel finished before its rows were written");
        let says_spooled = error.outcome == Some(Outcome::Spooled);
        ensure!(says_spooled == channel.has_work(), "a channel's ending misstates whether rows stay on disk");
        self.sim.occurred.extend(says_spooled.then_some("stop with rows on disk"));
        if process.channels.is_empty() {
            self.ask_store(pid, Call::Close);
        }
    }
}
