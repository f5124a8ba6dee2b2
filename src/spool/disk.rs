//! A directory of files that hold users' rows: private to the user, and durable when said to be.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::descriptors::{Spare, with_descriptor};

/// The file whose lock gives a directory one owner.
pub const OWNER_LOCK: &str = "lock";
/// The file that marks a directory as a file channel's.
pub const MANIFEST: &str = "snowfeed.json";

/// Every call that a store makes, so that the simulation can fail any of them.
pub trait Disk: Send + 'static {
    /// A lock ends when this is dropped or the process dies.
    type Lock: Send;

    fn path(&self, name: &str) -> PathBuf;
    fn list(&self) -> io::Result<Vec<String>>;
    /// Creates the file if need be, and gives `None` if someone else holds it.
    fn try_lock(&self, name: &str) -> io::Result<Option<Self::Lock>>;
    /// Creates the file if need be, and waits for it.
    fn lock(&self, name: &str) -> io::Result<Self::Lock>;
    /// Leaves a file that exists as it is, and gives its length.
    fn create(&self, name: &str) -> io::Result<u64>;
    /// Gives fewer bytes only at the end of the file.
    fn read(&self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>>;
    fn write(&self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&self, name: &str, length: u64) -> io::Result<()>;
    fn sync(&self, name: &str) -> io::Result<()>;
    /// Makes the names of new, renamed and removed files durable.
    fn sync_dir(&self) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn free_bytes(&self) -> u64;

    fn lock_as_owner(&self) -> io::Result<Self::Lock> {
        let in_use = || io::Error::other("it is in use by another client or process. Give each its own dir");
        self.try_lock(OWNER_LOCK)?.ok_or_else(in_use)
    }
}

#[derive(Clone)]
pub struct Directory(pub PathBuf);

impl Directory {
    pub fn create_dir(&self) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0)
    }

    fn open(&self, name: &str, creates: bool) -> io::Result<File> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        if creates {
            self.create_dir()?;
        }
        options.write(true).create(creates).open(self.path(name))
    }
}

impl Disk for Directory {
    type Lock = Unlocking;

    fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() { self.0.clone() } else { self.0.join(name) }
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        with_descriptor(|| fs::read_dir(&self.0)?.map(name).collect())
    }

    /// A lock keeps its descriptor, so it never gets the spare one.
    fn try_lock(&self, name: &str) -> io::Result<Option<Unlocking>> {
        let file = self.open(name, true)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Unlocking::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    fn lock(&self, name: &str) -> io::Result<Unlocking> {
        let file = self.open(name, true)?;
        file.lock().map(|()| Unlocking::new(file))
    }

    fn create(&self, name: &str) -> io::Result<u64> {
        with_descriptor(|| Ok(self.open(name, true)?.metadata()?.len()))
    }

    fn read(&self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        with_descriptor(|| {
            let mut file = File::open(self.path(name))?;
            let mut bytes = Vec::with_capacity(length.min(file.metadata()?.len()) as usize);
            file.seek(SeekFrom::Start(offset))?;
            file.take(length).read_to_end(&mut bytes).map(|_| bytes)
        })
    }

    fn write(&self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        with_descriptor(|| {
            let mut file = self.open(name, false)?;
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(bytes)
        })
    }

    fn truncate(&self, name: &str, length: u64) -> io::Result<()> {
        with_descriptor(|| self.open(name, false)?.set_len(length))
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        with_descriptor(|| self.open(name, false)?.sync_data())
    }

    /// Windows has no such call, and needs none.
    fn sync_dir(&self) -> io::Result<()> {
        if cfg!(unix) { with_descriptor(|| File::open(&self.0)?.sync_all()) } else { Ok(()) }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    /// Some file systems report no size at all.
    fn free_bytes(&self) -> u64 {
        fs4::statvfs(&self.0).ok().filter(|disk| disk.total_space() > 0).map_or(u64::MAX, |disk| disk.available_space())
    }
}

/// Closing the file is not enough, because a child process that is being started shares it for a moment.
pub struct Unlocking {
    file: File,
    _spare: Arc<Spare>,
}

impl Unlocking {
    fn new(file: File) -> Self {
        Self { file, _spare: Spare::hold() }
    }
}

impl Drop for Unlocking {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

pub fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
