//! The budgets that connections share when they leave `maxBufferedBytes` to us. Each one's default fits the heap and the
//! container, and several full ones would not.

use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use serde::Deserialize;

use super::Connection;
use crate::core::budget::Budget;

const NAMES: (&str, &str) = ("memory that connections share", "the limit for all that set no maxBufferedBytes");

/// The most that one connection may hold, by what has to hold it.
#[derive(Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct MemoryLimits {
    heap_bytes: usize,
    container_bytes: usize,
}

impl MemoryLimits {
    /// It must be called on the JavaScript thread, because each worker has a heap of its own.
    pub fn budgets(self) -> [Arc<Budget>; 2] {
        thread_local!(static HEAP: OnceCell<Arc<Budget>> = const { OnceCell::new() });
        static CONTAINER: OnceLock<Arc<Budget>> = OnceLock::new();
        let heap = HEAP.with(|heap| heap.get_or_init(|| Budget::shared(self.heap_bytes, NAMES)).clone());
        [heap, CONTAINER.get_or_init(|| Budget::shared(self.container_bytes, NAMES)).clone()]
    }
}

impl Connection {
    /// Says how much room the connection's waits for capacity have been promised, so that no other connection takes it.
    pub fn promise(&self, bytes: usize) {
        let charges = &mut self.resources.lock().promised;
        if charges.is_empty() {
            charges.extend(self.shared_memory.iter().map(|budget| budget.promises().charge(0, SystemTime::now())));
        }
        charges.iter_mut().for_each(|charge| charge.resize(bytes));
    }
}
