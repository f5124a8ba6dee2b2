//! The calls to a process's store, one at a time as in `spool::queue`, and its rounds of adoption.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use snowfeed::pipeline::machine::Input;
use snowfeed::pipeline::sender::Ticket;
use snowfeed::spool::machine::Reply;
use snowfeed::spool::store::{Adoption, BatchKey, Settlement, Store as _};

use super::cluster::{Cluster, Event, Place};
use super::directory::Pid;
use super::driving::channel_at;
use super::host::Work;
use super::ledger::Writing;
use super::process::{Store, table_named};

const BETWEEN_ADOPTIONS: Duration = Duration::from_secs(1);

/// The numbers are tables.
pub enum Call {
    Commit,
    Read(usize, Ticket, BatchKey, Range<u64>),
    Settle(usize, Settlement),
    FindOrphans,
    Adopt,
    Close,
}

impl Cluster<'_> {
    pub fn ask_store(&mut self, pid: Pid, call: Call) {
        let process = self.processes.get_mut(&pid).expect("it lives");
        let takes = Duration::from_micros(self.sim.rng.u64(..=self.slowest_disk_ms * 1000));
        let at = process.store_is_free_at.max(self.sim.now) + takes;
        process.store_is_free_at = at;
        self.schedule(at, Event::Store(pid, call));
    }

    /// Gives `None` if the process died in the call.
    fn with_store<T>(&mut self, pid: Pid, work: Work, call: impl FnOnce(&mut Store) -> T) -> Option<T> {
        self.host.lock().work = work;
        let result = call(&mut self.processes[&pid].store.lock());
        let mut host = self.host.lock();
        host.work = Work::Other;
        host.live.contains_key(&pid).then_some(result)
    }

    fn reply(&mut self, place: Place, reply: Reply) {
        let at = self.sim.after_ms(0..=3);
        self.schedule(at, Event::Input(place, Input::Reply(reply)));
    }

    pub fn call_store(&mut self, pid: Pid, call: Call) {
        if !self.processes.contains_key(&pid) {
            return;
        }
        match call {
            Call::Commit => self.commit(pid),
            Call::Read(table, ticket, key, rows) => {
                if let Some(read) = self.with_store(pid, Work::Other, |store| store.read(key, &rows)) {
                    self.on_read((pid, table), ticket, read);
                }
            }
            Call::Settle(table, settlement) => self.settle((pid, table), &settlement),
            Call::FindOrphans => {
                let found = self.with_store(pid, Work::LookingForOrphans, Store::find_orphans);
                self.processes.get_mut(&pid).expect("it is buried later").round_has_failed =
                    !matches!(found, Some(Ok(())));
                self.ask_store(pid, Call::Adopt);
            }
            Call::Adopt => self.adopt(pid),
            Call::Close => {
                self.with_store(pid, Work::Other, Store::close);
                self.host.lock().kill(pid);
            }
        }
    }

    fn commit(&mut self, pid: Pid) {
        let mut writes = std::mem::take(&mut self.processes.get_mut(&pid).expect("it lives").waiting_writes);
        if writes.is_empty() {
            return;
        }
        self.sim.occurred.extend((writes.len() > 1).then_some("group commit"));
        let counts: Vec<_> = writes.iter().map(|write| write.records.len()).collect();
        let records: Vec<_> = writes.iter_mut().flat_map(|write| std::mem::take(&mut write.records)).collect();
        let result = self.with_store(pid, Work::Writing, |store| store.write(&records));
        let (writing, what) = match &result {
            Some(Ok(written)) if records[0].extends == Some(written[0].key) => (Writing::Synced, "extended batch"),
            Some(Ok(_)) => (Writing::Synced, "new batch"),
            Some(Err(fault)) if fault.maybe_stored => (Writing::InDoubt, "failed undo"),
            Some(Err(fault)) if fault.error.message.contains("disk is full") => (Writing::Undone, "full disk"),
            Some(Err(_)) => (Writing::Undone, "undone write"),
            None => (Writing::InDoubt, "unfinished write"),
        };
        self.sim.note(what);
        writes.iter().flat_map(|write| &write.rows).for_each(|row| self.ledger.rows[*row].writing = writing);
        let Some(mut written) = result.map(|result| result.map(Vec::into_iter)) else { return };
        for (write, count) in writes.iter().zip(counts) {
            let result = written.as_mut().map(|all| all.take(count).collect()).map_err(|fault| fault.clone());
            self.reply((pid, write.table), Reply::Written(result));
        }
    }

    fn settle(&mut self, place: Place, settlement: &Settlement) {
        if let Some(channel) = channel_at(&mut self.processes, place).filter(|_| settlement.is_last) {
            channel.damaged.entry(settlement.key).and_modify(|damaged| damaged.is_removed = true);
        }
        let Some(result) = self.with_store(place.0, Work::Other, |store| store.settle(settlement)) else { return };
        match &result {
            Err(_) => self.sim.note("failed dead letter"),
            Ok(settled) if !settlement.is_last => {
                let rows = settled.body.iter().flat_map(|body| self.ledger.rows_in(place.1, &body.text()));
                rows.collect::<Vec<_>>().into_iter().for_each(|row| self.ledger.rows[row].is_refused_early = true);
            }
            Ok(_) => {}
        }
        self.reply(place, Reply::Settled(settlement.key, result.map_err(|unsettled| unsettled.error)));
    }

    pub fn start_adoption_round(&mut self, pid: Pid) {
        if self.processes.contains_key(&pid) {
            self.host.lock().idle_adopters.remove(&pid);
            self.ask_store(pid, Call::FindOrphans);
        }
    }

    fn adopt(&mut self, pid: Pid) {
        let mut loss = None;
        let adopted = self.with_store(pid, Work::Adopting, |store| {
            store.adopt().inspect(|result| loss = result.as_ref().ok().and_then(|found| found.loss.clone()))
        });
        let process = self.processes.get_mut(&pid).expect("it is buried later");
        match adopted {
            None => self.ledger.untold_losses.extend(loss),
            Some(None) if self.setup.is_exclusive && !self.setup.deletes_locks && !process.round_has_failed => {
                process.is_done_adopting = true
            }
            Some(None) => {
                process.quiet_rounds += 1;
                self.host.lock().idle_adopters.insert(pid, Arc::downgrade(&process.store));
                self.schedule(self.sim.now + BETWEEN_ADOPTIONS, Event::AdoptionRound(pid));
            }
            Some(Some(result)) => {
                process.quiet_rounds = 0;
                process.round_has_failed |= result.is_err();
                match result {
                    Ok(adoption) => self.distribute(pid, adoption),
                    Err(_) => self.sim.note("failed adoption"),
                }
                self.ask_store(pid, Call::Adopt);
            }
        }
    }

    fn distribute(&mut self, pid: Pid, Adoption { batches, loss }: Adoption) {
        if let Some((rows, error)) = loss {
            ensure!(self.sim.saw("damage"), "a loss was reported with no damage: {error}");
            self.sim.trace(format_args!("{rows} rows are lost"));
            self.sim.note("loss found in adoption");
            self.ledger.losses.push(rows);
        }
        let mut by_table = BTreeMap::<_, Vec<_>>::new();
        batches.into_iter().for_each(|(name, batch)| by_table.entry(table_named(&name)).or_default().push(batch));
        for (table, batches) in by_table {
            let Some(channel) = channel_at(&mut self.processes, (pid, table)) else { continue };
            self.sim.note("adoption");
            channel.adopted_keys.extend(batches.iter().map(|batch| batch.key));
            channel.adopted_rows += batches.iter().map(|batch| batch.rows).sum::<u64>();
            self.give((pid, table), Input::Reply(Reply::Adopted(batches)));
        }
    }
}
