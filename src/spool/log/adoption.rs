//! Who owns which files. A process holds the lock of every owner whose segments it writes or sends, so a free lock
//! means that the owner has gone.

use std::collections::BTreeSet;
use std::io;

use super::{Entry, Log, Tenancy, damage, explain};
use crate::core::error::Error;
use crate::spool::disk::{Disk, OWNER_LOCK};
use crate::spool::file_error::in_file;
use crate::spool::segment::{Access, Scan, Segment, is_damaged_name, is_owner, parse_name};
use crate::spool::store::Adoption;

fn lock_name(owner: &str) -> String {
    if owner.is_empty() { OWNER_LOCK.into() } else { format!("{owner}.lock") }
}

/// A file has this name until it is ready for its real one.
pub(super) fn temporary_name(owner: &str) -> String {
    format!("{owner}.new")
}

fn owner_of(name: &str) -> Option<&str> {
    parse_name(name).map(|(owner, _)| owner)
}

impl<D: Disk> Log<D> {
    /// The lock gets its name only once it is held, or another process could take this one for dead.
    pub(super) fn lock_own_files(&mut self) -> io::Result<()> {
        let (temporary, name) = (temporary_name(&self.owner), lock_name(&self.owner));
        let is_gone = || self.disk.read(&name, 0, 0).is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound);
        if !self.locks.contains_key(&self.owner) || is_gone() {
            let lock = self.disk.lock(&temporary)?;
            self.disk.rename(&temporary, &name)?;
            self.locks.insert(self.owner.clone(), lock);
        }
        Ok(())
    }

    pub(super) fn lock_orphans(&mut self) -> io::Result<()> {
        let names = self.list()?;
        self.stranded.retain(|name, _| names.contains(name));
        let held: BTreeSet<_> = self.segments.values().map(|held| held.segment.name.clone()).collect();
        let is_new = |log: &Self, name: &String| !held.contains(name) && !log.stranded.contains_key(name);
        let with_rows: BTreeSet<_> = names.iter().filter_map(|name| owner_of(name)).collect();
        let only_locks = names.iter().filter_map(|name| name.strip_suffix(".lock"));
        let only_locks = only_locks.filter(|owner| is_owner(owner) && !with_rows.contains(owner));
        let with_new_rows = names.iter().filter(|name| is_new(self, name)).filter_map(|name| owner_of(name));
        let mut owners: BTreeSet<_> = with_new_rows.chain(only_locks).filter(|owner| *owner != self.owner).collect();
        let mut refusal = Ok(());
        owners.retain(|owner| {
            if !self.locks.contains_key(*owner) {
                match self.disk.try_lock(&lock_name(owner)) {
                    Ok(lock) => self.locks.extend(lock.map(|lock| (owner.to_string(), lock))),
                    // A lock with no segments is taken only to be cleared away, and may be another user's.
                    Err(_) if !with_rows.contains(owner) => {}
                    Err(cause) => refusal = Err(cause),
                }
            }
            self.locks.contains_key(*owner)
        });
        if !owners.is_empty() {
            // An owner may have added a segment between the first listing and its death.
            let is_orphan = |name: &String| is_new(self, name) && owner_of(name).is_some_and(|it| owners.contains(it));
            self.orphans = self.list()?.into_iter().filter(is_orphan).collect();
            owners.into_iter().for_each(|owner| self.release_owner(owner));
        }
        refusal
    }

    /// A process may crash after it renames a damaged file and before it reports the loss, so each later one says this.
    pub fn earlier_damage(&self) -> Option<String> {
        let names = self.list().ok()?;
        let mut damaged = names.iter().filter(|name| is_damaged_name(name));
        let first = self.disk.path(damaged.next()?);
        let others = match damaged.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        Some(format!(
            "The spool was damaged earlier, and rows may be lost. The rows that could be read were sent, and it \
             kept {}{others}. Check the disk, and move the damaged files away to end this warning.",
            first.display()
        ))
    }

    fn list(&self) -> io::Result<BTreeSet<String>> {
        match self.disk.list() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(BTreeSet::new()),
            names => Ok(names?.into_iter().collect()),
        }
    }

    pub(super) fn adopt_segment(&mut self, name: &str) -> Result<Adoption, Error> {
        let expected = if let Tenancy::Exclusive(own) = &self.tenancy { Some(own.as_str()) } else { None };
        let Scan { segment, pending, lost_rows } = match Segment::scan(&self.disk, name, expected, Access::Write)
            .map_err(in_file(name))
            .and_then(|scan| self.check(scan))
        {
            Ok(scan) => scan,
            Err(cause) if cause.kind() == io::ErrorKind::Unsupported && (expected.is_none() || self.searches > 1) => {
                self.stranded.insert(name.into(), explain(&self.disk, &cause));
                return Ok(Adoption::default());
            }
            Err(cause) => return Err(explain(&self.disk, &cause)),
        };
        if segment.format1.is_none() && !pending.is_empty() {
            // A power loss must not shorten a batch once it has been sent. A disk that cannot sync still drains.
            let _ = self.disk.sync(name);
        }
        let mut adoption =
            Adoption { batches: Vec::new(), loss: lost_rows.map(|rows| (rows, damage(&self.disk, &segment))) };
        let number = self.next_number();
        self.hold(number, segment);
        for mut located in pending {
            located.batch.key = self.next_number();
            adoption.batches.push((located.destination.clone(), located.batch.clone()));
            // Its owner may have died while moving it.
            self.insert(Entry { segment: number, located, is_extendable: false, may_have_copy: true });
        }
        self.retire_if_drained(number);
        Ok(adoption)
    }

    fn check(&self, scan: Scan) -> io::Result<Scan> {
        let mut destinations = scan.pending.iter().map(|located| &*located.destination);
        let problem = match &self.tenancy {
            Tenancy::Exclusive(own) => destinations
                .find(|found| found != own)
                .map(|found| format!("it holds rows for {found}, not for {own}. Give each destination its own dir")),
            Tenancy::Shared(table_of) => destinations.find(|found| table_of(found).is_none()).map(|found| {
                format!("it holds rows for {found}, which this connection does not reach. They stay where they are")
            }),
        };
        let advice = "`snowfeed spool drain` and `snowfeed spool export` can empty it";
        problem
            .map_or(Ok(scan), |problem| Err(io::Error::new(io::ErrorKind::Unsupported, format!("{problem}. {advice}"))))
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
