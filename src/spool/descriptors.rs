//! Keeps the disk usable while the process has no file descriptor left, as a server under overload may not.

use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long a call waits for a descriptor if another thread has taken the spare one.
const PATIENCE: Duration = Duration::from_secs(5);

static SPARE: Mutex<Weak<Spare>> = Mutex::new(Weak::new());

/// One descriptor is set aside for the process while anything holds this.
pub struct Spare(Mutex<Option<File>>);

impl Spare {
    pub fn hold() -> Arc<Self> {
        let mut shared = SPARE.lock();
        shared.upgrade().unwrap_or_else(|| {
            let spare = Arc::new(Self(Mutex::new(open_spare())));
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

/// Runs `work`, which opens one file, and if need be runs it again in place of the spare descriptor.
pub fn with_descriptor<T>(work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let mut result = work();
    let Some(spare) = SPARE.lock().upgrade() else { return result };
    let (mut slot, started) = (spare.0.lock(), Instant::now());
    while result.as_ref().is_err_and(lacks_descriptors) && started.elapsed() < PATIENCE {
        if slot.take().is_none() {
            std::thread::sleep(Duration::from_millis(5));
        }
        result = work();
    }
    if slot.is_none() {
        *slot = open_spare();
    }
    result
}
