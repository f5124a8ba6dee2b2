//! Finds the segments of owners that have gone, and takes them over.

use std::collections::BTreeSet;
use std::io;

use super::locks::{lock_name, owner_of};
use super::{Entry, Log, Tenancy, damage, explain};
use crate::core::error::Error;
use crate::spool::disk::Disk;
use crate::spool::file_error::in_file;
use crate::spool::segment::{Access, Scan, Segment, is_damaged_name, is_owner, segment_name};
use crate::spool::store::Adoption;

/// Each lock takes a file descriptor, and any number of owners may have gone. So only this many are locked at a time,
/// and only this many stay locked. The segments of further ones are renamed to this owner's, which needs no other lock.
pub(super) const MAX_ADOPTED_LOCKS: usize = 8;
/// Owners whose segments cannot be renamed stay locked too. Beyond this many, they wait for a later search.
const MAX_LOCKS: usize = 64;

impl<D: Disk> Log<D> {
    /// Notes the owners whose locks are worth trying, and tries the first of them.
    pub(super) fn find_candidates(&mut self) -> io::Result<()> {
        let locked: Vec<_> = self.locks.keys().cloned().collect();
        let checked = locked.iter().try_for_each(|owner| self.check_lock(owner).map(drop));
        self.seal_if_disowned();
        let names = self.list()?;
        self.stranded.retain(|name, _| names.contains(name));
        let known = self.known_names();
        // A segment that is being sent from here has no lock if that was deleted.
        let is_wanted = |name: &&String| {
            let is_locked = owner_of(name).is_some_and(|owner| self.locks.contains_key(owner));
            !known.contains(name) || !(is_locked || self.stranded.contains_key(*name))
        };
        let with_rows: BTreeSet<_> = names.iter().filter_map(|name| owner_of(name)).collect();
        let only_locks = names.iter().filter_map(|name| name.strip_suffix(".lock"));
        let only_locks = only_locks.filter(|it| is_owner(it) && !with_rows.contains(it) && *it != self.owner);
        let owners = names.iter().filter(is_wanted).filter_map(|name| owner_of(name)).chain(only_locks);
        self.candidates = owners.map(|owner| (owner.into(), with_rows.contains(owner))).collect();
        self.lock_candidates().and(checked)
    }

    /// Locks the next few candidates that have gone, and queues their segments.
    pub(super) fn lock_candidates(&mut self) -> io::Result<()> {
        let (mut owners, mut result) = (BTreeSet::new(), Ok(()));
        while owners.len() < MAX_ADOPTED_LOCKS
            && let Some((owner, has_rows)) = self.candidates.pop_first()
        {
            if !self.locks.contains_key(&owner) {
                match self.disk.try_lock(&lock_name(&owner)) {
                    Ok(lock) => self.locks.extend(lock.map(|lock| (owner.clone(), lock))),
                    Err(cause) if has_rows => result = Err(cause),
                    // A lock with no segments is taken only to be cleared away, and may be another user's.
                    Err(_) => {}
                }
            }
            owners.extend(self.locks.contains_key(&owner).then_some(owner));
        }
        if owners.is_empty() {
            return result;
        }
        // An owner may have added a segment between the first listing and its death.
        let listed = self.list().map(|mut names| {
            let known = self.known_names();
            names.retain(|name| owner_of(name).is_some_and(|owner| owners.contains(owner)) && !known.contains(name));
            self.orphans.extend(names);
        });
        owners.iter().for_each(|owner| self.release_owner(owner));
        listed.and(result)
    }

    /// These are the files that are not to be adopted again.
    fn known_names(&self) -> BTreeSet<&String> {
        let held = self.segments.values().map(|held| &held.segment.name);
        held.chain(&self.orphans).chain(self.stranded.keys()).collect()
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

    pub(super) fn list(&self) -> io::Result<BTreeSet<String>> {
        match self.disk.list() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(BTreeSet::new()),
            names => Ok(names?.into_iter().collect()),
        }
    }

    pub(super) fn adopt_segment(&mut self, name: &str) -> Result<Adoption, Error> {
        let expected = if let Tenancy::Exclusive(own) = &self.tenancy { Some(own.as_str()) } else { None };
        let Scan { mut segment, pending, lost_rows } = match Segment::scan(&self.disk, name, expected, Access::Write)
            .map_err(in_file(name))
            .and_then(|scan| self.check(scan))
        {
            Ok(scan) => scan,
            // Another process has sent or renamed it, which a deleted lock allows.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Adoption::default()),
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
        let number = self.next_number();
        // A damaged file is kept under the name that its report gives.
        if segment.format1.is_none() && !segment.is_damaged && !pending.is_empty() {
            self.rename_if_many_locks(&mut segment, number).map_err(|cause| explain(&self.disk, &cause))?;
        }
        let mut adoption =
            Adoption { batches: Vec::new(), loss: lost_rows.map(|rows| (rows, damage(&self.disk, &segment))) };
        self.hold(number, segment, true);
        for mut located in pending {
            located.batch.key = self.next_number();
            adoption.batches.push((located.destination.clone(), located.batch.clone()));
            // Its owner may have died while moving it.
            self.insert(Entry { segment: number, located, is_extendable: false, may_have_copy: true });
        }
        self.retire_if_drained(number);
        Ok(adoption)
    }

    /// Makes the segment this owner's if too many others are locked. It is whole under either name, so no sync is needed.
    fn rename_if_many_locks(&mut self, segment: &mut Segment, number: u64) -> io::Result<()> {
        if self.locks.keys().filter(|owner| !owner.is_empty() && **owner != self.owner).count()
            <= self.max_adopted_locks
        {
            return Ok(());
        }
        let renamed = self.lock_own_files().and_then(|()| {
            let name = segment_name(&self.owner, number);
            self.disk.rename(&segment.name, &name).map(|()| segment.name = name)
        });
        // A full disk may refuse a rename, and must still drain.
        if self.locks.len() <= MAX_LOCKS { Ok(()) } else { renamed }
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
}
