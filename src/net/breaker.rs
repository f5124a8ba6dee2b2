//! A circuit breaker: the one backoff that all tables share while the service is down.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::core::fault::{Fault, Origin, Reaction};

/// Fewer tables than this can fail for reasons of their own.
const TABLES_TO_OPEN: usize = 3;
/// The time between probes in each tier. The waiting tables with the fewest failures are in the first tier, and each
/// further failure moves a table down one. Tables that always fail therefore cannot use up a healthy table's probes.
const PROBE_GAPS: [Duration; 3] = [Duration::from_millis(350), Duration::from_secs(1), Duration::from_secs(2)];
/// A table that has not asked for this long, which is more than any backoff, has no rows waiting.
const WAITING_FOR: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Breaker {
    failures_in_a_row: HashMap<u32, usize>,
    /// The tables that have failed since the last answer. Enough of them hold back every table that is failing.
    failed: HashSet<u32>,
    /// How many of those were not failing before. Only they say that the other tables would fail too.
    newly_failing: usize,
    /// The tables that were answered while the breaker was open. Until they fail, others' faults do not hold them back.
    healthy: HashSet<u32>,
    /// When each table last asked while the breaker was open.
    waiting: HashMap<u32, Instant>,
    last_fault: Option<Fault>,
    next_probe_at: [Option<Instant>; PROBE_GAPS.len()],
}

impl Breaker {
    /// While it is open, an attempt fails at once with the service's last fault, unless it is time for a probe.
    pub fn admit(&mut self, now: Instant, table: u32) -> Result<(), Fault> {
        let failing_tables =
            if self.failures_in_a_row.contains_key(&table) { self.failed.len() } else { self.newly_failing };
        let is_open = failing_tables >= TABLES_TO_OPEN && !self.healthy.contains(&table);
        let Some(last) = self.last_fault.as_ref().filter(|_| is_open) else { return Ok(()) };
        self.waiting.insert(table, now);
        let failures = |table: &u32| self.failures_in_a_row.get(table).copied().unwrap_or(0);
        let least =
            self.waiting.iter().filter(|(_, at)| now - **at < WAITING_FOR).map(|(table, _)| failures(table)).min();
        let tier = (failures(&table) - least.unwrap_or(0)).min(PROBE_GAPS.len() - 1);
        if self.next_probe_at[tier].is_some_and(|at| now < at) {
            let mut fault = Fault { origin: Origin::Breaker, ..Fault::new(Reaction::Retry, last.error.clone()) };
            fault.error.request_id = None;
            return Err(fault);
        }
        self.next_probe_at[tier] = Some(now + PROBE_GAPS[tier]);
        Ok(())
    }

    /// Whether so many tables have failed since the last answer that the service is taken to be down.
    pub fn suspects_outage(&self) -> bool {
        self.failed.len() >= TABLES_TO_OPEN
    }

    /// Any answer that is about the request, even a refusal or a 429, shows that the service is up.
    pub fn record(&mut self, table: u32, fault: Option<&Fault>) {
        match fault {
            Some(fault)
                if fault.is_outage() && (fault.reaction != Reaction::SlowDown || fault.origin != Origin::Request) =>
            {
                let failures = self.failures_in_a_row.entry(table).or_default();
                self.newly_failing += usize::from(*failures == 0);
                *failures += 1;
                self.failed.insert(table);
                self.healthy.remove(&table);
                self.last_fault = Some(fault.clone());
            }
            Some(fault) if fault.origin != Origin::Request => {}
            _ => {
                self.failures_in_a_row.remove(&table);
                self.healthy.extend(self.suspects_outage().then_some(table));
                self.failed.clear();
                self.newly_failing = 0;
                self.waiting.clear();
                self.next_probe_at[0] = None;
            }
        }
    }
}
