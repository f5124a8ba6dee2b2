//! The file channel's store, in which each batch is the file that will be staged. `docs/contributing/formats.md` has its layout.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::csv;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::Fault;
use crate::core::secret::shown;
use crate::pipeline::compress::{Body, Compression};
use crate::spool::disk::{Directory, Disk, MANIFEST, Unlocking, unix_millis};
use crate::spool::store::{Adoption, BatchKey, Record, Settled, Settlement, Store, StoredBatch, Unsettled, Written};

/// Raise it only together with a migration from every earlier version.
const FORMAT_VERSION: u32 = 1;
const PREFIX: &str = "snowfeed-";
const UNFINISHED: &str = "part";
const FAILED: &str = "failed";

#[derive(PartialEq, Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// It is optional, so that a later format without it is still recognised by its version.
    #[serde(default)]
    destination: String,
}

pub struct Folder {
    disk: Directory,
    /// It is `None` once the folder is closed.
    lock: Option<Unlocking>,
    destination: Arc<str>,
    /// With these, which are the first columns, files are CSV and not NDJSON.
    csv_columns: Option<Vec<String>>,
    files: BTreeMap<BatchKey, Arc<StagedFile>>,
    last_key: BatchKey,
    left_over: Vec<(String, SystemTime, Uuid)>,
}

/// A finished file, and how far its delivery has got.
pub struct StagedFile {
    name: String,
    pub path: PathBuf,
    pub bytes: usize,
    pub created: SystemTime,
    /// An earlier owner wrote it, so it may have been loaded long ago.
    pub is_left_over: bool,
    pub(super) staged_path: OnceCell<String>,
    pub(super) is_announced: AtomicBool,
}

impl Folder {
    pub fn open(disk: Directory, destination: &str, csv_columns: Option<Vec<String>>) -> Result<Self, Error> {
        let open = || {
            let lock = disk.lock_as_owner()?;
            check_manifest(&disk, &Manifest { version: FORMAT_VERSION, destination: destination.into() })?;
            Ok((Some(lock), left_over(&disk)?))
        };
        let (lock, left_over) = open().map_err(|cause| explain(&disk, &cause))?;
        Ok(Self {
            disk,
            lock,
            destination: destination.into(),
            csv_columns,
            files: BTreeMap::new(),
            last_key: 0,
            left_over,
        })
    }

    pub fn file(&self, key: BatchKey) -> Result<Arc<StagedFile>, Error> {
        self.files.get(&key).cloned().ok_or_else(Error::closed)
    }

    fn hold(&mut self, name: String, bytes: usize, created: SystemTime, is_left_over: bool) -> BatchKey {
        let (path, (staged_path, is_announced)) = (self.disk.path(&name), Default::default());
        self.last_key += 1;
        let file = StagedFile { name, path, bytes, created, is_left_over, staged_path, is_announced };
        self.files.insert(self.last_key, Arc::new(file));
        self.last_key
    }

    /// The random id makes the name unique across processes and hosts. A pipe would ignore a name that it has seen.
    fn write_file(&mut self, Record { request_id, body, .. }: &Record) -> Result<Written, Fault> {
        self.lock.as_ref().ok_or_else(|| Fault::disk(Error::closed()))?;
        let (extension, body) = match &self.csv_columns {
            None => ("ndjson", body.clone()),
            Some(columns) => {
                let csv = csv::from_ndjson(&body.text(), columns)
                    .map_err(|_| Fault::disk(Error::bug("a row was not JSON")))?;
                ("csv", Body::compress(&csv, Compression::Gzip))
            }
        };
        let created = SystemTime::now();
        let name = format!("{PREFIX}{}-{request_id}.{extension}.gz", unix_millis(created));
        write_whole(&self.disk, &name, &body.bytes).map_err(|cause| {
            // A file that has its name would be delivered by the next start.
            let maybe_stored = self.disk.remove(&name).is_ok() || self.disk.path(&name).exists();
            Fault { maybe_stored, ..Fault::disk(explain(&self.disk, &cause)) }
        })?;
        Ok(Written { key: self.hold(name, body.bytes.len(), created, false), disk_bytes: body.bytes.len() })
    }
}

impl Store for Folder {
    /// A folder has one channel, which writes one record at a time.
    fn write(&mut self, records: &[Record]) -> Result<Vec<Written>, Fault> {
        records.iter().map(|record| self.write_file(record)).collect()
    }

    fn settle(&mut self, Settlement { key, refused, .. }: &Settlement) -> Result<Settled, Unsettled> {
        let file = self.files.remove(key).ok_or_else(Error::closed)?;
        // A file that stays where it is costs nothing, because the pipe ignores its name from now on.
        let mut kept = file.path.clone();
        if refused.is_some() {
            let (failed, name) = (Directory(self.disk.path(FAILED)), format!("{FAILED}/{}", file.name));
            if failed.create_dir().and_then(|()| self.disk.rename(&file.name, &name)).is_ok() {
                kept = failed.path(&file.name);
            }
        } else {
            let _ = self.disk.remove(&file.name);
        }
        Ok(Settled { note: format!("The file is kept as {}.", kept.display()), ..Settled::default() })
    }

    /// A folder has one owner, so nothing is left in it after it has been opened.
    fn find_orphans(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Nothing records how many rows a file has, so they count in no metric.
    fn adopt(&mut self) -> Option<Result<Adoption, Error>> {
        let (name, appended_at, request_id) = self.left_over.pop()?;
        let disk_bytes = self.disk.path(&name).metadata().map_or(0, |file| file.len() as usize);
        let key = self.hold(name, disk_bytes, appended_at, true);
        let batch = StoredBatch { disk_bytes, ..StoredBatch::empty(key, request_id, appended_at) };
        Some(Ok(Adoption { batches: vec![(self.destination.clone(), batch)], loss: None }))
    }

    fn stranded(&self) -> Option<Error> {
        None
    }

    fn close(&mut self) {
        self.files.clear();
        self.left_over.clear();
        self.lock = None;
    }
}

/// A file has its name only once it is complete and synced.
fn write_whole(disk: &Directory, name: &str, bytes: &[u8]) -> io::Result<()> {
    let unfinished = Path::new(name).with_extension(UNFINISHED).to_string_lossy().into_owned();
    let write = || {
        disk.create(&unfinished)?;
        disk.truncate(&unfinished, 0)?;
        disk.write(&unfinished, 0, bytes)?;
        disk.sync(&unfinished)?;
        disk.rename(&unfinished, name)
    };
    write().inspect_err(|_| drop(disk.remove(&unfinished)))?;
    disk.sync_dir()
}

fn check_manifest(disk: &Directory, ours: &Manifest) -> io::Result<()> {
    if !disk.path(MANIFEST).exists() {
        return write_whole(disk, MANIFEST, &serde_json::to_vec(ours)?);
    }
    let problem = match serde_json::from_slice::<Manifest>(&disk.read(MANIFEST, 0, u64::MAX)?) {
        Ok(found) if found == *ours => return Ok(()),
        Ok(Manifest { version, .. }) if version != ours.version => {
            format!("it has format {version}, and this snowfeed reads format {FORMAT_VERSION}. Upgrade snowfeed")
        }
        Ok(found) => {
            format!("it belongs to {}, not to {}. Give each pipe its own dir", found.destination, ours.destination)
        }
        Err(_) => format!("its {MANIFEST} is unreadable. If the files there are for this pipe, delete it"),
    };
    Err(io::Error::other(problem))
}

/// Gives the finished files that earlier owners left, newest first.
fn left_over(disk: &Directory) -> io::Result<Vec<(String, SystemTime, Uuid)>> {
    let mut files = Vec::new();
    for name in disk.list()? {
        match (parse_name(&name), name.rsplit('.').next()) {
            // None of its rows was ever reported as loaded or kept.
            (Some(_), Some(UNFINISHED)) => disk.remove(&name)?,
            (Some((created, id)), Some("gz")) => files.push((name, created, id)),
            _ => {}
        }
    }
    files.sort_by_key(|(_, created, _)| std::cmp::Reverse(*created));
    Ok(files)
}

/// It knows only the names that `write_file` gives. Any other file is the user's, and is neither uploaded nor deleted.
fn parse_name(name: &str) -> Option<(SystemTime, Uuid)> {
    let (stem, extensions) = name.strip_prefix(PREFIX)?.split_once('.')?;
    let (millis, id) =
        stem.split_once('-').filter(|_| extensions.starts_with("ndjson.") || extensions.starts_with("csv."))?;
    let created = UNIX_EPOCH.checked_add(Duration::from_millis(millis.parse().ok()?))?;
    Some((created.min(SystemTime::now()), Uuid::try_parse(id).ok()?))
}

fn explain(disk: &Directory, cause: &io::Error) -> Error {
    Error::new(
        ErrorCode::FileLoadError,
        format!("Cannot use the directory {}: {cause}.", shown(&disk.0.to_string_lossy())),
    )
}
