//! The directory's names, which are durable only once the directory is synced, and its locks and capacity.

use std::collections::BTreeMap;
use std::io;

use fastrand::Rng;

use super::file::File;

pub type Inode = usize;
pub type Pid = usize;

/// A rename has both names, and survives whole or not at all.
struct Change {
    inode: Inode,
    from: Option<String>,
    to: Option<String>,
}

impl Change {
    fn apply(&self, names: &mut BTreeMap<String, Inode>) {
        if let Some(from) = self.from.as_ref().filter(|from| names.get(*from) == Some(&self.inode)) {
            names.remove(from);
        }
        // A file that was renamed twice never has two names, even if only the second rename survives.
        if self.from.is_some() && self.to.is_some() {
            names.retain(|_, inode| *inode != self.inode);
        }
        names.extend(self.to.clone().map(|to| (to, self.inode)));
    }
}

pub struct Directory {
    pub capacity: usize,
    /// Another program has taken every free byte.
    pub is_filled: bool,
    pub locks: BTreeMap<Inode, Pid>,
    sector_bytes: usize,
    files: Vec<File>,
    names: BTreeMap<String, Inode>,
    durable_names: BTreeMap<String, Inode>,
    unsynced: Vec<Change>,
}

pub fn is_segment(name: &str) -> bool {
    name.ends_with(".spool2") && !name.starts_with("damaged-")
}

impl Directory {
    pub fn new(capacity: usize, sector_bytes: usize) -> Self {
        let (locks, files, names, durable_names, unsynced) = Default::default();
        Self { capacity, is_filled: false, locks, sector_bytes, files, names, durable_names, unsynced }
    }

    pub fn files(&self) -> impl Iterator<Item = (&String, &File)> {
        self.names.iter().map(|(name, inode)| (name, &self.files[*inode]))
    }

    pub fn used_bytes(&self) -> usize {
        self.files().map(|(_, file)| file.cached.len()).sum()
    }

    pub fn free_bytes(&self) -> usize {
        if self.is_filled { 0 } else { self.capacity.saturating_sub(self.used_bytes()) }
    }

    pub fn inode(&self, name: &str) -> io::Result<Inode> {
        self.names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    pub fn file(&mut self, name: &str) -> io::Result<&mut File> {
        self.inode(name).map(|inode| &mut self.files[inode])
    }

    fn change(&mut self, inode: Inode, from: Option<&str>, to: Option<&str>) {
        let change = Change { inode, from: from.map(Into::into), to: to.map(Into::into) };
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    pub fn create(&mut self, name: &str) -> Inode {
        self.inode(name).unwrap_or_else(|_| {
            self.files.push(File::new(self.sector_bytes));
            self.change(self.files.len() - 1, None, Some(name));
            self.files.len() - 1
        })
    }

    pub fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        self.inode(from).map(|inode| self.change(inode, Some(from), Some(to)))
    }

    pub fn remove(&mut self, name: &str) -> io::Result<()> {
        self.inode(name).map(|inode| self.change(inode, Some(name), None))
    }

    /// An operator's removal, which no power loss undoes.
    pub fn remove_for_good(&mut self, name: &str) {
        let inode = self.names.remove(name).expect("it was listed");
        self.durable_names.retain(|_, its| *its != inode);
        self.unsynced.retain(|change| change.inode != inode);
    }

    pub fn sync(&mut self) {
        self.unsynced.clear();
        self.durable_names.clone_from(&self.names);
    }

    /// Says whether a segment was left with a torn tail.
    pub fn lose_power(&mut self, rng: &mut Rng) -> bool {
        for change in self.unsynced.drain(..).filter(|_| rng.bool()) {
            change.apply(&mut self.durable_names);
        }
        self.names.clone_from(&self.durable_names);
        self.locks.clear();
        let torn = self.names.iter().filter(|(name, inode)| self.files[**inode].lose_power(rng) && is_segment(name));
        torn.count() > 0
    }
}
