//! A seed's settings and sizes.

use std::ops::RangeInclusive;
use std::time::Duration;

use snowfeed::core::retry::RetryPolicy;
use snowfeed::pipeline::batch::Packing;
use snowfeed::pipeline::batcher::Fill;
use snowfeed::pipeline::compress::Compression;
use snowfeed::pipeline::machine::Settings;

use crate::sim::Sim;

pub const ROOMY: usize = 1 << 30;

#[derive(Debug)]
pub struct Setup {
    /// One process at a time has the directory, and its destination drops a request id that it has stored.
    pub is_exclusive: bool,
    pub processes: usize,
    pub tables: usize,
    /// It takes no rows until everything else has been checked.
    pub stuck_table: Option<usize>,
    pub allows_damage: bool,
    /// It is never set together with damage, which would excuse a lost row.
    pub deletes_locks: bool,
    /// The link cannot carry a request with more text than this before it times out.
    pub link_bytes: usize,
    pub settings: Settings,
    pub record_bytes: usize,
    pub row_bytes: RangeInclusive<usize>,
    pub appends: usize,
    pub memory_bytes: usize,
    pub max_bytes: usize,
    pub capacity: usize,
    pub sector_bytes: usize,
}

impl Setup {
    pub fn new(sim: &mut Sim) -> Self {
        // Only large rows fill segments, and they cost most of the time.
        let (is_exclusive, is_large) = (sim.one_in(4), sim.one_in(3));
        let tables = if is_exclusive { 1 } else { sim.rng.usize(2..=5) };
        let longest_row = if is_large { 3000 } else { 60 };
        let is_link_slow = is_large && !is_exclusive && sim.one_in(3);
        let fill_bytes = longest_row * if is_link_slow { 40 } else { sim.pick(&[4, 8, 20]) };
        let settings = Settings {
            packing: Packing {
                compression: sim.pick(&[Compression::None, Compression::None, Compression::Zstd]),
                max_body_bytes: if is_exclusive { usize::MAX } else { longest_row * sim.pick(&[6, 100, 100]) },
            },
            fill: Fill::bytes(fill_bytes),
            sends_when_idle: !is_exclusive,
            splits_when_slow: !is_exclusive,
            linger: Duration::from_millis(sim.pick(&[0, 5, 50, 500])),
            max_in_flight: sim.pick(&[1, 2, 4, 8]),
            retry: RetryPolicy {
                attempt: Duration::from_secs(sim.pick(&[1, 5, 20])),
                total: Duration::from_secs(3),
                keeps_trying: false,
            },
        };
        let mut setup = Self {
            is_exclusive,
            processes: sim.rng.usize(1..=if is_exclusive { 2 } else { 3 }),
            tables,
            stuck_table: (!is_exclusive && sim.one_in(if is_large { 2 } else { 4 })).then_some(0),
            allows_damage: sim.one_in(6),
            deletes_locks: false,
            link_bytes: if is_link_slow { 50_000 } else { ROOMY },
            settings,
            record_bytes: fill_bytes / sim.pick(&[1, 2]),
            row_bytes: longest_row / 3..=longest_row,
            appends: sim.rng.usize(if is_large { 40..=140 } else { 1..=100 }),
            memory_bytes: longest_row * sim.pick(&[200, 10_000]),
            max_bytes: longest_row * sim.pick(&[100, 300, 10_000]),
            capacity: if is_large { sim.pick(&[300 << 10, 450 << 10, 700 << 10, ROOMY]) } else { ROOMY },
            sector_bytes: if is_large { 512 } else { 32 },
        };
        setup.deletes_locks = !setup.allows_damage && setup.appends.is_multiple_of(6);
        setup
    }
}
