//! `spool.db`: the schema, and the rescue of what a damaged file still holds.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

/// Raise it only together with a migration from every earlier version.
pub const FORMAT_VERSION: i64 = 1;

/// The header, the page map, and the root of each table.
const PAGES_WHEN_EMPTY: i64 = 5;

const SCHEMA: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    BEGIN;
    CREATE TABLE destination (name TEXT NOT NULL);
    CREATE TABLE records (
        id INTEGER PRIMARY KEY,
        first_row INTEGER NOT NULL,
        row_count INTEGER NOT NULL,
        text_bytes INTEGER NOT NULL,
        appended_ms INTEGER NOT NULL,
        request_id TEXT,
        checksum INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE TABLE totals (records INTEGER NOT NULL, bytes INTEGER NOT NULL);
    INSERT INTO totals VALUES (0, 0);
    CREATE TRIGGER added AFTER INSERT ON records
        BEGIN UPDATE totals SET records = records + 1, bytes = bytes + length(new.body); END;
    CREATE TRIGGER removed AFTER DELETE ON records
        BEGIN UPDATE totals SET records = records - 1, bytes = bytes - length(old.body); END;";

/// A rollback journal, not a write-ahead log: damage in such a log silently drops every commit after it.
/// The journal is kept between commits, so that rows can still be deleted when the disk is full.
const SETTINGS: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = PERSIST;
    PRAGMA journal_size_limit = 262144;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cell_size_check = ON;
    PRAGMA temp_store = MEMORY;";

pub struct Record {
    pub id: i64,
    pub first_row: i64,
    pub row_count: i64,
    pub text_bytes: i64,
    pub appended_ms: i64,
    /// Set once the record has gone out as one batch to a destination that deduplicates.
    pub request_id: Option<String>,
    pub checksum: i64,
    /// NDJSON in one zstd frame.
    pub body: Vec<u8>,
}

impl Record {
    /// It covers the destination, so that no rescue can send rows to another table.
    pub fn checksum_for(&self, destination: &str) -> i64 {
        let mut crc = flate2::Crc::new();
        crc.update(destination.as_bytes());
        for number in [self.id, self.first_row, self.row_count, self.text_bytes, self.appended_ms] {
            crc.update(&number.to_le_bytes());
        }
        crc.update(self.request_id.as_deref().unwrap_or_default().as_bytes());
        crc.update(&self.body);
        crc.sum().into()
    }

    fn from_row(row: &Row) -> Result<Self> {
        let (id, first_row, row_count, text_bytes, appended_ms, request_id, checksum, body) = row.try_into()?;
        Ok(Self { id, first_row, row_count, text_bytes, appended_ms, request_id, checksum, body })
    }
}

pub struct Database(Connection);

impl Database {
    /// Gives an empty file the schema.
    pub fn open(path: &Path, destination: &str) -> Result<Self> {
        let database = Self(Connection::open(path)?);
        database.0.execute_batch(SETTINGS)?;
        if database.pragma("schema_version")? == 0 {
            database.0.execute_batch(SCHEMA)?;
            database.0.execute("INSERT INTO destination VALUES (?)", [destination])?;
            database.0.execute_batch(&format!("PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"))?;
        }
        Ok(database)
    }

    /// For a rescue. SQLite then reads on in a file that is shorter than its header says.
    pub fn open_damaged(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection
            .execute_batch("PRAGMA writable_schema = ON; PRAGMA query_only = ON; PRAGMA cell_size_check = ON;")?;
        Ok(Self(connection))
    }

    pub fn pragma(&self, name: &str) -> Result<i64> {
        self.0.pragma_query_value(None, name, |row| row.get(0))
    }

    pub fn destination(&self) -> Result<String> {
        self.0.query_row("SELECT name FROM destination", [], |row| row.get(0))
    }

    /// The last id and the number of rows. It visits every record, and finds nothing if one has gone missing.
    pub fn survey(&self) -> Result<(i64, i64)> {
        let sql = "SELECT coalesce(max(id), 0), CAST(total(max(row_count, 0)) AS INTEGER) FROM records
                   HAVING count(*) = (SELECT records FROM totals)";
        self.0.query_row(sql, [], |row| row.try_into())
    }

    pub fn used_bytes(&self) -> Result<i64> {
        let pages = self.pragma("page_count")? - self.pragma("freelist_count")? - PAGES_WHEN_EMPTY;
        // A few small records fit in the pages that are always there.
        let bodies: i64 = self.0.prepare_cached("SELECT bytes FROM totals")?.query_row([], |row| row.get(0))?;
        Ok(bodies.max(pages * self.pragma("page_size")?))
    }

    pub fn insert(&self, record: &Record) -> Result<()> {
        let Record { id, first_row, row_count, text_bytes, appended_ms, request_id, checksum, body } = record;
        let mut insert = self.0.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
        insert.execute(params![id, first_row, row_count, text_bytes, appended_ms, request_id, checksum, body]).map(drop)
    }

    pub fn first_from(&self, id: i64) -> Result<Option<Record>> {
        let mut select = self.0.prepare_cached("SELECT * FROM records WHERE id >= ? ORDER BY id LIMIT 1")?;
        select.query_row([id], Record::from_row).optional()
    }

    /// Both or neither.
    pub fn replace(&self, ids: &[i64], with: Option<&Record>) -> Result<()> {
        let transaction = self.0.unchecked_transaction()?;
        for id in ids {
            transaction.prepare_cached("DELETE FROM records WHERE id = ?")?.execute([id])?;
        }
        with.map(|record| self.insert(record)).transpose()?;
        transaction.commit()
    }

    /// Shrinking moves the pages that are in use, so it waits until that is less than it gives back.
    pub fn give_back_space(&self) -> Result<()> {
        if self.pragma("freelist_count")? * 2 >= self.pragma("page_count")? {
            // A step at a time, so that a large file does not hold up commits. The last step takes the rest.
            let step = if self.used_bytes()? < 1 << 20 { 0 } else { 1024 };
            self.0.pragma(None, "incremental_vacuum", step, |_| Ok(()))?;
        }
        Ok(())
    }

    /// Copies every record that is readable and intact. Gives their number.
    pub fn rescue_into(&self, fresh: &Self, destination: &str, ids: Range<i64>) -> Result<usize> {
        let transaction = fresh.0.unchecked_transaction()?;
        let mut rescued = 0;
        for id in self.reachable_ids().range(ids).copied() {
            let record = self.0.query_row("SELECT * FROM records WHERE id = ?", [id], Record::from_row);
            if let Some(record) = record.ok().filter(|r| r.id == id && r.checksum == r.checksum_for(destination)) {
                fresh.insert(&record)?;
                rescued += 1;
            }
        }
        transaction.commit().map(|()| rescued)
    }

    /// Walks up the ids, leaps over damage in growing steps, and walks back down from wherever it lands.
    fn reachable_ids(&self) -> BTreeSet<i64> {
        let seek =
            |sql, from: i64| self.0.prepare_cached(sql)?.query_row([from], |row| row.get::<_, i64>(0)).optional();
        let mut ids = BTreeSet::new();
        let mut walk_down = |mut from: i64| {
            while let Ok(Some(id)) = seek("SELECT id FROM records WHERE id <= ? ORDER BY id DESC LIMIT 1", from)
                && ids.insert(id)
            {
                from = id.saturating_sub(1);
            }
        };
        let (mut next, mut leapt) = (Some(0), 0);
        while let Some(from) = next {
            next = match seek("SELECT id FROM records WHERE id >= ? ORDER BY id LIMIT 1", from) {
                Ok(None) => None,
                Ok(Some(id)) if id >= from => {
                    walk_down(id);
                    leapt = 0;
                    id.checked_add(1)
                }
                _ => {
                    let step = 1 + leapt / 256;
                    leapt = i64::saturating_add(leapt, step);
                    from.checked_add(step)
                }
            };
        }
        walk_down(i64::MAX);
        ids
    }
}
