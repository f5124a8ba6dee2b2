//! The spool's store: a log of append-only segment files that all of a connection's tables share.
//!
//! Sending needs no write, and deleting a segment needs no room, so a full disk always drains.

mod adoption;
mod locks;
mod writing;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::ops::Range;

use self::locks::owner_of;
use super::contents::Contents;
use super::dead_letters;
use super::descriptors::lacks_descriptors;
use super::disk::Disk;
use super::file_error::{in_file, without_file};
use super::segment::{Drained, Located, Segment};
use super::store::{Adoption, BatchKey, Record, Settled, Settlement, Store, Unsettled, Written};
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::Fault;
use crate::core::secret::shown;
use crate::pipeline::binary::as_base64;
use crate::pipeline::compress::{Body, Compression};

/// A drained segment that is shorter than this is written on, which saves making a file for every few rows.
const REUSED_SEGMENT_BYTES: u64 = 256 << 10;

/// Whose rows a spool takes.
pub enum Tenancy {
    /// A client has the directory to itself, and refuses one with rows for another destination.
    Exclusive(String),
    /// A connection shares the directory. The function gives the table of each destination that it can send to.
    Shared(Box<TableOf>),
}

pub type TableOf = dyn Fn(&str) -> Option<String> + Send;

pub struct Log<D: Disk> {
    disk: D,
    /// This is 32 hex digits that no other process uses. They start the names of this one's new files.
    owner: String,
    tenancy: Tenancy,
    max_bytes: u64,
    /// The locks of this owner and of the ones that it adopted, by owner.
    locks: BTreeMap<String, D::Lock>,
    /// The simulation lowers this, because it has few owners.
    pub max_adopted_locks: usize,
    /// By the number of the segment in this process.
    segments: BTreeMap<u64, Held>,
    batches: BTreeMap<BatchKey, Entry>,
    /// The segment that is being written, and the rows in it.
    active: Option<(u64, u64)>,
    last_number: u64,
    /// The length of all segments, and how much of it pending batches take.
    total_bytes: u64,
    pending_bytes: u64,
    /// The owners whose locks this search has yet to try, and whether each has segments.
    candidates: BTreeMap<String, bool>,
    /// The segments of locked owners that are yet to be read.
    orphans: VecDeque<String>,
    /// Files that this process cannot send, and why.
    stranded: BTreeMap<String, Error>,
    /// Batches whose last read failed, and why. They wait for as long as that takes.
    unreadable: BTreeMap<BatchKey, Error>,
    /// Drained segments that could not be deleted yet. Their owners stay locked.
    undeleted: Vec<Drained>,
    /// Only a client's first search, at its creation, refuses rows that it cannot send.
    searches: u64,
    warning: Option<String>,
    is_closed: bool,
}

struct Held {
    segment: Segment,
    is_adopted: bool,
    pending: BTreeSet<BatchKey>,
    pending_bytes: u64,
}

impl Held {
    /// An earlier release goes on appending after its lock file was deleted and its segment adopted.
    fn has_grown(&self, disk: &impl Disk) -> bool {
        let Segment { name, length, format1, .. } = &self.segment;
        self.is_adopted && format1.is_none() && disk.length(name).is_ok_and(|now| now > *length)
    }

    /// In a segment that has grown, the batch may have more rows than were sent, and the mark would cover them too.
    fn mark_done(&self, disk: &impl Disk, located: &Located, must_sync: bool) -> io::Result<()> {
        if self.has_grown(disk) {
            return Err(io::Error::other("the segment has grown"));
        }
        self.segment.mark_done(disk, located, must_sync)
    }
}

struct Entry {
    segment: u64,
    located: Located,
    is_extendable: bool,
    /// It may also be in another segment, and not be marked as done there.
    may_have_copy: bool,
}

impl<D: Disk> Log<D> {
    pub fn open(disk: D, owner: String, tenancy: Tenancy, max_bytes: u64) -> Result<Self, Error> {
        let mut locks = BTreeMap::new();
        if let Tenancy::Exclusive(_) = tenancy {
            locks.insert(String::new(), disk.lock_as_owner().map_err(|cause| explain(&disk, &cause))?);
        }
        let mut log = Self {
            disk,
            owner,
            tenancy,
            max_bytes,
            locks,
            max_adopted_locks: adoption::MAX_ADOPTED_LOCKS,
            segments: BTreeMap::new(),
            batches: BTreeMap::new(),
            active: None,
            last_number: 0,
            total_bytes: 0,
            pending_bytes: 0,
            candidates: BTreeMap::new(),
            orphans: VecDeque::new(),
            stranded: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            undeleted: Vec::new(),
            searches: 0,
            warning: None,
            is_closed: false,
        };
        // The first write may come when there is no descriptor for this. It also reports any failure.
        let _ = log.lock_own_files();
        Ok(log)
    }

    /// Also gives the error for any of `rows` that are missing from the contents.
    pub fn read(&mut self, key: BatchKey, rows: &Range<u64>) -> Result<(Contents, Option<Error>), Error> {
        let Entry { segment, located, .. } = self.batches.get_mut(&key).ok_or_else(Error::closed)?;
        let segment = &mut self.segments.get_mut(segment).expect("a batch keeps its segment").segment;
        self.unreadable.remove(&key);
        let contents = match segment.read(&self.disk, located, rows).map_err(in_file(&segment.name)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                segment.is_damaged = true;
                return Ok((Contents(Vec::new()), Some(deletion(&self.disk, segment))));
            }
            Err(cause) => return Err(self.unreadable.entry(key).or_insert(explain(&self.disk, &cause)).clone()),
            Ok(contents) => contents,
        };
        let has_gaps = !contents.missing(rows).is_empty();
        segment.is_damaged |= has_gaps;
        Ok((contents, has_gaps.then(|| damage(&self.disk, segment))))
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn hold(&mut self, number: u64, segment: Segment, is_adopted: bool) {
        self.total_bytes += segment.length;
        self.segments.insert(number, Held { segment, is_adopted, pending: BTreeSet::new(), pending_bytes: 0 });
    }

    fn insert(&mut self, entry: Entry) {
        let (held, batch) = (self.segments.get_mut(&entry.segment).expect("it is held"), &entry.located.batch);
        held.pending.insert(batch.key);
        held.pending_bytes += batch.disk_bytes as u64;
        self.pending_bytes += batch.disk_bytes as u64;
        self.batches.insert(batch.key, entry);
    }

    fn take(&mut self, key: BatchKey) -> Option<Entry> {
        let entry = self.batches.remove(&key)?;
        let held = self.segments.get_mut(&entry.segment).expect("a batch keeps its segment");
        held.pending.remove(&key);
        held.pending_bytes -= entry.located.batch.disk_bytes as u64;
        self.pending_bytes -= entry.located.batch.disk_bytes as u64;
        Some(entry)
    }

    /// Nothing more is written to the active segment, so it goes as soon as it is drained.
    fn seal(&mut self) {
        if let Some((number, _)) = self.active.take() {
            self.retire_if_drained(number);
        }
    }

    /// Nothing more is written as an owner whose lock was deleted.
    fn seal_if_disowned(&mut self) {
        if self.active.is_some_and(|(number, _)| owner_of(&self.segments[&number].segment.name) != Some(&self.owner)) {
            self.seal();
        }
    }

    fn retire_if_drained(&mut self, number: u64) {
        let (held, is_active) = (&self.segments[&number], self.active.is_some_and(|(active, _)| active == number));
        let is_reused = is_active && held.segment.length < REUSED_SEGMENT_BYTES && !held.segment.is_damaged;
        if !held.pending.is_empty() || is_reused {
            return;
        }
        self.active.take_if(|_| is_active);
        let held = self.segments.remove(&number).expect("it was just there");
        self.total_bytes -= held.segment.length;
        // Without the lock, another process may be sending the segment. One that stays is adopted again.
        let is_locked = self.check_lock(owner_of(&held.segment.name).unwrap_or_default()).unwrap_or(true);
        if is_locked && !held.has_grown(&self.disk) {
            self.remove(held.segment.into_drained());
        } else {
            self.release_owner_of(&held.segment.name);
        }
    }

    fn remove(&mut self, drained: Drained) {
        let name = drained.name.clone();
        if let Err(cause) = drained.remove(&self.disk) {
            // Adopting it again could send its rows over and over.
            self.stranded.insert(name.clone(), explain(&self.disk, &cause));
            self.undeleted.push(drained);
        }
        self.release_owner_of(&name);
    }

    fn retry_deletions(&mut self) {
        std::mem::take(&mut self.undeleted).into_iter().for_each(|drained| self.remove(drained));
    }

    fn dead_letter_stem(&self, destination: &str) -> String {
        let Tenancy::Shared(table_of) = &self.tenancy else { return dead_letters::PREFIX.into() };
        let is_plain = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"._-$".contains(byte);
        let spell = |byte: u8| if is_plain(&byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
        let mut table: String = table_of(destination).unwrap_or_default().bytes().map(spell).collect();
        // File systems allow 255 bytes in a name.
        if table.len() > 200 {
            table = format!("{}.{}", &table[..160], crate::pipeline::batch::id_from(&table));
        }
        format!("{}.{table}", dead_letters::PREFIX)
    }
}

impl<D: Disk> Store for Log<D> {
    fn write(&mut self, records: &[Record]) -> Result<Vec<Written>, Fault> {
        if self.is_closed { Err(Fault::disk(Error::closed())) } else { self.append(records) }
    }

    fn settle(&mut self, Settlement { key, refused, is_last }: &Settlement) -> Result<Settled, Unsettled> {
        let mut settled = Settled::default();
        if let Some((rows, error)) = refused {
            // A closed store must not make the lock's file.
            self.batches.get(key).ok_or_else(Error::closed)?;
            let _lock = self.disk.lock(dead_letters::LOCK).map_err(|cause| unsettled(&self.disk, &cause))?;
            let (contents, damage) = self.read(*key, rows)?;
            let text = as_base64(contents.text(rows));
            let stem = self.dead_letter_stem(&self.batches[key].located.destination);
            let name = dead_letters::append(&self.disk, &stem, &text, error, self.max_bytes)
                .map_err(|cause| unsettled(&self.disk, &cause))?;
            let lost: u64 = contents.missing(rows).iter().map(|gap| gap.end - gap.start).sum();
            let moved = match rows.end - rows.start - lost {
                1 => "1 row was".into(),
                count => format!("{count} rows were"),
            };
            settled.note = format!("{moved} moved to {}.", self.disk.path(&name).display());
            settled.note.extend(damage.filter(|_| lost > 0).map(|damage| format!(" {damage}")));
            settled.body = Some(Body::compress(&text, Compression::None));
        }
        if *is_last && let Some(Entry { segment, located, may_have_copy, .. }) = self.take(*key) {
            let marked = self.segments[&segment].mark_done(&self.disk, &located, refused.is_some());
            settled.may_be_replayed = may_have_copy || marked.is_err();
            self.retire_if_drained(segment);
        }
        Ok(settled)
    }

    fn find_orphans(&mut self) -> Result<(), Error> {
        if self.is_closed {
            return Ok(());
        }
        self.searches += 1;
        self.retry_deletions();
        self.make_room_for_others();
        self.find_candidates().map_err(|cause| explain(&self.disk, &cause))
    }

    fn adopt(&mut self) -> Option<Result<Adoption, Error>> {
        if self.orphans.is_empty() && !self.candidates.is_empty() {
            return Some(
                self.lock_candidates().map(|()| Adoption::default()).map_err(|cause| explain(&self.disk, &cause)),
            );
        }
        let name = self.orphans.pop_front()?;
        let adoption = self.adopt_segment(&name);
        self.release_owner_of(&name);
        Some(adoption)
    }

    fn stranded(&self) -> Option<Error> {
        self.unreadable.values().chain(self.stranded.values()).next().cloned()
    }

    fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    fn close(&mut self) {
        // This makes the last header and the done marks durable.
        if let Some((number, _)) = self.active.filter(|(number, _)| !self.segments[number].pending.is_empty()) {
            let _ = self.disk.sync(&self.segments[&number].segment.name);
        }
        self.seal();
        self.is_closed = true;
        self.release_owner(&self.owner.clone());
        self.candidates.clear();
        self.orphans.clear();
        self.batches.clear();
        self.unreadable.clear();
        self.segments.clear();
        self.locks.clear();
    }
}

pub fn explain(disk: &impl Disk, cause: &io::Error) -> Error {
    let from_system = without_file(cause).raw_os_error().is_some() || cause.kind() == io::ErrorKind::StorageFull;
    let fix = match from_system {
        true if lacks_descriptors(without_file(cause)) => " Raise the limit on open files.",
        true if is_device_error(without_file(cause)) => " Check the disk, which may be failing.",
        true => " Check the disk's free space and the directory's permissions.",
        false => "",
    };
    let dir = disk.path("");
    Error::new(
        ErrorCode::SpoolError,
        format!("Cannot use the spool in {}: {cause}.{fix}", shown(&dir.to_string_lossy())),
    )
}

/// The code is `EIO`, or on Windows `ERROR_CRC`.
fn is_device_error(cause: &io::Error) -> bool {
    cause.raw_os_error() == Some(if cfg!(windows) { 23 } else { 5 })
}

fn unsettled(disk: &impl Disk, cause: &io::Error) -> Unsettled {
    let error = explain(disk, cause);
    let error = Error { message: format!("Refused rows wait for their file. {error}"), ..error };
    Unsettled { error, is_busy: cause.kind() == io::ErrorKind::WouldBlock }
}

fn deletion(disk: &impl Disk, segment: &Segment) -> Error {
    let message = format!(
        "The spool file {} was deleted while it held rows. They are lost, unless a lock file was deleted and another \
         process sent them. Do not delete files from a spool.",
        disk.path(&segment.name).display()
    );
    Error::new(ErrorCode::SpoolError, message).of_rows(true)
}

fn damage(disk: &impl Disk, segment: &Segment) -> Error {
    let message = format!(
        "The spool was damaged, and rows may be lost. Its intact rows will be sent, and the damaged file will then be \
         kept as {}. Check the disk.",
        disk.path(&segment.damaged_name()).display()
    );
    Error::new(ErrorCode::SpoolError, message)
}
