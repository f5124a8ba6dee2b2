//! One seed's clock, dice and record of what happened.

use std::collections::BTreeSet;
use std::fmt::Arguments;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub struct Sim {
    pub rng: fastrand::Rng,
    pub now: Instant,
    /// No fault starts after this.
    pub calm_at: Instant,
    /// Without them the service may be slow, and so may the link, but nothing goes wrong.
    pub has_faults: bool,
    pub occurred: BTreeSet<&'static str>,
    pub is_traced: bool,
    start: Instant,
}

impl Sim {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let (mut rng, start) = (fastrand::Rng::with_seed(seed), Instant::now());
        let calm_at = start + Duration::from_secs(rng.u64(1..=60));
        Self { rng, now: start, calm_at, has_faults: true, occurred: BTreeSet::new(), start, is_traced }
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    pub fn after_ms(&mut self, millis: RangeInclusive<u64>) -> Instant {
        self.now + Duration::from_millis(self.rng.u64(millis))
    }

    pub fn before_calm(&mut self) -> Instant {
        self.now + (self.calm_at - self.now).mul_f64(self.rng.f64())
    }

    pub fn is_stormy(&self) -> bool {
        self.has_faults && self.now < self.calm_at
    }

    pub fn note(&mut self, what: &'static str) {
        self.trace(format_args!("* {what}"));
        self.occurred.insert(what);
    }

    pub fn saw(&self, what: &str) -> bool {
        self.occurred.contains(what)
    }

    pub fn trace(&self, line: Arguments) {
        if self.is_traced {
            println!("{:9.3} {line}", (self.now - self.start).as_secs_f64());
        }
    }
}
