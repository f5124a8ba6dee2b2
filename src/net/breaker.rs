//! A circuit breaker: the one backoff that all tables share while the service is down.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::core::fault::{Fault, Origin, Reaction};

/// Fewer tables than this can fail for reasons of their own.
const TABLES_TO_OPEN: usize = 3;
/// The time between probes, by how often the probing table has failed in a row. Each has its own turn, so tables that
/// always fail cannot keep a healthy one from closing the breaker.
const PROBE_GAPS: [Duration; 3] = [Duration::from_millis(350), Duration::from_secs(1), Duration::from_secs(2)];

#[derive(Default)]
pub struct Breaker {
    failures_in_a_row: HashMap<u32, usize>,
    failed_since_last_answer: HashSet<u32>,
    last_fault: Option<Fault>,
    next_probe_at: [Option<Instant>; PROBE_GAPS.len()],
}

impl Breaker {
    /// While it is open, an attempt fails at once with the service's last fault, unless it is time for a probe.
    pub fn admit(&mut self, now: Instant, table: u32) -> Result<(), Fault> {
        let is_open = self.failed_since_last_answer.len() >= TABLES_TO_OPEN;
        let Some(last) = self.last_fault.as_ref().filter(|_| is_open) else { return Ok(()) };
        let turn = self.failures_in_a_row.get(&table).map_or(0, |failures| (*failures).min(PROBE_GAPS.len() - 1));
        if self.next_probe_at[turn].is_some_and(|at| now < at) {
            let mut fault = Fault { origin: Origin::Breaker, ..Fault::new(Reaction::Retry, last.error.clone()) };
            fault.error.request_id = None;
            return Err(fault);
        }
        self.next_probe_at[turn] = Some(now + PROBE_GAPS[turn]);
        Ok(())
    }

    /// Any answer that is about the request, even a refusal, shows that the service is up.
    pub fn record(&mut self, table: u32, fault: Option<&Fault>) {
        match fault {
            Some(fault) if fault.is_outage() => {
                *self.failures_in_a_row.entry(table).or_default() += 1;
                self.failed_since_last_answer.insert(table);
                self.last_fault = Some(fault.clone());
            }
            Some(fault) if fault.origin != Origin::Request => {}
            _ => {
                self.failures_in_a_row.remove(&table);
                self.failed_since_last_answer.clear();
                self.next_probe_at[0] = None;
            }
        }
    }
}
