//! Runs a store on the disk threads, one call at a time, for all of a connection's tables.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::store::{Record, Store, Written};
use crate::core::error::Error;
use crate::core::fault::Fault;
use crate::core::runtime;

/// A larger commit would make its segment, which is read whole, much longer than the others.
const MAX_COMMIT_BYTES: usize = 4 << 20;

type Waiting = VecDeque<(Vec<Record>, oneshot::Sender<Result<Vec<Written>, Fault>>)>;

pub struct Queue<S: ?Sized = dyn Store> {
    store: Arc<tokio::sync::Mutex<S>>,
    waiting: Arc<Mutex<Waiting>>,
}

impl<S: ?Sized> Clone for Queue<S> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), waiting: self.waiting.clone() }
    }
}

impl<S: Store> Queue<S> {
    pub fn new(store: S) -> Self {
        Self { store: Arc::new(store.into()), waiting: Arc::default() }
    }

    pub fn of_any_store(&self) -> Queue {
        Queue { store: self.store.clone(), waiting: self.waiting.clone() }
    }
}

impl<S: Store + ?Sized> Queue<S> {
    /// The work keeps its turn even if its caller is dropped, so `close` always comes after it.
    pub async fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut S) -> T + Send + 'static) -> T {
        let mut store = self.store.clone().lock_owned().await;
        runtime::on_disk_thread(move || work(&mut store)).await
    }

    /// Whichever table gets the next turn writes the records of all that wait, so that they share one sync.
    pub async fn write(&self, records: Vec<Record>) -> Result<Vec<Written>, Fault> {
        let (sender, mut written) = oneshot::channel();
        self.waiting.lock().push_back((records, sender));
        loop {
            let waiting = self.waiting.clone();
            tokio::select! {
                biased;
                result = &mut written => return result.unwrap_or_else(|_| Err(Fault::disk(Error::bug("a write was dropped")))),
                () = self.with(move |store| commit(store, &waiting)) => {}
            }
        }
    }
}

fn commit(store: &mut (impl Store + ?Sized), waiting: &Mutex<Waiting>) {
    let (mut records, mut senders, mut bytes) = (Vec::new(), Vec::new(), 0);
    while bytes < MAX_COMMIT_BYTES
        && let Some((more, sender)) = waiting.lock().pop_front()
    {
        bytes += more.iter().map(|record| record.body.bytes.len()).sum::<usize>();
        senders.push((sender, more.len()));
        records.extend(more);
    }
    if !records.is_empty() {
        let mut written = store.write(&records).map(Vec::into_iter);
        for (sender, count) in senders {
            let _ = sender.send(written.as_mut().map(|all| all.take(count).collect()).map_err(|fault| fault.clone()));
        }
    }
}
