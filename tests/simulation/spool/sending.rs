//! An attempt's way past the breaker, the disk and the network, as in `connection::spooling::send_from`.

use snowfeed::core::error::Error;
use snowfeed::core::fault::{Fault, Reaction};
use snowfeed::pipeline::machine::Input;
use snowfeed::pipeline::sender::Ticket;
use snowfeed::snowflake::errors::Endpoint;
use snowfeed::spool::contents::Contents;
use snowfeed::spool::machine::{Attempt, Reply};

use super::channel::Damaged;
use super::cluster::{Cluster, Event, Place};
use super::driving::channel_at;
use super::service::Insert;
use super::storing::Call;
use crate::network::{Passage, timed_out};

impl Cluster<'_> {
    pub fn start_attempt(&mut self, place @ (pid, table): Place, attempt: Attempt) {
        let (ticket, key, process) = (attempt.ticket, attempt.key, self.processes.get_mut(&pid).expect("it lives"));
        let rows = attempt.rows.clone();
        process.channels.get_mut(&table).expect("it asked").attempts.insert(ticket, attempt);
        match process.breaker.admit(self.sim.now, table as u32) {
            Ok(()) => self.ask_store(pid, Call::Read(table, ticket, key, rows)),
            Err(fault) => {
                self.sim.note("open breaker");
                self.schedule(self.sim.now, Event::Input(place, Input::Reply(Reply::Sent(ticket, Err(fault), None))));
            }
        }
    }

    pub fn on_read(&mut self, place: Place, ticket: Ticket, read: Result<(Contents, Option<Error>), Error>) {
        let Some(channel) = channel_at(&mut self.processes, place) else { return };
        let (contents, damage) = match read {
            Ok(read) => read,
            Err(error) => return self.on_answer(place, ticket, Err(Fault::disk(error))),
        };
        let (Attempt { id, key, rows, .. }, packing) = (&channel.attempts[&ticket], self.setup.settings.packing);
        let gaps = contents.missing(rows);
        if let Some(error) = damage.filter(|_| !gaps.is_empty()) {
            let new = || Damaged { rows: 0, error: error.clone(), is_removed: false };
            let destroyed: u64 = gaps.iter().map(|gap| gap.end - gap.start).sum();
            channel.damaged.entry(*key).or_insert_with(new).rows += destroyed;
            return self.give_owed(place, Input::Reply(Reply::Damaged(ticket, gaps, error)));
        }
        let body = contents.into_body(rows, packing.compression);
        let found = self.ledger.rows_in(place.1, &body.text());
        ensure!(found.len() as u64 == rows.end - rows.start, "an attempt for rows {rows:?} carries {found:?}");
        self.sim.trace(format_args!("{place:?} sends {found:?}, retry {}", id.retry_count));
        self.ledger.on_request(id.request_id, &found);
        channel.sent.insert((id.request_id, found.len() as u64), found.clone());
        channel.read_bytes.insert(ticket, body.text_len);
        let insert = Insert { table: place.1, id: *id, rows: found, is_adopted: channel.adopted_keys.contains(key) };
        match packing.check_size(&body) {
            Ok(()) if body.text_len > self.setup.link_bytes => {
                self.sim.note("too large for a slow link");
                let timeout = self.setup.settings.retry.attempt;
                self.schedule(self.sim.now + timeout, Event::Answer(place, ticket, Err(timed_out(timeout))));
            }
            Ok(()) => self.send(place, ticket, insert),
            Err(error) => {
                self.sim.note("too large to send");
                self.on_answer(place, ticket, Err(Fault::new(Reaction::Split, error)));
            }
        }
    }

    fn send(&mut self, place: Place, ticket: Ticket, insert: Insert) {
        let (there, back) = (self.network.latency(self.sim), self.network.latency(self.sim));
        let (arrives, times_out) = (self.sim.now + there, self.sim.now + self.setup.settings.retry.attempt);
        let answered = arrives + back;
        let (arrival, (at, fault)) = match self.network.passage(self.sim, Endpoint::Pipe) {
            Passage::Clear => return self.schedule(arrives, Event::Arrival(insert, Some((place, ticket)))),
            Passage::TurnedAway(fault) => (None, (answered, fault)),
            Passage::Masked(fault) => (Some(arrives), (self.sim.pick(&[answered, answered, times_out]), fault)),
            Passage::Late(fault) => (Some(times_out + there * self.sim.rng.u32(1..=50)), (times_out, fault)),
        };
        if let Some(at) = arrival {
            self.schedule(at, Event::Arrival(insert, None));
        }
        self.schedule(at, Event::Answer(place, ticket, Err(fault)));
    }

    pub fn on_arrival(&mut self, insert: &Insert, asker: Option<(Place, Ticket)>) {
        let result = self.service.serve(self.sim, &mut self.ledger, insert);
        if let Some((place, ticket)) = asker {
            let at = self.sim.now + self.network.latency(self.sim);
            self.schedule(at, Event::Answer(place, ticket, result));
        }
    }

    pub fn on_answer(&mut self, place @ (pid, table): Place, ticket: Ticket, result: Result<(), Fault>) {
        if let Some(process) = self.processes.get_mut(&pid) {
            process.breaker.record(table as u32, result.as_ref().err());
            let text_bytes = process.channels.get_mut(&table).and_then(|channel| channel.read_bytes.remove(&ticket));
            self.give_owed(place, Input::Reply(Reply::Sent(ticket, result, text_bytes)));
        }
    }
}
