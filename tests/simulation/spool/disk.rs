//! One process's view of the disk. Any call can fail or be its last, and a dead process's calls do nothing.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use snowfeed::spool::disk::Disk;
use snowfeed::spool::store::Store;

use super::directory::{Inode, Pid, is_segment};
use super::host::{Host, Mishap, Work};

#[derive(Clone)]
pub struct SimDisk {
    pub host: Arc<Mutex<Host>>,
    pub pid: Pid,
}

pub struct Lock(SimDisk, Inode);

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.host.lock().directory.locks.retain(|inode, holder| (*inode, *holder) != (self.1, self.0.pid));
    }
}

impl SimDisk {
    /// `effect` is told of the mishap that is about to strike, and does as much as it leaves time for.
    fn call<T>(
        &self,
        (failure, name): (&'static str, &str),
        effect: impl FnOnce(&mut Host, Option<Mishap>) -> io::Result<T>,
    ) -> io::Result<T> {
        self.let_another_look_for_orphans();
        let host = &mut *self.host.lock();
        if !host.live.contains_key(&self.pid) {
            return Err(io::Error::other("the process is dead"));
        }
        host.let_a_script_delete_locks();
        if is_segment(name) {
            host.check_ownership(self.pid, name);
        }
        let mishap = host.next_mishap();
        let result = effect(host, mishap);
        let result = mishap.map_or(result, |mishap| Err(host.strike(self.pid, mishap, failure)));
        if host.is_traced && (result.is_err() || !matches!(failure, "failed read" | "failed list" | "failed lock")) {
            let call = failure.trim_start_matches("failed ");
            println!("{:9}   process {}: {call} {name} {:?}", "", self.pid, result.as_ref().map(drop));
        }
        result
    }

    /// For a call that happens whole or not at all. A crash comes just before it or just after it.
    fn atomic<T>(&self, what: (&'static str, &str), effect: impl FnOnce(&mut Host) -> io::Result<T>) -> io::Result<T> {
        self.call(what, |host, mishap| match mishap {
            Some(mishap) if mishap == Mishap::Failure || host.rng.bool() => Err(io::ErrorKind::Other.into()),
            _ => effect(host),
        })
    }

    /// Processes run side by side, and this is the one step in which they can race for each other's files.
    fn let_another_look_for_orphans(&self) {
        let mut host = self.host.lock();
        if !host.is_stormy || host.rng.u32(..12) > 0 {
            return;
        }
        let others = host.idle_adopters.iter().filter(|(pid, _)| **pid != self.pid && host.live.contains_key(pid));
        let others: Vec<_> = others.filter_map(|(_, store)| store.upgrade()).collect();
        let (other, work) = (host.rng.choice(others), std::mem::replace(&mut host.work, Work::LookingForOrphans));
        drop(host);
        if let Some(mut store) = other.as_ref().and_then(|other| other.try_lock()) {
            let _ = store.find_orphans();
        }
        self.host.lock().work = work;
    }
}

impl Disk for SimDisk {
    type Lock = Lock;

    fn path(&self, name: &str) -> PathBuf {
        PathBuf::from("spool").join(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.atomic(("failed list", ""), |host| Ok(host.directory.files().map(|(name, _)| name.clone()).collect()))
    }

    fn try_lock(&self, name: &str) -> io::Result<Option<Lock>> {
        // The file can lose its name between being opened and being locked.
        let inode = self.atomic(("failed lock", name), |host| Ok(host.directory.create(name)))?;
        let is_taken = self.atomic(("failed lock", name), |Host { directory, .. }| {
            let is_free = !directory.locks.contains_key(&inode);
            directory.locks.entry(inode).or_insert(self.pid);
            Ok(is_free)
        })?;
        Ok(is_taken.then(|| Lock(self.clone(), inode)))
    }

    fn is_in_place(&self, name: &str, lock: &Lock) -> io::Result<bool> {
        self.atomic(("failed lock", name), |host| Ok(host.directory.inode(name).is_ok_and(|inode| inode == lock.1)))
    }

    fn create(&self, name: &str) -> io::Result<u64> {
        self.atomic(("failed create", name), |Host { directory, .. }| {
            directory.create(name);
            Ok(directory.file(name)?.cached.len() as u64)
        })
    }

    fn length(&self, name: &str) -> io::Result<u64> {
        self.atomic(("failed read", name), |host| Ok(host.directory.file(name)?.cached.len() as u64))
    }

    fn read(&self, name: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.atomic(("failed read", name), |host| {
            let file = host.directory.file(name)?;
            let rest = file.cached.get(offset as usize..).unwrap_or_default();
            let bytes = rest[..rest.len().min(length as usize)].to_vec();
            if let Some((at, failures @ 1..)) = &mut file.bad_byte
                && (offset as usize..offset as usize + bytes.len()).contains(at)
            {
                *failures -= 1;
                return Err(io::Error::from_raw_os_error(if cfg!(windows) { 23 } else { 5 }));
            }
            if is_segment(name) {
                host.check_single_user(self.pid, name);
                host.on_segment_read();
            }
            Ok(bytes)
        })
    }

    fn write(&self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.call(("failed write", name), |host, mishap| {
            if host.dead_letters_fail && name.starts_with("dead-letter") {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            host.check_single_user(self.pid, name);
            let (offset, mut free) = (offset as usize, host.directory.free_bytes());
            // Another program may have taken the room since the store asked how much there was.
            if host.is_stormy && host.rng.f64() < host.failure_rate {
                free = free.min(host.rng.usize(..=bytes.len()));
            }
            let Host { directory, rng, notes, .. } = host;
            let file = directory.file(name)?;
            let fitting = (file.cached.len() + free).saturating_sub(offset).min(bytes.len());
            let done = match mishap {
                None => fitting,
                Some(_) => [0, rng.usize(..=fitting), fitting][rng.usize(..3)],
            };
            // A segment's header is written whole or not at all.
            let done = if offset == 0 && is_segment(name) && done < bytes.len() { 0 } else { done };
            file.write(offset, &bytes[..done]);
            if rng.u32(..8) == 0 {
                file.write_back_some(rng);
            }
            let is_partial = 0 < done && done < bytes.len();
            notes.extend((is_partial && mishap == Some(Mishap::Crash)).then_some("tail torn by a crash"));
            notes.extend((done < bytes.len() && mishap.is_none()).then_some("no space"));
            notes.extend((is_partial && mishap.is_none()).then_some("short write"));
            if done < bytes.len() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        })
    }

    fn truncate(&self, name: &str, length: u64) -> io::Result<()> {
        self.atomic(("failed truncate", name), |host| {
            host.directory.file(name).map(|file| file.truncate(length as usize))
        })
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        self.call(("failed sync", name), |Host { directory, rng, .. }, mishap| {
            directory.file(name).map(|file| match mishap {
                None => file.sync(),
                Some(Mishap::Failure) => file.fail_sync(rng),
                Some(_) => file.write_back_some(rng),
            })
        })
    }

    fn sync_dir(&self) -> io::Result<()> {
        self.atomic(("failed sync of the directory", ""), |host| {
            host.directory.sync();
            Ok(())
        })
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.atomic(("failed rename", from), |host| {
            if is_segment(from) && is_segment(to) {
                host.notes.push("segment renamed by its adopter");
                host.renames.push((from.into(), to.into()));
            }
            if host.damaged_segments.contains(from) && is_segment(to) {
                host.damaged_segments.insert(to.into());
            }
            // A process whose lock was deleted goes on as a new owner.
            if let (Some(owner), Some(live)) = (to.strip_suffix(".lock"), host.live.get_mut(&self.pid)) {
                *live = owner.into();
            }
            host.directory.rename(from, to)
        })
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.atomic(("failed remove", name), |host| host.directory.remove(name))
    }

    fn free_bytes(&self) -> u64 {
        self.host.lock().directory.free_bytes() as u64
    }
}
