//! The spool's promises: real machines and real logs, in processes that crash, on a disk that fails.

mod audit;
mod channel;
mod cluster;
mod damage;
mod directory;
mod disk;
mod driving;
mod file;
mod host;
mod incidents;
mod ledger;
mod process;
mod recovery;
mod sending;
mod service;
mod setup;
mod storing;

use self::cluster::{Cluster, Event};
use self::setup::Setup;
use crate::sim::Sim;

pub const MUST_OCCUR: &[&str] = &[
    // These befall the disk.
    "deleted locks",
    "disk filled by another program",
    "failed create",
    "failed list",
    "failed lock",
    "failed read",
    "failed remove",
    "failed rename",
    "failed sync",
    "failed sync of the directory",
    "failed truncate",
    "failed write",
    "no space",
    "short write",
    "damaged header",
    "flipped bit",
    "lost end of a file",
    "unreadable block",
    "zeroed bytes",
    // These befall a process.
    "crash",
    "crash in a write",
    "crash in adoption",
    "crash in another disk call",
    "crash in compaction",
    "power loss",
    "second owner turned away",
    "stop with rows on disk",
    "tail torn by a crash",
    "tail torn by a power loss",
    // These befall a table.
    "413",
    "a gateway's 400",
    "missing table",
    "throttled table",
    "unavailable table",
    // These are paths through the store.
    "adoption",
    "chunk divided into records",
    "compaction",
    "damaged file kept",
    "dead letter",
    "extended batch",
    "failed adoption",
    "failed dead letter",
    "failed undo",
    "failure in compaction",
    "full disk",
    "group commit",
    "loss found in adoption",
    "segment renamed by its adopter",
    "undone write",
    // These are paths through the machine.
    "adopted rows destroyed",
    "budget full",
    "flush",
    "open breaker",
    "own rows destroyed",
    "pause for the disk",
    "slow socket",
    "split",
    "too large for a slow link",
    "too large to send",
    // These are outcomes.
    "crash with a loss untold",
    "duplicate",
    "flow past a stuck table",
    "flow past a stuck table on a disk that was full",
    "loss counted",
    "not stored",
    "no room beside a stuck table",
    "replay dropped by its id",
    "retry dropped by its id",
];

pub fn run(sim: &mut Sim) {
    let setup = Setup::new(sim);
    sim.trace(format_args!("{setup:?}"));
    let mut cluster = Cluster::new(sim, &setup);
    weather_the_storm(&mut cluster);
    cluster.drain();
    cluster.check_flow(if setup.stuck_table.is_some() { 12 } else { 3 });

    // Whatever was reported must also hold after a later restart, which may find the stuck table's rows still there.
    if cluster.sim.one_in(3) {
        cluster.host.lock().lose_power();
        cluster.bury_the_dead();
    }
    cluster.service.stuck = None;
    cluster.drain();
    cluster.check_space();
    cluster.close();
    audit::check(cluster.sim, &setup, &cluster.ledger);
}

fn weather_the_storm(cluster: &mut Cluster) {
    let (start, calm_at) = (cluster.sim.now, cluster.sim.calm_at);
    (0..cluster.setup.processes).for_each(|_| cluster.schedule(start, Event::Start));
    let mut at = start;
    for _ in 0..cluster.setup.appends {
        // Appends come in bursts, so that they meet writes and requests that are under way.
        at =
            if cluster.sim.one_in(3) { cluster.sim.before_calm() } else { at + (cluster.sim.after_ms(0..=40) - start) };
        cluster.schedule(at.min(calm_at), Event::Append);
    }
    for _ in 0..cluster.sim.pick(&[0, 2, 5, 10, 30]) {
        let at = cluster.sim.before_calm();
        cluster.schedule(at, Event::Incident);
    }
    cluster.run_until(calm_at);
    cluster.sim.trace(format_args!("the faults stop"));
    cluster.host.lock().is_stormy = false;
    cluster.network.restore_credentials();
    cluster.service.bad_before = cluster.ledger.rows.len();
}
