//! Limits on the bytes that a connection holds, in memory or on disk. Only Rust counts them.

mod holdings;
mod priority;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;

use self::holdings::{Holding, Holdings};
use self::priority::{Obstacle, Priority};

#[derive(Debug)]
pub struct Budget {
    pub limit: usize,
    /// What is full, and the option that sizes it, for messages.
    pub names: (&'static str, &'static str),
    /// Only a table that holds little may use these last bytes, so a stuck table cannot stop the others.
    reserve: usize,
    /// If several connections draw on it, the room that they have promised to waiters is a part of `used`.
    promised: Option<Arc<Holding>>,
    used: AtomicUsize,
    /// The part of `used` that was inherited and did not fit. It takes no room from any table.
    excess: AtomicUsize,
    /// An entry dies with the last charge that shares it.
    ages: Mutex<Vec<Weak<SystemTime>>>,
    holdings: Mutex<Holdings>,
    priority: Mutex<Priority>,
}

impl Budget {
    pub fn new(limit: usize, names: (&'static str, &'static str), has_many_tables: bool) -> Arc<Self> {
        Self::with_reserve(limit, names, if has_many_tables { limit / 4 } else { 0 }, false)
    }

    /// The reserve comes on top of `bytes`, so a connection that is alone loses nothing, and a stuck one stops no other.
    pub fn shared(bytes: usize, names: (&'static str, &'static str)) -> Arc<Self> {
        Self::with_reserve(bytes + bytes / 8, names, bytes / 8, true)
    }

    fn with_reserve(limit: usize, names: (&'static str, &'static str), reserve: usize, is_shared: bool) -> Arc<Self> {
        let (used, excess, ages, holdings, priority) = Default::default();
        Arc::new(Self {
            limit,
            names,
            reserve,
            promised: is_shared.then(Arc::default),
            used,
            excess,
            ages,
            holdings,
            priority,
        })
    }

    pub fn share(self: &Arc<Self>) -> Share {
        Share(Arc::new([Usage { budget: self.clone(), own: self.holdings.lock().add(), is_in_transit: false }]))
    }

    /// The share that all promises are charged to.
    pub fn promises(self: &Arc<Self>) -> Share {
        Share(Arc::new([Usage {
            budget: self.clone(),
            own: self.promised.clone().unwrap_or_default(),
            is_in_transit: false,
        }]))
    }

    /// Room that is promised and never used would otherwise refuse appends while the buffers are empty.
    /// `promised` is what the connection that asks has promised already.
    fn may_promise(&self, wanted: usize, promised: usize) -> bool {
        let Some(by_all) = self.promised.as_ref().map(|by_all| by_all.bytes.load(Relaxed)) else { return true };
        // A claim of any size must be able to pass beside a few small ones.
        if by_all < self.limit / 8 {
            return true;
        }
        // No queue joins the connections. So a first claim may go further, and leaves as much again for the next one.
        if promised > 0 { by_all + wanted <= self.limit / 2 } else { by_all + 2 * wanted <= self.limit / 4 * 3 }
    }

    pub fn used_bytes(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn oldest(&self) -> Option<SystemTime> {
        self.ages.lock().iter().filter_map(|since| since.upgrade().map(|since| *since)).min()
    }
}

/// One table's use of one or more budgets. A charge counts against all of them.
#[derive(Clone, Debug)]
pub struct Share(Arc<[Usage]>);

#[derive(Clone, Debug)]
struct Usage {
    budget: Arc<Budget>,
    own: Arc<Holding>,
    is_in_transit: bool,
}

impl Usage {
    fn room(&self) -> usize {
        self.room_without(0)
    }

    fn room_without(&self, freed: usize) -> usize {
        let used = self.budget.used_bytes().saturating_sub(self.budget.excess.load(Relaxed) + freed);
        let free = self.budget.limit.saturating_sub(used);
        if free == self.budget.limit {
            return free;
        }
        // Within the reserve, a table holds at most a third of what stays free.
        free.saturating_sub(self.budget.reserve).max(free.saturating_sub(3 * self.own.bytes.load(Relaxed)) / 4)
    }

    /// The part of its connection's promises that this budget has not been charged for.
    fn uncharged(&self, promised: usize) -> usize {
        if self.budget.promised.is_some() { 0 } else { promised }
    }

    /// A table that holds much must free more than what is wanted, so that its producer wakes to do real work.
    fn needed_for(&self, wanted: usize) -> usize {
        wanted.max(1) + (self.budget.limit / 8).min(self.own.bytes.load(Relaxed) / 4)
    }

    fn has_capacity(&self, wanted: usize, promised: usize) -> bool {
        self.room() >= self.needed_for(wanted) + self.uncharged(promised) && self.budget.may_promise(wanted, promised)
    }

    fn holds_little(&self, wanted: usize) -> bool {
        self.own.bytes.load(Relaxed) <= wanted / 4
    }

    /// What keeps these bytes out, if it would go away while the other tables wait.
    fn passing_obstacle(&self, wanted: usize, now: Instant) -> Option<Obstacle> {
        let fits_without = |freed| self.room_without(freed) >= self.needed_for(wanted);
        if fits_without(self.budget.promised.as_ref().map_or(0, |by_all| by_all.bytes.load(Relaxed))) {
            return Some(Obstacle::Promises);
        }
        // A table that holds much may be stuck itself, and must not gather the room of the others.
        let moving = || self.budget.used_bytes().saturating_sub(self.budget.holdings.lock().stuck_bytes(now));
        (self.holds_little(wanted) && fits_without(moving())).then_some(Obstacle::Rows)
    }

    fn table(&self) -> usize {
        Arc::as_ptr(&self.own) as usize
    }

    fn must_give_way(&self, now: Instant) -> bool {
        self.budget.priority.lock().holds_back(self.table(), now)
    }

    fn renew_priority(&self, obstacle: Obstacle, promised: usize, now: Instant) {
        let used = self.budget.used_bytes() + self.uncharged(promised);
        if !self.budget.priority.lock().renew(self.table(), obstacle, used, now) {
            self.budget.holdings.lock().mark_all_stuck();
        }
    }
}

impl Share {
    pub fn and(&self, other: &Share) -> Share {
        Share(self.0.iter().chain(other.0.iter()).cloned().collect())
    }

    /// For rows whose charge is replaced by another when they arrive, so that its end does not show that any have left.
    pub fn in_transit(&self) -> Share {
        Share(self.0.iter().map(|usage| Usage { is_in_transit: true, ..usage.clone() }).collect())
    }

    /// How many more bytes fit, and the budget that allows the fewest.
    pub fn room(&self) -> (usize, &Budget) {
        let rooms = self.0.iter().map(|usage| (usage.room(), &*usage.budget));
        rooms.min_by_key(|(room, _)| *room).expect("a share has a budget")
    }

    pub fn smallest_budget(&self) -> &Budget {
        self.0.iter().map(|usage| &usage.budget).min_by_key(|budget| budget.limit).expect("a share has a budget")
    }

    /// How many more bytes fit beside those that the connection has promised to others.
    pub fn room_beside(&self, promised: usize) -> usize {
        let rooms = self.0.iter().map(|usage| usage.room().saturating_sub(usage.uncharged(promised)));
        rooms.min().expect("a share has a budget")
    }

    /// Whether a waiter may be promised these bytes. If so, its priority has done its job and ends.
    pub fn grant_claim(&self, wanted: usize, promised: usize, now: Instant) -> bool {
        let is_granted = self.0.iter().all(|usage| usage.has_capacity(wanted, promised) && !usage.must_give_way(now));
        if is_granted {
            self.0.iter().for_each(|usage| usage.budget.priority.lock().note_served(usage.table()));
        }
        is_granted
    }

    /// Makes the other tables wait for this one, if that would free enough room in each budget that is short of it.
    pub fn ask_for_priority(&self, wanted: usize, promised: usize, now: Instant) {
        if self.0.iter().any(|usage| usage.must_give_way(now)) {
            return;
        }
        let mut short: Vec<_> = self.0.iter().filter(|usage| !usage.has_capacity(wanted, promised)).collect();
        if short.is_empty() {
            // What is left is the limit on the connection's own promises.
            short.push(&self.0[0]);
        }
        if short.iter().any(|usage| usage.budget.priority.lock().is_resting(now)) {
            return;
        }
        let obstacles: Option<Vec<_>> = short.iter().map(|usage| usage.passing_obstacle(wanted, now)).collect();
        for (usage, obstacle) in short.iter().zip(obstacles.unwrap_or_default()) {
            usage.renew_priority(obstacle, promised, now);
        }
    }

    /// Whether this table holds little, and the others hold or are promised so much that these bytes do not fit.
    pub fn is_crowded_out(&self, wanted: usize) -> bool {
        let is_taken = |usage: &Usage| usage.room() < wanted || !usage.budget.may_promise(wanted, 0);
        self.0.iter().any(|usage| usage.holds_little(wanted) && is_taken(usage))
    }

    /// It does not check the limit, because the bytes are already held.
    pub fn charge(&self, bytes: usize, since: SystemTime) -> Charge {
        let mut charge = Charge { share: self.clone(), bytes: 0, excess: 0, listener_bytes: 0, since: Arc::new(since) };
        push_weak(&mut self.0[0].budget.ages.lock(), &charge.since);
        charge.resize(bytes);
        charge
    }

    /// For bytes that another process took under its own limit. They never use up what is kept for other tables.
    pub fn inherit(&self, bytes: usize, since: SystemTime) -> Charge {
        let (room, budget) = self.room();
        let excess = if budget.reserve > 0 { bytes.saturating_sub(room) } else { 0 };
        let mut charge = self.charge(bytes, since);
        charge.excess = excess;
        self.0.iter().for_each(|usage| _ = usage.budget.excess.fetch_add(excess, Relaxed));
        charge
    }
}

/// Dead entries are dropped when the list is full, which takes constant time on average.
fn push_weak<T>(list: &mut Vec<Weak<T>>, entry: &Arc<T>) {
    if list.len() == list.capacity() {
        list.retain(|entry| entry.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(Arc::downgrade(entry));
}

/// It travels with the rows that it pays for and is refunded when they are dropped, so no path can leak budget.
#[derive(Debug)]
pub struct Charge {
    share: Share,
    bytes: usize,
    excess: usize,
    /// The part that pays for promises and tokens, which stay in memory when their rows go to disk.
    pub listener_bytes: usize,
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
        for usage in self.share.0.iter() {
            usage.budget.used.fetch_add(change, Relaxed);
            usage.own.bytes.fetch_add(change, Relaxed);
        }
    }

    /// Unlike the return of an allowance, this shows that the table is not stuck.
    pub fn resize_on_delivery(&mut self, bytes: usize) {
        let freed = self.bytes.saturating_sub(bytes);
        self.share.0.iter().filter(|usage| !usage.is_in_transit).for_each(|usage| usage.own.note_freed(freed));
        self.resize(bytes);
    }

    pub fn grow(&mut self, bytes: usize) {
        self.resize(self.bytes + bytes);
    }

    /// `newer` must be from the same share.
    pub fn absorb(&mut self, mut newer: Charge) {
        self.bytes += std::mem::take(&mut newer.bytes);
        self.listener_bytes += newer.listener_bytes;
    }

    pub fn split_off(&mut self, bytes: usize, listener_bytes: usize) -> Charge {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.listener_bytes -= listener_bytes;
        Charge { share: self.share.clone(), bytes, excess: 0, listener_bytes, since: self.since.clone() }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.resize_on_delivery(0);
        self.share.0.iter().for_each(|usage| _ = usage.budget.excess.fetch_sub(self.excess, Relaxed));
    }
}
