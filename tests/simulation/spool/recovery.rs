//! What must happen once the faults have stopped.

use std::time::Duration;

use super::channel::Channel;
use super::cluster::Cluster;
use super::host::Host;
use super::ledger::Writing;
use super::process::table_named;
use super::setup::ROOMY;

const TIME_TO_FINISH: Duration = Duration::from_secs(20 * 60);
/// What the store keeps free, and the most that a drained segment which is still written on may hold.
const RESERVE_BYTES: usize = 128 << 10;
const IDLE_SEGMENT_BYTES: usize = 256 << 10;

impl Cluster<'_> {
    pub fn wait_until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) {
        let limit = self.sim.now + TIME_TO_FINISH;
        while !is_done(self) {
            ensure!(self.sim.now < limit, "it never happens that {what}");
            self.run_until(self.sim.now + Duration::from_millis(250));
            self.clear_away_files();
        }
    }

    /// An operator takes the dead letters and the damaged files, and gets only what was synced.
    pub fn clear_away_files(&mut self) {
        let Host { directory, renames, .. } = &mut *self.host.lock();
        let is_kept = |name: &&String| name.starts_with("damaged-") || name.contains("json");
        let names: Vec<_> = directory.files().map(|(name, _)| name).filter(is_kept).cloned().collect();
        for name in names {
            if let Some(stem) = name.strip_suffix(".ndjson") {
                let table = stem.strip_prefix("dead-letter.").map_or(0, table_named);
                self.ledger.read_dead_letters(self.sim, table, &directory.file(&name).expect("it was listed").durable);
            }
            if name.starts_with("damaged-") {
                self.sim.occurred.insert("damaged file kept");
                self.ledger.damaged_files.push(name.clone());
                // A power loss can undo a rename, and the file is then kept under an earlier name than its error gave.
                for (from, to) in renames.iter() {
                    if self.ledger.damaged_files.contains(&format!("damaged-{from}")) {
                        self.ledger.damaged_files.push(format!("damaged-{to}"));
                    }
                }
            }
            directory.remove_for_good(&name);
        }
    }

    fn is_stuck(&self, table: usize) -> bool {
        self.service.stuck.is_some_and(|(stuck, _)| stuck == table)
    }

    fn is_sent(&self) -> bool {
        let is_idle = |channel: &Channel| channel.is_written() && (self.is_stuck(channel.table) || !channel.has_work());
        self.processes.values().all(|process| !process.is_stopping && process.channels.values().all(is_idle))
    }

    pub fn drain(&mut self) {
        self.processes.values_mut().for_each(|process| process.quiet_rounds = 0);
        self.wait_until("the healthy tables drain", |cluster| {
            let has_adopted_all =
                cluster.processes.values().all(|process| process.is_done_adopting || process.quiet_rounds >= 2);
            !cluster.processes.is_empty() && has_adopted_all && cluster.is_sent()
        });
    }

    /// No budget knows the size of the disk, so a stuck table's own rows can take all of it.
    fn has_room_beside_stuck_rows(&self) -> bool {
        let stuck_bytes: usize = self.processes.values().map(|process| process.budgets[1].used_bytes()).sum();
        let largest_append = 2 * self.setup.row_bytes.end() + 100;
        // Compaction leaves an eighth of a segment to waste, and keeps a damaged one whole for the operator.
        let host = self.host.lock();
        let damaged = host.directory.files().filter(|(name, _)| host.damaged_segments.contains(*name));
        let damaged_bytes: usize = damaged.map(|(_, file)| file.cached.len()).sum();
        stuck_bytes * 8 / 7 + damaged_bytes + RESERVE_BYTES + largest_append <= self.setup.capacity
    }

    /// A process makes room for the others only in its next round of adoption.
    fn let_processes_make_room(&mut self) {
        if self.processes.len() > 1 && self.setup.capacity < ROOMY {
            self.drain();
        }
    }

    /// Each append to a healthy table must be taken, written and stored at the first try.
    pub fn check_flow(&mut self, appends: usize) {
        self.clear_away_files();
        self.let_processes_make_room();
        self.trace_files();
        if !self.has_room_beside_stuck_rows() {
            return self.sim.note("no room beside a stuck table");
        }
        for _ in 0..appends {
            let pid = self.sim.rng.choice(self.processes.keys().copied()).expect("one runs");
            let table = self.sim.rng.usize(usize::from(self.is_stuck(0))..self.setup.tables);
            let rows = self.append((pid, table), 2).unwrap_or_default();
            ensure!(!rows.is_empty(), "process {pid} has no budget for the healthy table {table}");
            self.wait_until("a new append is reported", Self::is_sent);
            self.let_processes_make_room();
            for (id, row) in rows.iter().map(|id| (id, &self.ledger.rows[*id])) {
                ensure!(row.writing == Writing::Synced, "row {id} was not written, though the faults are over");
                ensure!(row.copies > 0, "row {id} was not stored");
            }
        }
        if self.service.stuck.is_some() {
            let was_full = self.setup.capacity < ROOMY && self.sim.saw("full disk");
            self.sim.note(if was_full {
                "flow past a stuck table on a disk that was full"
            } else {
                "flow past a stuck table"
            });
        }
    }

    fn trace_files(&self) {
        for (name, file) in self.host.lock().directory.files() {
            self.sim.trace(format_args!("{name} has {} bytes", file.cached.len()));
        }
        for (pid, process) in &self.processes {
            self.sim.trace(format_args!("process {pid} has {} bytes pending", process.budgets[1].used_bytes()));
        }
    }

    pub fn check_space(&mut self) {
        let host = self.host.lock();
        let mut left: Vec<_> = host.directory.files().map(|(name, file)| (name, file.cached.len())).collect();
        // A segment whose making failed holds at most a header.
        left.retain(|(_, bytes)| *bytes > 32);
        for owner in host.live.values() {
            let reused = left.iter().rposition(|(name, bytes)| name.starts_with(owner) && *bytes < IDLE_SEGMENT_BYTES);
            reused.map(|index| left.remove(index));
        }
        ensure!(left.is_empty(), "every row has an outcome, and these files still take space: {left:?}");
    }

    pub fn close(&mut self) {
        self.restarts = false;
        self.processes.keys().copied().collect::<Vec<_>>().into_iter().for_each(|pid| self.stop(pid));
        self.wait_until("every process ends", |cluster| {
            cluster.processes.is_empty() && !cluster.has_requests_under_way()
        });
        self.clear_away_files();
    }
}
