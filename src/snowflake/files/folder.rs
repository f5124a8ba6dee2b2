//! The local directory of files that are not yet loaded. `docs/files.md` describes its layout.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::disk::{create_private_dir, private_file, sync_dir, try_lock, unix_millis};
use crate::error::{Error, ErrorCode};

/// Raise it only together with a migration from every earlier version.
const FORMAT_VERSION: u32 = 1;
const MANIFEST: &str = "snowfeed.json";
const PREFIX: &str = "snowfeed-";
const UNFINISHED: &str = "part";

#[derive(PartialEq, Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// Optional, so that a later format without it is still recognised by its version.
    #[serde(default)]
    destination: String,
}

pub struct Folder {
    dir: PathBuf,
    _lock: File,
}

pub struct Pending {
    pub path: PathBuf,
    pub created: SystemTime,
    /// An earlier client wrote it, so it may have been loaded long ago.
    pub is_left_over: bool,
}

impl Folder {
    /// Also gives the finished files that earlier clients left, oldest first.
    pub fn open(dir: PathBuf, destination: String) -> Result<(Self, Vec<Pending>), Error> {
        let open = || {
            create_private_dir(&dir)?;
            let in_use = || io::Error::other("it is in use by another channel or process. Give each its own dir");
            let lock = try_lock(&dir.join("lock"))?.ok_or_else(in_use)?;
            check_manifest(&dir, &Manifest { version: FORMAT_VERSION, destination })?;
            Ok((lock, left_over(&dir)?))
        };
        let (lock, files) = open().map_err(|cause| explain(&dir, &cause))?;
        Ok((Self { dir, _lock: lock }, files))
    }

    /// The random id makes the name unique across processes and hosts. A pipe would ignore a name that it has seen.
    pub fn write(&self, id: Uuid, extension: &str, bytes: &[u8]) -> Result<Pending, Error> {
        let created = SystemTime::now();
        let path = self.dir.join(format!("{PREFIX}{}-{id}.{extension}", unix_millis(created)));
        write_whole(&path, bytes).map_err(|cause| explain(&self.dir, &cause))?;
        Ok(Pending { path, created, is_left_over: false })
    }

    pub fn discard(&self, file: &Pending) {
        if let Err(cause) = fs::remove_file(&file.path) {
            tracing::warn!("{} was loaded, but could not be deleted: {cause}.", file.path.display());
        }
    }

    /// Gives where the file now is.
    pub fn keep_as_failed(&self, file: &Pending) -> PathBuf {
        let failed = self.dir.join("failed");
        let kept = failed.join(file.path.file_name().unwrap_or_default());
        create_private_dir(&failed).and_then(|()| fs::rename(&file.path, &kept)).map_or(file.path.clone(), |()| kept)
    }
}

/// A file has its name only once it is complete and synced.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let unfinished = path.with_extension(UNFINISHED);
    let mut file = private_file().write(true).truncate(true).open(&unfinished)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).inspect_err(|_| drop(fs::remove_file(&unfinished)))?;
    fs::rename(unfinished, path)?;
    sync_dir(path.parent().unwrap_or(path))
}

fn check_manifest(dir: &Path, ours: &Manifest) -> io::Result<()> {
    let path = dir.join(MANIFEST);
    if !path.exists() {
        return write_whole(&path, &serde_json::to_vec(ours)?);
    }
    let problem = match serde_json::from_slice::<Manifest>(&fs::read(path)?) {
        Ok(found) if found == *ours => return Ok(()),
        Ok(found) if found.version != ours.version => {
            format!(
                "it has format {}, and this snowfeed reads format {FORMAT_VERSION}. Upgrade snowfeed",
                found.version
            )
        }
        Ok(found) => {
            format!("it belongs to {}, not to {}. Give each pipe its own dir", found.destination, ours.destination)
        }
        Err(_) => format!("its {MANIFEST} is unreadable. If the files there are for this pipe, delete it"),
    };
    Err(io::Error::other(problem))
}

fn left_over(dir: &Path) -> io::Result<Vec<Pending>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let Some(created) = path.file_name().and_then(|name| creation_time(name.to_str()?)) else { continue };
        match path.extension().and_then(|extension| extension.to_str()) {
            // None of its rows was ever reported as loaded or kept.
            Some(UNFINISHED) => fs::remove_file(path)?,
            Some("gz") => files.push(Pending { path, created, is_left_over: true }),
            _ => {}
        }
    }
    files.sort_by_key(|file| file.created);
    Ok(files)
}

/// Only for a name that `write` gives. Any other file is the user's, and must be neither uploaded nor deleted.
fn creation_time(name: &str) -> Option<SystemTime> {
    let (stem, extensions) = name.strip_prefix(PREFIX)?.split_once('.')?;
    let (millis, id) = stem.split_once('-')?;
    let is_ours = Uuid::try_parse(id).is_ok() && matches!(extensions.split_once('.')?.0, "ndjson" | "csv");
    let created = UNIX_EPOCH.checked_add(Duration::from_millis(millis.parse().ok()?))?;
    is_ours.then(|| created.min(SystemTime::now()))
}

fn explain(dir: &Path, cause: &io::Error) -> Error {
    Error::new(ErrorCode::FileLoadError, format!("Cannot use the directory {}: {cause}.", dir.display()))
}
