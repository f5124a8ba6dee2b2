//! The budgets that connections share when they leave `maxBufferedBytes` to us. Each one's default fits the heap and the
//! container, and several full ones would not.

use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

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
        let heap = HEAP.with(|heap| heap.get_or_init(|| budget(self.heap_bytes)).clone());
        [heap, CONTAINER.get_or_init(|| budget(self.container_bytes)).clone()]
    }
}

/// The reserve comes on top, so a connection that is alone loses nothing, and a stuck one stops no other.
fn budget(bytes: usize) -> Arc<Budget> {
    Budget::with_reserve(bytes + bytes / 8, NAMES, bytes / 8)
}
