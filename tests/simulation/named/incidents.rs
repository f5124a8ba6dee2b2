//! What can befall a Named channel on the service's side.

use super::service::{Health, Service};
use crate::sim::Sim;
use crate::workload::{OffsetStyle, Workload};

const REOPEN_CODES: [&str; 4] = [
    "ERR_CHANNEL_MUST_BE_REOPENED",
    "ERR_CHANNEL_MUST_BE_REOPENED_DUE_TO_ROW_SEQ_GAP",
    "ERR_CHANNEL_HAS_INVALID_ROW_SEQUENCER",
    "STALE_PIPE_CACHE",
];
pub const FATAL_CODES: [&str; 3] = [
    "ERR_PIPE_IN_INVALID_STATE",
    "ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED",
    "ERR_CHANNEL_SCHEMA_EVOLUTION_FAILED",
];

/// Gives the most reopens that the incident can call for.
pub fn start(sim: &mut Sim, service: &mut Service, workload: &Workload) -> u32 {
    match sim.rng.u32(..40) {
        0 if sim.one_in(2) => service.fall_ill(Health::Broken(sim.pick(&FATAL_CODES))),
        1..=3 if !sim.saw("rival") => let_rival_in(sim, service, workload),
        4..=6 => {
            service.lose_uncommitted(sim, "loss on failover");
            service.fall_ill(Health::Invalid(REOPEN_CODES[0]));
            let longest_ms = sim.pick(&[2000, 20_000, 240_000]);
            service.failover_ends = sim.after_ms(100..=longest_ms);
        }
        7..=11 if service.health == Health::Healthy => {
            service.lose_uncommitted(sim, "silent loss");
            service.fall_ill(Health::Swallowing);
        }
        12..=19 => service.max_body_bytes = workload.tight_limit(sim),
        20..=22 => {
            let opens = sim.rng.u32(1..=4);
            service.unhealthy_opens = opens;
            return opens;
        }
        _ => {
            sim.note("invalidation");
            service.fall_ill(Health::Invalid(sim.pick(&REOPEN_CODES)));
            if sim.one_in(2) {
                service.lose_uncommitted(sim, "loss on invalidation");
            }
        }
    }
    1
}

fn let_rival_in(sim: &mut Sim, service: &mut Service, workload: &Workload) {
    sim.note("rival");
    service.start_session(sim);
    let row_count = sim.rng.u64(1..=5);
    let next_call = workload.calls.partition_point(|call| call.rows.end <= service.committed_before);
    let call = &workload.calls[(next_call + sim.rng.usize(..6)).saturating_sub(2).min(workload.calls.len() - 1)];
    // Only an exact row count can give away a rival who uses the client's offsets.
    let is_detectable = service.counts_rows
        && workload.style == OffsetStyle::Unique
        && service.committed_before + row_count != call.rows.end;
    match (sim.rng.u32(..4), &call.offset) {
        (0, _) => sim.note("rival with no rows"),
        (1 | 2, Some(offset)) if is_detectable => {
            sim.note("rival with our offsets");
            service.commit_for_rival(row_count, offset);
        }
        _ => {
            sim.note("rival with foreign offsets");
            service.commit_for_rival(row_count, "foreign");
        }
    }
}
