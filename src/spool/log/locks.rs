//! Who owns which files. A process holds the lock of every owner whose segments it writes or sends, so a free lock
//! means that the owner has gone.
//!
//! A deleted lock file breaks that rule, because anyone can then lock a new file of its name. So a process checks its
//! lock before it calls rows safe and before it deletes a segment, and never again writes as an owner whose lock was
//! deleted. Two processes may then send the same rows, but none is lost.

use std::io;

use super::{Log, Tenancy};
use crate::pipeline::batch::id_from;
use crate::spool::disk::{Disk, OWNER_LOCK};
use crate::spool::segment::parse_name;

pub(super) fn lock_name(owner: &str) -> String {
    if owner.is_empty() { OWNER_LOCK.into() } else { format!("{owner}.lock") }
}

/// A file has this name until it is ready for its real one.
pub(super) fn temporary_name(owner: &str) -> String {
    format!("{owner}.new")
}

pub(super) fn owner_of(name: &str) -> Option<&str> {
    parse_name(name).map(|(owner, _)| owner)
}

impl<D: Disk> Log<D> {
    /// This may change `self.owner`. The lock gets its name only once it is held, or another process could take this
    /// one for dead.
    pub(super) fn lock_own_files(&mut self) -> io::Result<()> {
        if !self.check_lock(&self.owner.clone())? {
            let temporary = temporary_name(&self.owner);
            let lock = self.disk.lock(&temporary)?;
            self.disk.rename(&temporary, &lock_name(&self.owner))?;
            self.locks.insert(self.owner.clone(), lock);
        }
        Ok(())
    }

    /// Says whether this process holds the owner's lock, and drops one whose file was deleted. If that was its own, it
    /// becomes a new owner, and its earlier segments are like those of any owner that has gone.
    pub(super) fn check_lock(&mut self, owner: &str) -> io::Result<bool> {
        let Some(lock) = self.locks.get(owner) else { return Ok(false) };
        // No rows are written under the directory's lock.
        if owner.is_empty() || self.disk.is_in_place(&lock_name(owner), lock)? {
            return Ok(true);
        }
        self.locks.remove(owner);
        if owner == self.owner {
            self.owner = id_from(owner).simple().to_string();
        }
        self.warning = Some(format!(
            "The spool's lock file {} was deleted while in use, so some rows may be sent twice. Do not delete lock \
             files: the system frees a lock when its process ends.",
            self.disk.path(&lock_name(owner)).display()
        ));
        Ok(false)
    }

    pub(super) fn release_owner_of(&mut self, name: &str) {
        self.release_owner(owner_of(name).unwrap_or_default());
    }

    /// Unlocks an owner that this process has no more work for, and deletes its lock if it has no files left.
    pub(super) fn release_owner(&mut self, owner: &str) {
        let is_held_until_close =
            owner == self.owner || (owner.is_empty() && matches!(self.tenancy, Tenancy::Exclusive(_)));
        let is_its = |name: &String| owner_of(name) == Some(owner);
        let held = || self.segments.values().map(|held| &held.segment.name);
        let has_work = || held().chain(self.undeleted.iter().map(|file| &file.name)).chain(&self.orphans).any(is_its);
        if (is_held_until_close && !self.is_closed) || has_work() {
            return;
        }
        if let Some(_lock) = self.locks.remove(owner)
            && !owner.is_empty()
            && self.list().is_ok_and(|names| !names.iter().any(is_its))
        {
            let _ = self.disk.remove(&temporary_name(owner));
            let _ = self.disk.remove(&lock_name(owner));
        }
    }
}
