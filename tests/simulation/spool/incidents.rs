//! What can befall the processes, their disk and their tables.

use super::cluster::{Cluster, Event};
use super::damage;
use super::service::{TROUBLES, Trouble};

impl Cluster<'_> {
    pub fn start_incident(&mut self) {
        let victim = self.sim.rng.choice(self.processes.keys().copied());
        let longest_ms = self.sim.pick(&[1000, 10_000, 60_000]);
        let ends = self.sim.after_ms(100..=longest_ms);
        match (self.sim.rng.u32(..24), victim) {
            (0..=1, Some(pid)) => {
                self.sim.note("crash");
                self.host.lock().kill(pid);
            }
            (2..=3, Some(pid)) => self.stop(pid),
            (4, _) => self.host.lock().lose_power(),
            (5..=6, _) => {
                self.sim.note("disk filled by another program");
                self.host.lock().directory.is_filled = true;
                self.schedule(ends.min(self.sim.calm_at), Event::DiskFreed);
            }
            (7, _) => {
                self.host.lock().dead_letters_fail = true;
                self.schedule(ends, Event::DeadLettersMended);
            }
            (8..=10, _) => {
                let table = self.sim.rng.usize(..self.setup.tables);
                self.service.troubles[table] = Some((self.sim.pick(&TROUBLES), ends));
            }
            (11, _) => self.service.troubles.fill(Some((Trouble::Unavailable, ends))),
            // A request that is stored whole and then split, or the reverse, defeats any deduplication by id.
            (12..=13, _) if !self.setup.is_exclusive => self.service.change_rules(self.sim, self.setup),
            (14..=19, _) if self.setup.allows_damage => damage::inflict(self.sim, &mut self.host.lock()),
            _ => self.host.lock().light_fuse(30),
        }
    }
}
