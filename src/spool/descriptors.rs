//! Keeps the disk usable while the process has no file descriptor left, as a server under overload may not.

use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The spare descriptor is closed to make room for a call, and another thread may take that room first. Calls then
/// retry, and start to fail once the spare has been missing for this long.
const MAX_WAIT: Duration = Duration::from_secs(5);

static SPARE: Mutex<Weak<Spare>> = Mutex::new(Weak::new());

/// A descriptor that the process keeps in reserve while any lock is held. `Err` has the time since which it is missing.
pub struct Spare(Mutex<Result<File, Instant>>);

impl Spare {
    pub fn hold() -> Arc<Self> {
        let mut shared = SPARE.lock();
        shared.upgrade().unwrap_or_else(|| {
            let spare = Arc::new(Self(Mutex::new(open_spare().ok_or_else(Instant::now))));
            *shared = Arc::downgrade(&spare);
            spare
        })
    }
}

fn open_spare() -> Option<File> {
    cfg!(unix).then(|| File::open("/dev/null").ok()).flatten()
}

/// These are `ENFILE` and `EMFILE`.
pub fn lacks_descriptors(cause: &io::Error) -> bool {
    cfg!(unix) && matches!(cause.raw_os_error(), Some(23 | 24))
}

/// Runs `work`, which opens and closes one file, and if need be runs it again in place of the spare descriptor.
pub fn with_descriptor<T>(work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let mut result = work();
    let is_short = |result: &io::Result<T>| result.as_ref().is_err_and(lacks_descriptors);
    let Some(spare) = SPARE.lock().upgrade() else { return result };
    let slot = if is_short(&result) { Some(spare.0.lock()) } else { spare.0.try_lock() };
    let Some(mut slot) = slot else { return result };
    let since = slot.as_ref().err().copied().unwrap_or_else(Instant::now);
    while is_short(&result) && since.elapsed() < MAX_WAIT {
        if std::mem::replace(&mut *slot, Err(since)).is_err() {
            std::thread::sleep(Duration::from_millis(5));
        }
        result = work();
    }
    if slot.is_err() {
        *slot = open_spare().ok_or(since);
    }
    result
}
