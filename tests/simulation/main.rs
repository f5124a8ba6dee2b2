//! Drives the channels' state machines against a model of the service, with seeded faults on a virtual clock.

/// Unwinds without the panic hook, so that many failing seeds give one message.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {{
        let holds: bool = $holds;
        if !holds {
            std::panic::resume_unwind(Box::new(format!($($message)+)));
        }
    }};
}

mod elastic;
mod harness;
mod link;
mod named;
mod network;
mod scenario;
mod sim;
mod socket;
mod spool;
mod turns;
mod workload;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sim::Sim;

/// Fewer seeds than this need not meet the rarest fault.
const DEFAULT_SEEDS: u64 = 2000;
const MAX_FAILURES_SHOWN: usize = 20;

#[test]
fn named() {
    run_seeds("named", named::run, &[named::MUST_OCCUR, scenario::MUST_OCCUR], &[]);
}

#[test]
fn elastic() {
    run_seeds("elastic", elastic::run, &[elastic::MUST_OCCUR, scenario::MUST_OCCUR], &[]);
}

#[test]
fn spool() {
    // In this seed a batch is too large for the link when it is sealed, and nothing else wakes its channel.
    run_seeds("spool", spool::run, &[spool::MUST_OCCUR], &[6815]);
}

fn run_seeds(test: &str, run: fn(&mut Sim), must_occur: &[&[&str]], rare_seeds: &[u64]) {
    let replayed = number_from_env("SIM_SEED");
    let seeds = replayed.map_or(0..number_from_env("SIM_SEEDS").unwrap_or(DEFAULT_SEEDS), |seed| seed..seed + 1);
    let count = seeds.end - seeds.start;
    let (mut occurred, mut failures) = (BTreeSet::new(), Vec::new());
    for seed in seeds.chain(rare_seeds.iter().copied().filter(|seed| replayed.is_none() && *seed >= count)) {
        let mut sim = Sim::new(seed, replayed.is_some());
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| run(&mut sim))) {
            failures.push((seed, panic.downcast().map_or("the machine panicked".to_owned(), |message| *message)));
        }
        occurred.extend(sim.occurred);
    }
    failures.iter().skip(1).take(MAX_FAILURES_SHOWN).for_each(|(seed, message)| println!("Seed {seed}: {message}"));
    if let Some((seed, message)) = failures.first() {
        panic!(
            "{} of {count} seeds failed. Seed {seed}: {message}\n\
             Replay it: SIM_SEED={seed} cargo test --release --test simulation {test} -- --nocapture",
            failures.len()
        );
    }
    let expected = [&must_occur.concat(), network::MUST_OCCUR].concat();
    let missing: Vec<_> = expected.iter().filter(|what| !occurred.contains(**what)).collect();
    assert!(count < DEFAULT_SEEDS || missing.is_empty(), "never occurred in {count} seeds: {missing:?}");
}

fn number_from_env(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}
