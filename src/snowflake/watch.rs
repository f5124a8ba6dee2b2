//! Reads a pipe's statuses in the background while it has traffic, so that rejected rows are noticed.
//!
//! Nothing waits for these requests. They have sockets of their own, and their failures never reach the breaker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::pipe::Pipe;
use super::status::ELASTIC;
use crate::core::fault::{AttemptId, Fault};
use crate::core::tasks::Tasks;

const FIRST_WAIT: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(5);
/// The interval grows with each failure in a row, up to this.
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
const FAILURES_BEFORE_WARNING: u32 = 3;

/// What a connection's watches share.
pub struct WatchPool {
    sockets: Semaphore,
    /// When one of them last asked while the account seemed to be down.
    probed_at: Mutex<Option<Instant>>,
}

impl WatchPool {
    pub fn new(sockets: usize) -> Arc<Self> {
        Arc::new(Self { sockets: Semaphore::new(sockets), probed_at: Mutex::default() })
    }

    fn take_probe(&self) -> bool {
        let mut probed_at = self.probed_at.lock();
        let is_due = probed_at.is_none_or(|at| at.elapsed() >= INTERVAL);
        if is_due {
            *probed_at = Some(Instant::now());
        }
        is_due
    }
}

pub struct Watch {
    pipe: Arc<Pipe>,
    tasks: Tasks,
    pool: Arc<WatchPool>,
    has_started: AtomicBool,
    polling: Mutex<Polling>,
}

#[derive(Default)]
struct Polling {
    is_running: bool,
    last_at: Option<Instant>,
    failures: u32,
    /// Whether a token was renewed in this run of failures.
    has_renewed: bool,
}

impl Watch {
    pub fn new(pipe: Arc<Pipe>, tasks: Tasks, pool: Arc<WatchPool>) -> Arc<Self> {
        Arc::new(Self { pipe, tasks, pool, has_started: AtomicBool::new(false), polling: Mutex::default() })
    }

    /// Asks for the Elastic channel's counts just ahead of its first rows, which tells old errors from new ones.
    /// It waits only for the sign-in, which those rows need too.
    pub async fn start(self: &Arc<Self>, id: AttemptId) -> Result<(), Fault> {
        if self.has_started.load(Relaxed) {
            return Ok(());
        }
        self.pipe.sign_in(id).await?;
        if self.has_started.swap(true, Relaxed) || self.pipe.rejections.lock().knows(ELASTIC) {
            return Ok(());
        }
        let mut first_status = self.clone().read_first_status().boxed();
        // One poll here puts the request on its way before the caller's.
        if (&mut first_status).now_or_never().is_none() {
            self.tasks.spawn(first_status, drop);
        }
        Ok(())
    }

    async fn read_first_status(self: Arc<Self>) {
        let is_absent = |result: Result<usize, Fault>| match result {
            Ok(found) => found == 0,
            // A 404 with no code is a routing blip, and says nothing about the pipe.
            Err(fault) => fault.status == Some(404) && fault.error.server_code.is_some(),
        };
        if self.read(&[ELASTIC.to_owned()], false).await.is_some_and(is_absent) {
            self.pipe.rejections.lock().observe_absence(ELASTIC);
        }
    }

    pub fn note_acknowledged(self: &Arc<Self>, channel: &str, rows: u64) {
        self.pipe.rejections.lock().note_acknowledged(channel, rows, Instant::now());
        if !std::mem::replace(&mut self.polling.lock().is_running, true) {
            self.tasks.spawn(self.clone().poll_until_checked(), drop);
        }
    }

    async fn poll_until_checked(self: Arc<Self>) {
        loop {
            let Polling { last_at, failures, has_renewed, .. } = *self.polling.lock();
            let interval = INTERVAL.saturating_mul(failures.max(1)).min(LONGEST_INTERVAL);
            let rest = last_at.map_or(Duration::ZERO, |last| interval.saturating_sub(last.elapsed()));
            tokio::time::sleep(rest.max(FIRST_WAIT)).await;
            let Some(channels) = self.unchecked_channels_or_stop() else { return };
            let asked_at = Instant::now();
            if let Some(result) = self.read(&channels, !has_renewed).await {
                self.pipe.rejections.lock().give_up_on_old_rows(asked_at, result.is_ok());
                self.note_result(result.err());
            }
        }
    }

    /// It decides under the lock that `note_acknowledged` takes last, so no rows are left without a task.
    fn unchecked_channels_or_stop(&self) -> Option<Vec<String>> {
        let mut polling = self.polling.lock();
        let channels = self.pipe.rejections.lock().unchecked_channels();
        polling.is_running = !channels.is_empty();
        polling.is_running.then_some(channels)
    }

    /// Gives how many of the channels exist. While the account seems to be down, the watches take turns to ask.
    async fn read(&self, channels: &[String], may_renew: bool) -> Option<Result<usize, Fault>> {
        let _socket = self.pool.sockets.acquire().await;
        if self.pipe.gate.suspects_outage() && !self.pool.take_probe() {
            return None;
        }
        Some(self.pipe.background_statuses(channels, may_renew).await.map(|found| found.len()))
    }

    fn note_result(&self, fault: Option<Fault>) {
        let polling = &mut *self.polling.lock();
        polling.last_at = Some(Instant::now());
        polling.has_renewed = fault.as_ref().is_some_and(|fault| polling.has_renewed || fault.status == Some(401));
        polling.failures = if fault.is_some() { polling.failures.saturating_add(1) } else { 0 };
        if let Some(Fault { error, .. }) = fault.filter(|_| polling.failures == FAILURES_BEFORE_WARNING) {
            let message = format!("A status cannot be read, so rejected rows may go unnoticed. {error}");
            if self.pipe.gate.telemetry().should_log(message.clone()) {
                tracing::warn!(table = &*self.pipe.gate.table, "{message}");
            }
        }
    }
}
