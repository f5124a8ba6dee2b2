//! One process: its store, budgets, breaker and channels, put together as `connection::spooling` does it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use snowfeed::core::budget::Budget;
use snowfeed::net::breaker::Breaker;
use snowfeed::spool::log::{Log, Tenancy};
use snowfeed::spool::machine::{Spooled, Storage};
use snowfeed::spool::store::Record;

use super::channel::Channel;
use super::disk::SimDisk;
use super::ledger::RowId;
use super::setup::Setup;
use crate::sim::Sim;

pub type Store = Log<SimDisk>;

pub struct Write {
    pub table: usize,
    pub records: Vec<Record>,
    pub rows: Vec<RowId>,
}

pub struct Process {
    pub store: Arc<Mutex<Store>>,
    /// The store takes one call at a time, in the order of asking.
    pub store_is_free_at: Instant,
    pub waiting_writes: Vec<Write>,
    /// By table. A channel that has finished is gone.
    pub channels: BTreeMap<usize, Channel>,
    pub breaker: Breaker,
    pub socket_queue: VecDeque<usize>,
    /// These are for memory, the disk and reading back.
    pub budgets: [Arc<Budget>; 3],
    pub is_stopping: bool,
    /// How many rounds of adoption have ended since the last death or find.
    pub quiet_rounds: u32,
    pub round_has_failed: bool,
    /// A sole owner adopts only until one round succeeds, unless deleted locks make orphans of its own segments.
    pub is_done_adopting: bool,
}

pub fn table_name(table: usize) -> String {
    format!("T{table}")
}

pub fn table_named(name: &str) -> usize {
    name[1..].parse().expect("the simulation made the name")
}

impl Process {
    pub fn open(sim: &mut Sim, setup: &Setup, disk: SimDisk, owner: String) -> Option<Self> {
        let has_many_tables = !setup.is_exclusive;
        let tenancy = match has_many_tables {
            true => Tenancy::Shared(Box::new(|destination| Some(destination.into()))),
            false => Tenancy::Exclusive(table_name(0)),
        };
        let max_adopted_locks = disk.pid % 3;
        let mut store = Log::open(disk, owner, tenancy, setup.max_bytes as u64).ok()?;
        store.max_adopted_locks = max_adopted_locks;
        let buffer = ("buffer", "maxBufferedBytes");
        let memory = Budget::new(setup.memory_bytes, buffer, has_many_tables);
        let disk = Budget::new(setup.max_bytes, ("spool", "spool.maxBytes"), has_many_tables);
        let read_back = Budget::new(setup.memory_bytes / 4, buffer, false);
        let start_channel = |table| {
            let (own_memory, own_disk) = (memory.share(), disk.share());
            let (appends, sending) = (own_memory.and(&own_disk), read_back.share().and(&memory.share()));
            let storage = Storage::Log { record_bytes: setup.record_bytes, disk: own_disk, sending };
            let machine = Spooled::new(table_name(table).into(), setup.settings, storage, own_memory, sim.rng.fork());
            (table, Channel::new(table, machine, appends, sim.now))
        };
        Some(Self {
            channels: (0..setup.tables).map(start_channel).collect(),
            store: Arc::new(Mutex::new(store)),
            store_is_free_at: sim.now,
            waiting_writes: Vec::new(),
            breaker: Breaker::default(),
            socket_queue: VecDeque::new(),
            budgets: [memory, disk, read_back],
            is_stopping: false,
            quiet_rounds: 0,
            round_has_failed: false,
            is_done_adopting: false,
        })
    }

    /// Tables get sockets in turn, and as in `net::gate` some are kept for tables that have none.
    pub fn next_for_a_socket(&mut self, setup: &Setup) -> Option<usize> {
        let sockets = setup.settings.max_in_flight;
        let reserve = if setup.is_exclusive { 0 } else { sockets.div_ceil(4) };
        let in_use = || self.channels.values().map(Channel::sockets_in_use);
        if self.socket_queue.is_empty() || in_use().sum::<usize>() == sockets {
            return None;
        }
        let has_further = in_use().map(|count| count.saturating_sub(1)).sum::<usize>() + reserve + 1 < sockets;
        let may_have = |table: &usize| has_further || self.channels[table].sockets_in_use() == 0;
        self.socket_queue.remove(self.socket_queue.iter().position(may_have)?)
    }

    pub fn check_budgets(&self) {
        if !self.channels.values().any(Channel::has_work) {
            let used = self.budgets.each_ref().map(|budget| budget.used_bytes());
            ensure!(used == [0; 3], "the budgets hold {used:?} bytes with no row pending");
        }
    }
}
