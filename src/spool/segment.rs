//! One file of the spool, in either format: finding its batches, reading them and marking them as done.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use indexmap::IndexMap;
use uuid::Uuid;

use super::contents::{Contents, Piece};
use super::disk::Disk;
use super::format1::{self, Database};
use super::record::{DONE_MARK_OFFSET, FIXED_BYTES, HEADER_BYTES, Header, SegmentRecord, done_mark, intact_records};
use super::store::StoredBatch;

/// The format's number ends a segment's name, where no damage can change it.
pub const FORMAT_VERSION: u32 = 2;
const DAMAGED_PREFIX: &str = "damaged-";

/// The records of a batch often lie close together, so one read takes in those before the one that it is for.
const READ_BEHIND_BYTES: u64 = 64 << 10;

pub fn segment_name(owner: &str, number: u64) -> String {
    format!("{owner}-{number:010}.spool{FORMAT_VERSION}")
}

/// Gives the owner and the format of a file that holds rows. Only format 2 names an owner. For the others it is empty,
/// which stands for whoever holds the lock of the whole directory.
pub fn parse_name(name: &str) -> Option<(&str, u32)> {
    if name == format1::NAME {
        return Some(("", 1));
    }
    let (stem, version) = name.rsplit_once(".spool")?;
    // The format is one digit, so a name such as `backup.spool20261231` is the user's.
    match version.parse().ok().filter(|_| version.len() == 1)? {
        FORMAT_VERSION => {
            stem.split_once('-').map(|(owner, _)| (owner, FORMAT_VERSION)).filter(|(owner, _)| is_owner(owner))
        }
        newer => (newer > FORMAT_VERSION && !stem.starts_with(DAMAGED_PREFIX)).then_some(("", newer)),
    }
}

/// Whether `Segment::damaged_name` could have made this name.
pub fn is_damaged_name(name: &str) -> bool {
    let is_time = |text: &str| text.parse::<u64>().is_ok();
    name.strip_prefix(DAMAGED_PREFIX).is_some_and(|rest| {
        matches!(parse_name(rest), Some((_, FORMAT_VERSION))) || rest.strip_suffix(".db").is_some_and(is_time)
    })
}

/// Any other file in the directory is the user's, and must be neither locked nor deleted.
pub fn is_owner(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub struct Segment {
    pub name: String,
    pub length: u64,
    /// It is then kept for the operator instead of being deleted.
    pub is_damaged: bool,
    pub format1: Option<Database>,
}

/// A batch, and where it is in its segment.
#[derive(Clone)]
pub struct Located {
    pub destination: Arc<str>,
    pub batch: StoredBatch,
    /// These are the offsets of its first and last records, or in format 1 their ids.
    pub first: u64,
    pub last: u64,
    /// Only a batch that is read in parts has these. They spare each part the walk from its last record.
    pub offsets_by_end_row: BTreeMap<u64, u64>,
}

impl Located {
    /// For a batch whose first record will be at the offset `first`.
    pub fn new(destination: Arc<str>, batch: StoredBatch, first: u64) -> Self {
        Self { destination, batch, first, last: 0, offsets_by_end_row: BTreeMap::new() }
    }
}

/// Whether the batches of a segment will be marked as done, or only looked at.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

pub struct Scan {
    pub segment: Segment,
    pub pending: Vec<Located>,
    /// Rows that were destroyed and belong to no pending batch. The gaps in a batch are found when it is read.
    pub lost_rows: Option<u64>,
}

impl Segment {
    /// `expected` is a destination to try if the name of the file's own is damaged.
    pub fn scan(disk: &impl Disk, name: &str, expected: Option<&str>, access: Access) -> io::Result<Scan> {
        match parse_name(name) {
            Some((_, 1)) => format1::scan(&disk.path(name), expected, access),
            Some((_, FORMAT_VERSION)) => Ok(scan(name, &disk.read(name, 0, u64::MAX)?)),
            other => Err(newer_format(other.map_or(0, |(_, version)| version.into()))),
        }
    }

    /// Each record points to the one before it, so a batch that waits costs two offsets of memory.
    /// It may leave out records that hold none of `wanted`.
    pub fn read(&self, disk: &impl Disk, located: &mut Located, wanted: &Range<u64>) -> io::Result<Contents> {
        if let Some(database) = &self.format1 {
            return database.read(located, wanted.end);
        }
        // A read that fails is never damage, because the disk may recover and the rows would have been given up.
        let read = |offset, length| disk.read(&self.name, offset, length);
        let StoredBatch { request_id, rows: batch_rows, .. } = located.batch;
        let is_own = |record: &SegmentRecord| record.request_id == request_id;
        let piece = |record: SegmentRecord| {
            let (rows, text_bytes) = (record.first_row..record.first_row + record.rows, record.text_bytes);
            (rows.start < wanted.end).then(|| Piece { rows, text_bytes, body: record.body.into() })
        };
        let mut pieces = Vec::new();
        let mut at = located.offsets_by_end_row.range(wanted.end..).next().map_or(located.last, |(_, at)| *at);
        let (mut window_start, mut window) = (u64::MAX, Vec::new());
        while at != 0 {
            let is_in_window =
                |bytes: &&[u8]| SegmentRecord::claimed_length(bytes).is_some_and(|length| length <= bytes.len());
            let rest = at.checked_sub(window_start).and_then(|at| window.get(at as usize..));
            let needs_read = rest.filter(is_in_window).is_none();
            if needs_read {
                let length = SegmentRecord::claimed_length(&read(at, FIXED_BYTES as u64)?).unwrap_or(0) as u64;
                window_start = at.saturating_sub(READ_BEHIND_BYTES).max(located.first).min(at);
                window = read(window_start, at - window_start + length)?;
            }
            let found = window.get((at - window_start) as usize..).and_then(SegmentRecord::decode);
            let Some((record, _)) = found.filter(|(record, _)| is_own(record)) else {
                // Damage broke the chain, and only a search finds the records on its far side.
                let whole = read(0, u64::MAX)?;
                let own = intact_records(&whole)
                    .filter(|(at, record, _)| (located.first..=located.last).contains(at) && is_own(record));
                return Ok(Contents(own.filter_map(|(_, record, _)| piece(record)).collect()));
            };
            if needs_read && wanted.end < batch_rows {
                located.offsets_by_end_row.insert(record.first_row + record.rows, at);
            }
            at = if record.first_row <= wanted.start { 0 } else { record.previous };
            pieces.extend(piece(record));
        }
        pieces.reverse();
        Ok(Contents(pieces))
    }

    /// The mark overwrites bytes that are there, so it works on a full disk. Losing it costs only duplicates.
    pub fn mark_done(&self, disk: &impl Disk, located: &Located, must_sync: bool) -> io::Result<()> {
        if let Some(database) = &self.format1 {
            return if self.is_damaged { Err(io::ErrorKind::InvalidData.into()) } else { database.delete(located) };
        }
        disk.write(&self.name, located.last + DONE_MARK_OFFSET, &done_mark(located.batch.request_id))?;
        if must_sync { disk.sync(&self.name) } else { Ok(()) }
    }

    pub fn damaged_name(&self) -> String {
        match self.format1 {
            Some(Database { opened_ms, .. }) => format!("{DAMAGED_PREFIX}{opened_ms}.db"),
            None => format!("{DAMAGED_PREFIX}{}", self.name),
        }
    }

    /// Closes a segment that has no pending batch.
    pub fn into_drained(self) -> Drained {
        Drained { kept_as: self.is_damaged.then(|| self.damaged_name()), name: self.name }
    }
}

/// A file that has no more rows to send.
pub struct Drained {
    pub name: String,
    /// The name that a damaged file gets in place of being deleted.
    kept_as: Option<String>,
}

impl Drained {
    /// It may be called again after a failure.
    pub fn remove(&self, disk: &impl Disk) -> io::Result<()> {
        if self.name == format1::NAME {
            let _ = disk.remove(format1::JOURNAL);
        }
        let result = match &self.kept_as {
            Some(kept_as) => disk.rename(&self.name, kept_as),
            None => disk.remove(&self.name),
        };
        result.or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
    }
}

pub fn newer_format(version: i64) -> io::Error {
    let problem =
        format!("it has the newer format {version}, and this snowfeed reads up to {FORMAT_VERSION}. Upgrade snowfeed");
    io::Error::new(io::ErrorKind::Unsupported, problem)
}

fn scan(name: &str, bytes: &[u8]) -> Scan {
    let (header, length) = (Header::decode(bytes), bytes.len() as u64);
    // A segment gets its name only once its header is synced, so a bad header is always damage.
    let synced_length = header.map_or(u64::MAX, |header| header.length);
    let mut batches = IndexMap::<(Uuid, u64), (Located, bool)>::new();
    let mut latest_start = IndexMap::<Uuid, u64>::new();
    let (mut intact_bytes, mut synced_rows) = (HEADER_BYTES, 0);
    for (at, record, is_done) in intact_records(bytes) {
        // Two copies of one batch can share a segment, and each starts with row zero.
        if record.first_row == 0 {
            latest_start.insert(record.request_id, at);
        }
        let start = *latest_start.entry(record.request_id).or_insert(at);
        let (located, was_done) = batches.entry((record.request_id, start)).or_insert_with(|| {
            let batch =
                StoredBatch::empty(0, record.request_id, UNIX_EPOCH + Duration::from_millis(record.appended_ms));
            (Located::new(record.destination.into(), batch, at), false)
        });
        if at < synced_length {
            intact_bytes += record.length() as u64;
            synced_rows += (record.first_row + record.rows).saturating_sub(located.batch.rows);
        }
        located.last = at;
        located.batch.rows = record.first_row + record.rows;
        located.batch.text_bytes += record.text_bytes;
        located.batch.disk_bytes += record.length();
        *was_done |= is_done;
    }
    let is_damaged = intact_bytes < synced_length;
    let lost_rows = header.map(|header| header.rows.saturating_sub(synced_rows));
    Scan {
        segment: Segment { name: name.into(), length, is_damaged, format1: None },
        pending: batches.into_values().filter(|(_, is_done)| !is_done).map(|(located, _)| located).collect(),
        lost_rows: (is_damaged && lost_rows != Some(0)).then(|| lost_rows.unwrap_or(0)),
    }
}
