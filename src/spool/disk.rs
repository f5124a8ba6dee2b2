//! A directory of files that hold users' rows: private to the user, and durable when said to be.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::descriptors::{Spare, with_descriptor};
use super::file_error::in_file;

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
    /// Whether `name` is still the file that `lock` holds. Once that is deleted, the lock keeps nobody out.
    fn is_in_place(&self, name: &str, lock: &Self::Lock) -> io::Result<bool>;
    /// Leaves a file that exists as it is, and gives its length.
    fn create(&self, name: &str) -> io::Result<u64>;
    fn length(&self, name: &str) -> io::Result<u64>;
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

    /// Fails with `WouldBlock` if someone else holds it. A store must never wait, because all tables would wait with it.
    fn lock(&self, name: &str) -> io::Result<Self::Lock> {
        let held = || io::Error::new(io::ErrorKind::WouldBlock, format!("another process holds {name}"));
        self.try_lock(name)?.ok_or_else(held)
    }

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
        let missing = self.0.ancestors().take_while(|dir| !Path::new(".").join(dir).exists()).count();
        builder.recursive(true).create(&self.0)?;
        // A power loss must not take a new directory away with its synced rows. A parent that may not be read cannot
        // be synced, which is no reason to refuse rows.
        for parent in self.0.ancestors().skip(1).take(missing) {
            let _ = sync_directory(&Path::new(".").join(parent));
        }
        Ok(())
    }

    fn open(&self, name: &str) -> io::Result<File> {
        OpenOptions::new().write(true).open(self.path(name))
    }

    fn open_or_create(&self, name: &str) -> io::Result<File> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        self.create_dir()?;
        match options.write(true).create_new(true).open(self.path(name)) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                options.create_new(false).create(true).open(self.path(name))
            }
            created => created.inspect(|file| drop(self.give_to_directory_owner(file))),
        }
    }

    /// Only root can create a file in a directory that just another user may write to, as under `sudo`. That user's
    /// processes must still be able to open it. `file` has to be new, or a link could give away any file of root's.
    #[cfg(unix)]
    fn give_to_directory_owner(&self, file: &File) -> io::Result<()> {
        use std::os::unix::fs::{MetadataExt, fchown};
        let dir = self.0.metadata()?;
        if dir.mode() & 0o022 == 0 && file.metadata()?.uid() != dir.uid() {
            fchown(file, Some(dir.uid()), Some(dir.gid()))?;
        }
        Ok(())
    }

    #[cfg(not(unix))]
    fn give_to_directory_owner(&self, _file: &File) -> io::Result<()> {
        Ok(())
    }
}

/// Windows has no such call, and needs none.
fn sync_directory(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

#[cfg(unix)]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Stable Rust gives no file ids on Windows, where a new file also inherits the creation time of the one it replaces.
#[cfg(not(unix))]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.modified().ok() == other.modified().ok()
}

fn with_file<T>(name: &str, work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    with_descriptor(work).map_err(in_file(name))
}

/// Windows refuses to rename or delete a file while a virus scanner or an indexer has it open, which is not for long.
fn retry_if_in_use(work: impl Fn() -> io::Result<()>) -> io::Result<()> {
    // These are `ERROR_ACCESS_DENIED` and `ERROR_SHARING_VIOLATION`.
    let is_in_use = |cause: &io::Error| cfg!(windows) && matches!(cause.raw_os_error(), Some(5 | 32));
    for pause_ms in [2, 10, 40, 150] {
        match work() {
            Err(cause) if is_in_use(&cause) => std::thread::sleep(Duration::from_millis(pause_ms)),
            result => return result,
        }
    }
    work()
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
        let file = self.open_or_create(name).map_err(in_file(name))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Unlocking::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(in_file(name)(cause)),
        }
    }

    fn is_in_place(&self, name: &str, lock: &Unlocking) -> io::Result<bool> {
        match self.path(name).metadata() {
            Ok(named) => lock.file.metadata().map(|held| is_same_file(&held, &named)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            // Windows may keep the name of a deleted file, and refuse it, for as long as the file is open.
            Err(cause) if cfg!(windows) && cause.kind() == io::ErrorKind::PermissionDenied => Ok(false),
            Err(cause) => Err(cause),
        }
        .map_err(in_file(name))
    }

    fn create(&self, name: &str) -> io::Result<u64> {
        with_file(name, || Ok(self.open_or_create(name)?.metadata()?.len()))
    }

    fn length(&self, name: &str) -> io::Result<u64> {
        self.path(name).metadata().map(|file| file.len()).map_err(in_file(name))
    }

    fn read(&self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        with_file(name, || {
            let mut file = File::open(self.path(name))?;
            let mut bytes = Vec::with_capacity(length.min(file.metadata()?.len()) as usize);
            file.seek(SeekFrom::Start(offset))?;
            file.take(length).read_to_end(&mut bytes).map(|_| bytes)
        })
    }

    fn write(&self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        with_file(name, || {
            let mut file = self.open(name)?;
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(bytes)
        })
    }

    fn truncate(&self, name: &str, length: u64) -> io::Result<()> {
        with_file(name, || self.open(name)?.set_len(length))
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        with_file(name, || self.open(name)?.sync_data())
    }

    fn sync_dir(&self) -> io::Result<()> {
        with_descriptor(|| sync_directory(&self.0))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        retry_if_in_use(|| fs::rename(self.path(from), self.path(to))).map_err(in_file(from))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        retry_if_in_use(|| fs::remove_file(self.path(name))).map_err(in_file(name))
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
