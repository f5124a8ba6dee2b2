//! The computer that the processes share: which of them live, and what goes wrong with their next disk call.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Weak;

use fastrand::Rng;
use parking_lot::Mutex;

use super::directory::{Directory, Pid, is_segment};
use super::process::Store;

#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    Failure,
    Crash,
    PowerLoss,
}

/// What the store is doing, as far as its disk calls show.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Writing,
    Compacting,
    LookingForOrphans,
    Adopting,
    Other,
}

pub struct Host {
    pub directory: Directory,
    pub rng: Rng,
    /// The owner name of each live process.
    pub live: BTreeMap<Pid, String>,
    /// The stores that are between two rounds of adoption, and so may start one in the middle of another's work.
    pub idle_adopters: BTreeMap<Pid, Weak<Mutex<Store>>>,
    pub work: Work,
    pub is_stormy: bool,
    pub failure_rate: f64,
    pub dead_letters_fail: bool,
    /// A script deletes the lock files, now and then, between any two calls.
    pub deletes_locks: bool,
    has_deleted_locks: bool,
    pub damaged_segments: BTreeSet<String>,
    /// The old and the new name of each segment that an adopter renamed, in order.
    pub renames: Vec<(String, String)>,
    /// It strikes after this many more calls.
    pub fuse: Option<(u32, Mishap)>,
    /// These wait for `Sim::note`, because a disk cannot borrow the simulation.
    pub notes: Vec<&'static str>,
    pub is_traced: bool,
    last_call_failed: bool,
    /// The processes that have used each segment, with the latest last.
    users: BTreeMap<String, Vec<Pid>>,
}

impl Host {
    pub fn new(directory: Directory, mut rng: Rng, is_traced: bool) -> Self {
        Self {
            directory,
            failure_rate: [0.0, 0.0, 0.003, 0.03][rng.usize(..4)],
            rng,
            live: BTreeMap::new(),
            idle_adopters: BTreeMap::new(),
            work: Work::Other,
            is_stormy: true,
            dead_letters_fail: false,
            deletes_locks: false,
            has_deleted_locks: false,
            damaged_segments: BTreeSet::new(),
            renames: Vec::new(),
            fuse: None,
            notes: Vec::new(),
            is_traced,
            last_call_failed: false,
            users: BTreeMap::new(),
        }
    }

    pub fn next_mishap(&mut self) -> Option<Mishap> {
        if !self.is_stormy {
            return None;
        }
        if let Some((_, mishap)) = self.fuse.take_if(|(calls, _)| *calls == 0) {
            self.last_call_failed = mishap == Mishap::Failure;
            return Some(mishap);
        }
        self.fuse = self.fuse.map(|(calls, mishap)| (calls - 1, mishap));
        // Failures come in runs, so that the undoing of one fails too.
        self.last_call_failed = self.rng.f64() < if self.last_call_failed { 0.4 } else { self.failure_rate };
        self.last_call_failed.then_some(Mishap::Failure)
    }

    pub fn let_a_script_delete_locks(&mut self) {
        if self.deletes_locks && self.is_stormy && self.rng.u32(..150) == 0 {
            let locks = self.directory.files().map(|(name, _)| name.clone()).filter(|name| name.ends_with(".lock"));
            // Only the owners' locks go, because dead letters have no other guard against two writers.
            let locks: Vec<_> = locks.filter(|name| !name.starts_with("dead-letter")).collect();
            locks.iter().for_each(|name| self.directory.remove_for_good(name));
            self.has_deleted_locks = true;
            self.notes.push("deleted locks");
        }
    }

    pub fn light_fuse(&mut self, most_calls: u32) {
        let mishap = [Mishap::Failure, Mishap::Crash, Mishap::PowerLoss][self.rng.usize(..3)];
        self.fuse = Some((self.rng.u32(..most_calls), mishap));
    }

    /// These calls read segments only to compact them. That is rare, so it draws mishaps of its own.
    pub fn on_segment_read(&mut self) {
        if matches!(self.work, Work::Writing | Work::LookingForOrphans) {
            self.work = Work::Compacting;
            self.notes.push("compaction");
            if self.rng.u32(..3) == 0 {
                self.light_fuse(14);
            }
        }
    }

    pub fn kill(&mut self, pid: Pid) {
        self.live.remove(&pid);
        self.directory.locks.retain(|_, holder| *holder != pid);
    }

    pub fn lose_power(&mut self) {
        self.notes.push("power loss");
        self.live.clear();
        if self.directory.lose_power(&mut self.rng) {
            self.notes.push("tail torn by a power loss");
        }
    }

    /// The call has had whatever effect it will have.
    pub fn strike(&mut self, pid: Pid, mishap: Mishap, failure: &'static str) -> io::Error {
        self.notes.push(match (mishap, self.work) {
            (Mishap::Failure, _) => failure,
            (_, Work::Writing) => "crash in a write",
            (_, Work::Compacting) => "crash in compaction",
            (_, Work::LookingForOrphans | Work::Adopting) => "crash in adoption",
            (_, Work::Other) => "crash in another disk call",
        });
        match mishap {
            Mishap::Failure if self.work == Work::Compacting => self.notes.push("failure in compaction"),
            Mishap::Failure => {}
            Mishap::Crash => self.kill(pid),
            Mishap::PowerLoss => self.lose_power(),
        }
        io::Error::other("input/output error")
    }

    pub fn check_ownership(&self, pid: Pid, name: &str) {
        let is_another = |(other, owner): (&Pid, &String)| *other != pid && name.starts_with(owner);
        ensure!(
            self.has_deleted_locks || !self.live.iter().any(is_another),
            "process {pid} took {name} from its live owner"
        );
    }

    /// A process that comes back to a segment after another has used it never let go of it.
    pub fn check_single_user(&mut self, pid: Pid, name: &str) {
        if is_segment(name) && self.users.get(name).and_then(|users| users.last()) != Some(&pid) {
            let users = self.users.entry(name.into()).or_default();
            ensure!(
                self.has_deleted_locks || !users.contains(&pid),
                "processes {users:?} hold {name} at the same time"
            );
            users.push(pid);
        }
    }

    pub fn segment_names(&self) -> BTreeSet<String> {
        self.directory.files().map(|(name, _)| name.clone()).filter(|name| is_segment(name)).collect()
    }
}
