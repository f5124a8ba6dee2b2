//! What a request passes on its way out: a connection's pool of sockets, its breaker, and its telemetry.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::breaker::Breaker;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{AttemptId, Fault, Origin, Reaction};
use crate::telemetry::health::{LONG_OUTAGE, Topic};
use crate::telemetry::{FinishedRequest, Telemetry};

pub struct Pool {
    sockets: Arc<Semaphore>,
    /// A table needs one of these for each socket beyond its first, so a stuck table cannot take them all.
    further_sockets: Arc<Semaphore>,
    breaker: Mutex<Breaker>,
    /// Set while the last attempt ended in a refused sign-in.
    refusal: Mutex<Option<(Instant, Fault)>>,
    tables: AtomicU32,
    telemetry: Arc<Telemetry>,
}

/// The right to have one request in flight.
pub struct Socket {
    pub asked_at: Instant,
    _permits: [OwnedSemaphorePermit; 2],
}

impl Pool {
    pub fn new(sockets: usize, has_many_tables: bool, telemetry: Arc<Telemetry>) -> Arc<Self> {
        let sockets = sockets.min(Semaphore::MAX_PERMITS);
        let reserve = if has_many_tables { sockets.div_ceil(4) } else { 0 };
        let further_sockets = Arc::new(Semaphore::new((sockets - reserve).saturating_sub(1)));
        let (breaker, refusal, tables) = Default::default();
        Arc::new(Self {
            sockets: Arc::new(Semaphore::new(sockets)),
            further_sockets,
            breaker,
            refusal,
            tables,
            telemetry,
        })
    }

    pub fn gate(self: &Arc<Self>, destination: &'static str, table: &str) -> Gate {
        let (id, first_socket) = (self.tables.fetch_add(1, Relaxed), Arc::new(Semaphore::new(1)));
        Gate { pool: self.clone(), id, first_socket, destination, table: table.into() }
    }
}

/// One table's way into the pool.
#[derive(Clone)]
pub struct Gate {
    pool: Arc<Pool>,
    id: u32,
    first_socket: Arc<Semaphore>,
    destination: &'static str,
    pub table: Arc<str>,
}

impl Gate {
    pub fn telemetry(&self) -> &Arc<Telemetry> {
        &self.pool.telemetry
    }

    pub fn suspects_outage(&self) -> bool {
        self.pool.breaker.lock().suspects_outage()
    }

    /// Tables get sockets in the order in which they asked.
    pub async fn socket(&self) -> Socket {
        let asked_at = Instant::now();
        let turn = tokio::select! {
            biased;
            first = self.first_socket.clone().acquire_owned() => first,
            further = self.pool.further_sockets.clone().acquire_owned() => further,
        };
        let socket = self.pool.sockets.clone().acquire_owned().await;
        Socket { asked_at, _permits: [turn, socket].map(|permit| permit.expect("the pool is never closed")) }
    }

    /// Runs an attempt that holds a socket, unless the breaker is open. An attempt that waited for its socket while a
    /// sign-in was refused shares that refusal, or each wave of waiters would cause a sign-in of its own.
    pub async fn guard<T>(
        &self,
        asked_at: Instant,
        attempt: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        if let Some((_, fault)) = self.pool.refusal.lock().as_ref().filter(|(at, _)| asked_at < *at) {
            return Err(fault.clone());
        }
        self.pool.breaker.lock().admit(Instant::now(), self.id)?;
        let result = attempt.await;
        self.pool.breaker.lock().record(self.id, result.as_ref().err());
        let refusal = result.as_ref().err().filter(|fault| fault.origin == Origin::SignIn && !fault.is_outage());
        *self.pool.refusal.lock() = refusal.map(|fault| (Instant::now(), fault.clone()));
        result
    }

    pub async fn run<T>(&self, attempt: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let socket = self.socket().await;
        self.guard(socket.asked_at, attempt).await
    }

    /// Runs a request that carries rows, and tells the diagnostics channel and `health()` how it went.
    pub async fn observe<T>(
        &self,
        (id, rows, bytes): (AttemptId, u64, usize),
        request: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let (started, since, telemetry) = (Instant::now(), SystemTime::now(), self.telemetry());
        let mut request = std::pin::pin!(request);
        let result = loop {
            match tokio::time::timeout(LONG_OUTAGE, &mut request).await {
                Ok(result) => break result,
                Err(_) => {
                    let error =
                        Error::new(ErrorCode::HttpRetriesExhaustedError, "A request has had no answer for 10 s.");
                    telemetry.health.raise(
                        Topic::Sending,
                        Some(&self.table),
                        &Fault::new(Reaction::Retry, error),
                        since,
                    );
                }
            }
        };
        match &result {
            Err(fault) if fault.origin == Origin::SignIn => return result,
            Err(fault)
                if fault.is_outage() || matches!(fault.reaction, Reaction::Blocked | Reaction::Reauthenticate) =>
            {
                telemetry.health.raise(Topic::Sending, Some(&self.table), fault, since);
            }
            _ => telemetry.health.clear(Topic::Sending, Some(&self.table)),
        }
        telemetry.trace(|| FinishedRequest {
            destination: self.destination,
            table: self.table.to_string(),
            rows,
            bytes,
            status: result.as_ref().map_or_else(|fault| fault.status, |_| Some(200)),
            attempt: id.retry_count + 1,
            duration: started.elapsed().as_secs_f64() * 1000.0,
        });
        result
    }
}
