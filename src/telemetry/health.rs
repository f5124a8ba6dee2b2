//! The problems that `health()` names.

use std::cmp::max_by_key;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Serialize;

use crate::core::budget::Budget;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{Fault, Reaction};

/// A shorter outage is routine, and must not take a service out of its load balancer.
pub const LONG_OUTAGE: Duration = Duration::from_secs(10);
const LONG_RUN_OF_REFUSALS: Duration = Duration::from_secs(2);
/// A fault that has not come again for this long is forgotten, so that a table with no traffic does not stay unhealthy.
const FAULT_MEMORY: Duration = Duration::from_secs(90);
/// A failed sign-in is tried again within this time even with no traffic, so it stays until one succeeds.
const SIGN_IN_MEMORY: Duration = Duration::from_secs(3600);
const REJECTION_MEMORY: Duration = Duration::from_secs(300);
/// This is below the three quarters that one stuck table can fill.
const NEARLY_FULL_PERCENT: usize = 70;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    SignIn,
    Sending,
    DiskWrites,
    DeadLetters,
    Adoption,
    Full(&'static str),
    Rejections,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    table: Option<String>,
    error_code: ErrorCode,
    message: String,
    since_ms: u64,
}

struct Entry {
    error: Error,
    since: SystemTime,
    /// It has lasted long enough to be named. Only a fault shows that, and not the mere passing of time.
    is_shown: bool,
    is_outage: bool,
    paused_until: SystemTime,
    expires: SystemTime,
}

#[derive(Default)]
pub struct Health(Mutex<BTreeMap<(Topic, Option<String>), Entry>>);

impl Health {
    /// `since` is when the attempt began, so that a request that hung counts as an outage for all of that time.
    pub fn raise(&self, topic: Topic, table: Option<&str>, fault: &Fault, since: SystemTime) {
        let (now, key, mut entries) = (SystemTime::now(), (topic, table.map(str::to_owned)), self.0.lock());
        let earlier = entries.get(&key).filter(|entry| entry.expires > now);
        let since = earlier.map_or(since, |entry| entry.since);
        // No attempt will show the outage again during a pause that the service asked for, so that pause counts now.
        let asked_until = fault.retry_after.filter(|_| fault.is_outage()).map(|pause| now + pause);
        let paused_until = asked_until.max(earlier.map(|entry| entry.paused_until)).map_or(now, |at| at.max(now));
        let grace = match fault.reaction {
            Reaction::Reauthenticate => LONG_RUN_OF_REFUSALS,
            _ if fault.is_outage() => LONG_OUTAGE,
            _ => Duration::ZERO,
        };
        let expires = paused_until
            + match topic {
                Topic::SignIn => SIGN_IN_MEMORY,
                Topic::Rejections => REJECTION_MEMORY,
                _ => FAULT_MEMORY,
            };
        let (is_shown, is_outage) = (grace.is_zero() || since + grace <= paused_until, fault.is_outage());
        entries.insert(key, Entry { error: fault.error.clone(), since, is_shown, is_outage, paused_until, expires });
    }

    pub fn clear(&self, topic: Topic, table: Option<&str>) {
        let mut entries = self.0.lock();
        if !entries.is_empty() {
            entries.remove(&(topic, table.map(str::to_owned)));
        }
    }

    /// Raises `error`, or clears the topic if there is none.
    pub fn set(&self, topic: Topic, table: Option<&str>, error: Option<&Error>) {
        match error {
            Some(error) => self.raise(topic, table, &Fault::blocked(error.clone()), SystemTime::now()),
            None => self.clear(topic, table),
        }
    }

    /// It is one problem, whether `own` is nearly full or one of the budgets that it counts against.
    pub fn check_fullness(&self, own: &Budget, shared: &[Arc<Budget>]) {
        let percent_of = |budget: &Budget| budget.used_bytes().saturating_mul(100) / budget.limit;
        let budget =
            shared.iter().fold(own, |fullest, other| max_by_key(&**other, fullest, |budget| percent_of(budget)));
        let (percent, (place, option)) = (percent_of(budget), budget.names);
        let message = || format!("The {place} is {percent}% full ({option} is {}).", budget.limit);
        let error = (percent >= NEARLY_FULL_PERCENT).then(|| Error::new(ErrorCode::ReceiverSaturated, message()));
        self.set(Topic::Full(own.names.0), None, error.as_ref());
    }

    /// An outage that several tables have in the same words is the connection's, and is named once.
    pub fn problems(&self) -> Vec<Problem> {
        let (now, mut entries) = (SystemTime::now(), self.0.lock());
        entries.retain(|_, entry| entry.expires > now);
        let mut by_message = IndexMap::<_, Problem>::new();
        for ((_, table), Entry { error, since, is_outage, .. }) in entries.iter().filter(|(_, entry)| entry.is_shown) {
            let since_ms = since.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
            let first =
                Problem { table: table.clone(), error_code: error.code, message: error.message.clone(), since_ms };
            let merge = |problem: &mut Problem| {
                problem.table = None;
                problem.since_ms = problem.since_ms.min(since_ms);
            };
            by_message
                .entry((&error.message, table.as_ref().filter(|_| !is_outage)))
                .and_modify(merge)
                .or_insert(first);
        }
        by_message.into_values().collect()
    }
}
