//! A spool's directory: who owns it, whose rows it holds, and what happens to damaged and refused ones.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use uuid::Uuid;

use super::database::{Database, FORMAT_VERSION, Record};
use crate::disk::{create_private_dir, private_file, sync_dir, try_lock, unix_millis};
use crate::error::{Error, ErrorCode};
use crate::pipeline::compress::{Body, Compression};
use crate::pipeline::unordered::Attempt;

/// Ids start at 1.
const NO_RECORD: i64 = 0;
const DATABASE: &str = "spool.db";

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    NotOurs(String),
}

impl Trouble {
    /// Every statement is fixed and valid, so whatever is not the machine's doing is the file's.
    fn is_damage(&self) -> bool {
        use rusqlite::ErrorCode::*;
        let Self::Sqlite(error) = self else { return false };
        error.sqlite_error_code().is_none_or(|code| {
            matches!(code, DatabaseCorrupt | NotADatabase | Unknown | ConstraintViolation | TooBig | TypeMismatch)
        })
    }
}

pub struct Store {
    dir: PathBuf,
    destination: String,
    /// `None` only if a rescue failed. The next use opens it again.
    database: Option<Database>,
    pub rows_at_open: u64,
    pub used_bytes: Arc<AtomicI64>,
    /// Records from here on were written by this client.
    first_own_id: i64,
    next_id: i64,
    next_id_to_read: i64,
    written_before: u64,
    losses: Vec<Error>,
    /// Last, so that it is released after the database has closed. The kernel releases it if the process dies.
    _lock: File,
}

pub struct Loaded {
    pub id: i64,
    /// `None` if an earlier client wrote it.
    pub first_row: Option<u64>,
    pub row_count: u64,
    pub appended_at: SystemTime,
    pub request_id: Option<Uuid>,
    pub text: Vec<u8>,
}

pub struct Reading {
    pub records: Vec<Loaded>,
    pub has_more: bool,
    /// This client's rows before this have been read. `None` while records of earlier clients are unread.
    pub read_before: Option<u64>,
}

impl Store {
    pub fn open(dir: PathBuf, destination: String) -> Result<Self, Error> {
        let mut store = Self {
            _lock: lock(&dir).map_err(|trouble| explain(&dir, &trouble))?,
            dir,
            destination,
            database: None,
            rows_at_open: 0,
            used_bytes: Arc::default(),
            first_own_id: 0,
            next_id: 0,
            next_id_to_read: NO_RECORD,
            written_before: 0,
            losses: Vec::new(),
        };
        let (last_id, rows) = store.attempt(Database::survey)?;
        store.next_id = last_id.saturating_add(1);
        (store.first_own_id, store.rows_at_open) = (store.next_id, rows as u64);
        Ok(store)
    }

    /// Returns once the rows are synced.
    pub fn append(&mut self, attempt: &Attempt) -> Result<(), Error> {
        let record = self.record_of(attempt, self.next_id, None);
        self.next_id += 1;
        self.attempt(|database| database.insert(&record))?;
        self.written_before = attempt.range.end;
        Ok(())
    }

    /// Makes one record, with the first's id, of those that `attempt` was made from. It remembers the request id.
    pub fn merge(&mut self, ids: &[i64], attempt: &Attempt) -> Result<(), Error> {
        let record = self.record_of(attempt, ids[0], Some(attempt.id.request_id.to_string()));
        self.attempt(|database| database.replace(ids, Some(&record)))
    }

    fn record_of(
        &self,
        Attempt { range, body, appended_at, .. }: &Attempt,
        id: i64,
        request_id: Option<String>,
    ) -> Record {
        let body =
            if body.compression == Compression::Zstd { body } else { &Body::compress(&body.text(), Compression::Zstd) };
        let record = Record {
            id,
            first_row: range.start as i64,
            row_count: (range.end - range.start) as i64,
            text_bytes: body.text_len as i64,
            appended_ms: unix_millis(*appended_at),
            request_id,
            checksum: 0,
            body: body.bytes.to_vec(),
        };
        Record { checksum: record.checksum_for(&self.destination), ..record }
    }

    /// The next records, as far as their text fits in `room`.
    pub fn read(&mut self, mut room: usize, at_least_one: bool) -> Result<Reading, Error> {
        let (mut records, mut from) = (Vec::new(), self.next_id_to_read);
        let (has_more, read_before) = loop {
            let Some(record) = self.attempt(|database| database.first_from(from))? else {
                break (false, Some(self.written_before));
            };
            if record.checksum != record.checksum_for(&self.destination) || !(from..self.next_id).contains(&record.id) {
                // A rescue copies the whole spool, but it is the only way to be rid of a record with any damage.
                self.rescue().map_err(|trouble| explain(&self.dir, &trouble))?;
                continue;
            }
            let first_row = (record.id >= self.first_own_id).then_some(record.first_row as u64);
            if record.text_bytes as usize > room && !(at_least_one && records.is_empty()) {
                break (true, first_row);
            }
            let text = zstd::bulk::decompress(&record.body, record.text_bytes as usize)
                .map_err(|cause| explain(&self.dir, &cause.into()))?;
            (room, from) = (room.saturating_sub(text.len()), record.id + 1);
            let appended_at = UNIX_EPOCH + Duration::from_millis(record.appended_ms as u64);
            let request_id = record.request_id.and_then(|id| id.parse().ok());
            records.push(Loaded {
                request_id,
                id: record.id,
                first_row,
                row_count: record.row_count as u64,
                appended_at,
                text,
            });
        };
        self.next_id_to_read = from;
        Ok(Reading { records, has_more, read_before })
    }

    pub fn remove(&mut self, ids: &[i64]) -> Result<(), Error> {
        self.attempt(|database| database.replace(ids, None))?;
        // It can fail on a full disk. The pages are reused either way.
        let _ = self.attempt(Database::give_back_space);
        Ok(())
    }

    pub fn dead_letter(&mut self, text: &[u8]) -> Result<PathBuf, Error> {
        let path = self.dir.join("dead-letter.ndjson");
        let append = || {
            let mut file = private_file().read(true).append(true).open(&path)?;
            let (length, mut last) = (file.metadata()?.len(), [b'\n']);
            if length > 0 {
                file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
            }
            if last != [b'\n'] {
                file.write_all(b"\n")?;
            }
            // Half a row would spoil the next one too.
            file.write_all(text).inspect_err(|_| drop(file.set_len(length)))?;
            file.sync_all().and_then(|()| sync_dir(&self.dir))
        };
        append().map_err(|cause| explain(&self.dir, &cause.into())).map(|()| path)
    }

    pub fn take_losses(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.losses)
    }

    /// Runs `work`, and once more after a rescue if it meets damage.
    fn attempt<T>(&mut self, work: impl Fn(&Database) -> rusqlite::Result<T>) -> Result<T, Error> {
        let run = |store: &mut Self| -> Result<T, Trouble> {
            let database = match store.database.take() {
                Some(database) => database,
                None => store.open_database()?,
            };
            let database = store.database.insert(database);
            let value = work(database)?;
            if let Ok(bytes) = database.used_bytes() {
                store.used_bytes.store(bytes, Ordering::Relaxed);
            }
            Ok(value)
        };
        match run(self) {
            Err(trouble) if trouble.is_damage() => self.rescue().and_then(|()| run(self)),
            result => result,
        }
        .map_err(|trouble| explain(&self.dir, &trouble))
    }

    fn open_database(&self) -> Result<Database, Trouble> {
        let path = self.dir.join(DATABASE);
        // SQLite gives the journal the database's mode.
        private_file().write(true).open(&path)?;
        let database = Database::open(&path, &self.destination)?;
        sync_dir(&self.dir)?;
        let version = database.pragma("user_version")?;
        if version != FORMAT_VERSION {
            return Err(Trouble::NotOurs(format!(
                "it has format {version}, and this snowfeed reads format {FORMAT_VERSION}. Upgrade snowfeed"
            )));
        }
        self.check_destination(&database)?;
        Ok(database)
    }

    fn check_destination(&self, database: &Database) -> Result<(), Trouble> {
        let recorded = database.destination()?;
        // If the records vouch for our destination, it is the recorded name that is damaged.
        let vouches = |record: Record| record.checksum == record.checksum_for(&self.destination);
        if recorded == self.destination || database.first_from(NO_RECORD).ok().flatten().is_some_and(vouches) {
            return Ok(());
        }
        let ours = &self.destination;
        Err(Trouble::NotOurs(format!("it belongs to {recorded}, not to {ours}. Give each destination its own dir")))
    }

    /// Replaces the database with a copy of its intact records. At every step, a crash leaves one of them in place.
    fn rescue(&mut self) -> Result<(), Trouble> {
        self.database = None;
        let (path, fresh_path) = (self.dir.join(DATABASE), self.dir.join("rescue.db"));
        let damaged = Database::open_damaged(&path).ok();
        if let Some(Err(foreign @ Trouble::NotOurs(_))) = damaged.as_ref().map(|old| self.check_destination(old)) {
            return Err(foreign);
        }
        private_file().write(true).truncate(true).open(&fresh_path)?;
        let fresh = Database::open(&fresh_path, &self.destination)?;
        let rescued = damaged.map_or(Ok(0), |old| old.rescue_into(&fresh, &self.destination, self.ids_in_use()));
        drop(fresh);
        let rescued = rescued.inspect_err(|_| drop(fs::remove_file(&fresh_path)))?;

        let aside = self.dir.join(format!("damaged-{}.db", unix_millis(SystemTime::now())));
        fs::hard_link(&path, &aside).or_else(|_| fs::copy(&path, &aside).map(drop))?;
        for journal in ["spool.db-journal", "rescue.db-journal"] {
            let _ = fs::remove_file(self.dir.join(journal));
        }
        fs::rename(fresh_path, path)?;
        sync_dir(&self.dir)?;
        let message = format!(
            "The spool was damaged, and rows may be lost. Its {rescued} intact batches will be sent. The damaged file \
             is kept as {}. Check the disk.",
            aside.display()
        );
        self.losses.push(Error::new(ErrorCode::SpoolError, message));
        Ok(())
    }

    fn ids_in_use(&self) -> std::ops::Range<i64> {
        NO_RECORD + 1..if self.next_id == 0 { 1 << 48 } else { self.next_id }
    }
}

fn lock(dir: &Path) -> Result<File, Trouble> {
    create_private_dir(dir)?;
    let in_use = || Trouble::NotOurs("it is in use by another client or process. Give each client its own dir".into());
    try_lock(&dir.join("lock"))?.ok_or_else(in_use)
}

fn explain(dir: &Path, trouble: &Trouble) -> Error {
    let fix = match trouble {
        Trouble::NotOurs(_) => "",
        _ => " Check the disk's free space and the directory's permissions.",
    };
    Error::new(ErrorCode::SpoolError, format!("Cannot use the spool in {}: {trouble}.{fix}", dir.display()))
}
