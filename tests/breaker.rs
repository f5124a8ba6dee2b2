//! The shared backoff, on a clock that jumps. Each table asks ten times a second, and is answered at once.

use std::time::{Duration, Instant};

use snowfeed::core::error::{Error, ErrorCode};
use snowfeed::core::fault::{Fault, Reaction};
use snowfeed::net::breaker::Breaker;

const TICKS_PER_SECOND: u32 = 10;

/// Gives the tick and the table of every request that was let through. `is_up` is given the same two.
fn run(tables: u32, seconds: u32, mut is_up: impl FnMut(u32, u32) -> bool) -> Vec<(u32, u32)> {
    let fault = Fault::new(Reaction::Retry, Error::new(ErrorCode::HttpRetriesExhaustedError, "down"));
    let (mut breaker, start, mut sent) = (Breaker::default(), Instant::now(), Vec::new());
    for tick in 0..seconds * TICKS_PER_SECOND {
        for table in 0..tables {
            if breaker.admit(start + Duration::from_secs(1) / TICKS_PER_SECOND * tick, table).is_ok() {
                breaker.record(table, (!is_up(tick, table)).then_some(&fault));
                sent.push((tick, table));
            }
        }
    }
    sent
}

#[test]
fn a_stray_answer_does_not_turn_it_off() {
    for tables in [10, 30, 200] {
        let mut answers = 1;
        let sent = run(tables, 120, |tick, _| tick >= 1000 && std::mem::take(&mut answers) == 1);
        let since_answer = sent.iter().filter(|(tick, _)| *tick >= 1000).count();
        assert!(answers == 0 && since_answer <= 20 * 5, "{since_answer} requests in 20 s from {tables} tables");
    }
}

#[test]
fn a_table_that_was_answered_is_not_held_back_by_others() {
    for (tables, healthy) in [(4, 3), (100, 50), (200, 5)] {
        let ticks = run(tables, 60, |_, table| table == healthy).into_iter().filter(|(_, table)| *table == healthy);
        let ticks: Vec<_> = ticks.map(|(tick, _)| tick).collect();
        assert!(ticks[0] <= 4 * healthy, "its first probe came at tick {}", ticks[0]);
        assert_eq!(ticks, (ticks[0]..60 * TICKS_PER_SECOND).collect::<Vec<_>>());
    }
}

#[test]
fn every_table_resumes_within_a_second_of_the_service() {
    let sent = run(200, 32, |tick, _| tick >= 300);
    assert_eq!(sent.iter().filter(|(tick, _)| *tick == 310).count(), 200);
}
