//! Format 1, a SQLite database. It is sent from where it is and then deleted, so upgrading needs no room on the disk.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, OpenFlags, OptionalExtension};

use super::contents::{Contents, Piece};
use super::disk::unix_millis;
use super::segment::{Access, Located, Scan, Segment, newer_format};
use super::store::StoredBatch;
use crate::pipeline::batch::id_from;

pub const NAME: &str = "spool.db";
pub const JOURNAL: &str = "spool.db-journal";
/// A destination that deduplicates knows a replay only if records are always grouped alike, so this must not change.
const BATCH_TEXT_BYTES: usize = 2_000_000;

/// With `writable_schema`, SQLite reads on in a file that is shorter than its header says.
const SETTINGS: &str = "PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON;";

pub struct Database {
    connection: Connection,
    pub opened_ms: u64,
}

struct DatabaseRecord {
    rows: u64,
    text_bytes: usize,
    appended_ms: u64,
    /// It is set once the record has gone out as one batch to a destination that deduplicates.
    request_id: Option<String>,
    checksum: i64,
    body: Vec<u8>,
}

/// Damage gives `None`. Every statement is fixed and valid, so whatever is not the machine's doing is the file's.
fn unless_damaged<T>(result: rusqlite::Result<T>) -> io::Result<Option<T>> {
    use rusqlite::ErrorCode::*;
    let is_damage = |code| matches!(code, DatabaseCorrupt | NotADatabase | Unknown | TooBig | TypeMismatch);
    match result {
        Err(error) if !error.sqlite_error_code().is_none_or(is_damage) => Err(io::Error::other(error)),
        result => Ok(result.ok()),
    }
}

pub fn scan(path: &Path, expected: Option<&str>, access: Access) -> io::Result<Scan> {
    // A crash in a write leaves a hot journal, and SQLite gives no rows until it has rolled that back. So even a reader
    // opens the file for writing, and then forbids every other change.
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(io::Error::other)?;
    let mode = match access {
        Access::Read => "PRAGMA query_only = ON;",
        Access::Write => "PRAGMA journal_mode = PERSIST;",
    };
    unless_damaged(connection.execute_batch(&format!("{SETTINGS} {mode}")))?;
    let database = Database { connection, opened_ms: unix_millis(SystemTime::now()) };
    let number = |sql| unless_damaged(database.connection.query_row(sql, [], |row| row.get::<_, i64>(0)));
    let (version, records) = (number("PRAGMA user_version")?, number("SELECT records FROM totals")?);
    if let Some(version @ 2..) = version {
        return Err(newer_format(version));
    }
    let recorded = database.connection.query_row("SELECT name FROM destination", [], |row| row.get::<_, String>(0));
    let names = unless_damaged(recorded)?.map(Arc::from).into_iter().chain(expected.map(Arc::from));
    let names: Vec<Arc<str>> = names.collect();

    let (mut pending, mut intact, mut lost_rows, mut may_extend) = (Vec::<Located>::new(), 0, 0, false);
    let ids = database.reachable_ids();
    let unreachable = records.unwrap_or(0).saturating_sub(ids.len() as i64).clamp(0, 1_000_000) as u64;
    for id in ids {
        let mut found = names.iter().map(|name| Ok((name, database.record(id, name)?)));
        let Some((name, Some(record))) =
            found.find(|found: &io::Result<_>| !matches!(found, Ok((_, None)))).transpose()?
        else {
            lost_rows += database.claimed_rows(id);
            continue;
        };
        intact += 1;
        let is_next = |open: &&mut Located| {
            let fits = open.batch.text_bytes + record.text_bytes <= BATCH_TEXT_BYTES;
            may_extend && record.request_id.is_none() && open.last + 1 == id as u64 && fits
        };
        if let Some(open) = pending.last_mut().filter(is_next) {
            open.last += 1;
            open.batch.rows += record.rows;
            open.batch.text_bytes += record.text_bytes;
            open.batch.disk_bytes += record.body.len();
            continue;
        }
        may_extend = record.request_id.is_none();
        let request_id = record.request_id.and_then(|id| id.parse().ok());
        let batch = StoredBatch {
            key: 0,
            request_id: request_id
                .unwrap_or_else(|| id_from(&format!("{id}:{}:{}", record.appended_ms, record.checksum))),
            rows: record.rows,
            text_bytes: record.text_bytes,
            disk_bytes: record.body.len(),
            appended_at: UNIX_EPOCH + Duration::from_millis(record.appended_ms),
        };
        pending.push(Located { last: id as u64, ..Located::new(name.clone(), batch, id as u64) });
    }
    // A process that was killed while it made the file leaves one with no schema.
    let is_damaged = records != Some(intact) && number("PRAGMA schema_version")? != Some(0);
    // Nothing says how many rows an unreachable record had, so each counts as one.
    lost_rows += unreachable;
    let segment = Segment { name: NAME.into(), length: path.metadata()?.len(), is_damaged, format1: Some(database) };
    Ok(Scan { segment, pending, lost_rows: is_damaged.then_some(lost_rows) })
}

impl Database {
    /// The checksum covers the destination, so that no damage can send rows to another table.
    fn record(&self, id: i64, destination: &str) -> io::Result<Option<DatabaseRecord>> {
        type Columns = (i64, i64, i64, i64, i64, Option<String>, i64, Vec<u8>);
        let select = self.connection.prepare_cached("SELECT * FROM records WHERE id = ?");
        let columns =
            unless_damaged(select.and_then(|mut select| select.query_row([id], |row| Columns::try_from(row))))?;
        Ok(columns.and_then(|(_, first_row, rows, text_bytes, appended_ms, request_id, checksum, body)| {
            let mut crc = flate2::Crc::new();
            crc.update(destination.as_bytes());
            [id, first_row, rows, text_bytes, appended_ms].iter().for_each(|number| crc.update(&number.to_le_bytes()));
            crc.update(request_id.as_deref().unwrap_or_default().as_bytes());
            crc.update(&body);
            let (rows, text_bytes, appended_ms) = (rows as u64, text_bytes as usize, appended_ms as u64);
            (checksum == i64::from(crc.sum())).then_some(DatabaseRecord {
                rows,
                text_bytes,
                appended_ms,
                request_id,
                checksum,
                body,
            })
        }))
    }

    /// A damaged record's own word for its size, if that is plausible, and otherwise the one row that it must have had.
    fn claimed_rows(&self, id: i64) -> u64 {
        let sql = "SELECT row_count FROM records WHERE id = ? AND row_count BETWEEN 1 AND min(text_bytes / 3, 1000000)";
        self.connection.query_row(sql, [id], |row| row.get::<_, u32>(0)).map_or(1, u64::from)
    }

    /// Only the records before a damaged one have known row numbers.
    pub fn read(&self, located: &Located, end_row: u64) -> io::Result<Contents> {
        let (mut pieces, mut next_row) = (Vec::new(), 0);
        for id in located.first..=located.last {
            let Some(DatabaseRecord { rows, text_bytes, body, .. }) = self.record(id as i64, &located.destination)?
            else {
                break;
            };
            pieces.push(Piece { rows: next_row..next_row + rows, text_bytes, body });
            next_row += rows;
            if next_row >= end_row {
                break;
            }
        }
        Ok(Contents(pieces))
    }

    pub fn delete(&self, located: &Located) -> io::Result<()> {
        let ids = [located.first as i64, located.last as i64];
        self.connection.execute("DELETE FROM records WHERE id BETWEEN ? AND ?", ids).map(drop).map_err(io::Error::other)
    }

    /// Walks up the ids, skips damage in growing steps, and walks back down from wherever it lands.
    fn reachable_ids(&self) -> BTreeSet<i64> {
        let seek = |sql, from: i64| {
            self.connection.prepare_cached(sql)?.query_row([from], |row| row.get::<_, i64>(0)).optional()
        };
        let mut ids = BTreeSet::new();
        let mut walk_down = |mut from: i64| {
            while let Ok(Some(id)) = seek("SELECT id FROM records WHERE id <= ? ORDER BY id DESC LIMIT 1", from)
                && ids.insert(id)
            {
                from = id.saturating_sub(1);
            }
        };
        let (mut next, mut skipped) = (Some(0), 0);
        while let Some(from) = next {
            next = match seek("SELECT id FROM records WHERE id >= ? ORDER BY id LIMIT 1", from) {
                Ok(None) => None,
                Ok(Some(id)) if id >= from => {
                    walk_down(id);
                    skipped = 0;
                    id.checked_add(1)
                }
                _ => {
                    let step = 1 + skipped / 256;
                    skipped = i64::saturating_add(skipped, step);
                    from.checked_add(step)
                }
            };
        }
        walk_down(i64::MAX);
        ids
    }
}
