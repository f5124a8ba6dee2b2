//! Counts the bytes that a client holds, and since when. The facade reads the count and refuses appends above the limit.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;

#[derive(Clone, Debug, Default)]
pub struct Budget(Arc<Account>);

#[derive(Debug, Default)]
struct Account {
    used_bytes: AtomicUsize,
    parent: Option<Budget>,
    /// Kept by the root alone. An entry dies with the last charge that shares it.
    ages: Mutex<Vec<Weak<SystemTime>>>,
}

impl Budget {
    /// A part of this budget that can also be read by itself.
    pub fn share(&self) -> Self {
        Self(Arc::new(Account { parent: Some(self.clone()), ..Account::default() }))
    }

    pub fn used_bytes(&self) -> usize {
        self.0.used_bytes.load(Ordering::Relaxed)
    }

    pub fn oldest(&self) -> Option<SystemTime> {
        self.0.ages.lock().iter().filter_map(|since| since.upgrade().map(|since| *since)).min()
    }

    pub fn charge(&self, bytes: usize) -> Charge {
        self.charge_since(bytes, SystemTime::now())
    }

    pub fn charge_since(&self, bytes: usize, since: SystemTime) -> Charge {
        let mut charge = Charge { budget: self.clone(), bytes: 0, since: Arc::new(since) };
        let mut ages = self.accounts().last().expect("there is at least this one").ages.lock();
        if ages.len() == ages.capacity() {
            ages.retain(|since| since.strong_count() > 0);
        }
        ages.push(Arc::downgrade(&charge.since));
        charge.resize(bytes);
        charge
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> {
        std::iter::successors(Some(self), |budget| budget.0.parent.as_ref()).map(|budget| &*budget.0)
    }
}

/// Travels with the rows that it pays for and is refunded when they are dropped, so no path can leak budget.
#[derive(Debug)]
pub struct Charge {
    budget: Budget,
    bytes: usize,
    since: Arc<SystemTime>,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// When the oldest of its rows was appended.
    pub fn since(&self) -> SystemTime {
        *self.since
    }

    pub fn resize(&mut self, bytes: usize) {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        for account in self.budget.accounts() {
            account.used_bytes.fetch_add(change, Ordering::Relaxed);
        }
    }

    /// `newer` is from the same budget.
    pub fn absorb(&mut self, mut newer: Charge) {
        self.bytes += std::mem::take(&mut newer.bytes);
    }

    pub fn split_off(&mut self, bytes: usize) -> Charge {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Charge { budget: self.budget.clone(), bytes, since: self.since.clone() }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.resize(0);
    }
}
