//! One HTTP exchange. Any status is an `Answer`; only the absence of one is a `Fault`.

use std::error::Error as StdError;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use http::Extensions;
use http::header::{HeaderMap, RETRY_AFTER};
use http_body_util::BodyExt;
use hyper_util::client::legacy::ResponseFuture;
use hyper_util::client::legacy::connect::{CaptureConnection, capture_connection};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Notify;
use url::{Host, Url};

use super::clients::{Clients, Connectors, MAX_IDLE};
use super::meter::Meter;
use super::request::Request;
use super::uplink::{Ending, LARGE_BYTES, QueueId, Uplink, UploadId};
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{Fault, Reaction};

const HEARTBEAT: Duration = Duration::from_secs(1);
const SHORTEST_FREEZE: Duration = Duration::from_secs(5);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

type Cause = Box<dyn StdError + Send + Sync>;

/// Read from `process.env` by the facade, because a Worker's variables are not the process's.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct NetworkEnvironment {
    pub user_agent: String,
    pub ca_files: Vec<String>,
    pub https_proxy: Option<String>,
    pub no_proxy: Option<String>,
}

pub struct Http {
    connectors: Connectors,
    user_agent: String,
    timeout: Duration,
    /// With the time of their last use.
    clients: Mutex<Option<(Arc<Clients>, SystemTime)>>,
    uplink: Mutex<Uplink>,
    uplink_changed: Notify,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let pause = match value.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
            Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok()?,
        };
        Some(pause.min(MAX_RETRY_AFTER))
    }
}

/// Why an exchange ended without an answer.
enum NoAnswer {
    Broken(Cause),
    TimedOut(Duration),
    Frozen,
}

/// One table's large requests, which wait for room on the uplink in the order in which they came.
pub struct UploadQueue(tokio::sync::Mutex<QueueId>);

impl Default for UploadQueue {
    fn default() -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        Self(LAST_ID.fetch_add(1, Relaxed).into())
    }
}

/// The front of a queue. A request that has not had to wait has the default.
#[derive(Default)]
pub struct QueueFront<'a>(Option<(&'a Http, tokio::sync::MutexGuard<'a, QueueId>)>);

impl QueueFront<'_> {
    fn queue(&self) -> Option<QueueId> {
        self.0.as_ref().map(|(_, queue)| **queue)
    }
}

impl Drop for QueueFront<'_> {
    fn drop(&mut self) {
        if let Some((http, queue)) = &self.0 {
            http.uplink.lock().leave(**queue);
            http.uplink_changed.notify_waiters();
        }
    }
}

/// A request's time on the uplink, which it gives up however it ends.
struct ActiveUpload<'a> {
    http: &'a Http,
    id: UploadId,
    ending: Ending,
}

impl Drop for ActiveUpload<'_> {
    fn drop(&mut self) {
        self.http.uplink.lock().end(Instant::now(), self.id, self.ending);
        self.http.uplink_changed.notify_waiters();
    }
}

impl Http {
    pub fn new(environment: &NetworkEnvironment, timeout: Duration) -> Result<Self, Error> {
        let (connectors, user_agent) = (Connectors::new(environment, timeout)?, environment.user_agent.clone());
        let (uplink, (clients, uplink_changed)) = (Mutex::new(Uplink::new(timeout)), Default::default());
        Ok(Self { connectors, user_agent, timeout, clients, uplink, uplink_changed })
    }

    /// `dns_hint` says what to check if the host has no address.
    pub async fn exchange(&self, request: Request, dns_hint: &str) -> Result<Answer, Fault> {
        self.exchange_from(QueueFront::default(), request, dns_hint).await
    }

    /// Ends once the uplink has room for a body of this size. On a slow link that can take longer than a token lasts.
    pub async fn wait_for_uplink<'a>(&'a self, queue: &'a UploadQueue, body_bytes: usize) -> QueueFront<'a> {
        if body_bytes < LARGE_BYTES {
            return QueueFront::default();
        }
        let guard = queue.0.lock().await;
        let (queue, front) = (*guard, QueueFront(Some((self, guard))));
        self.uplink.lock().join(queue, body_bytes);
        loop {
            let changed = self.uplink_changed.notified();
            if self.uplink.lock().is_next(Instant::now(), queue) {
                return front;
            }
            changed.await;
        }
    }

    pub async fn exchange_from(
        &self,
        front: QueueFront<'_>,
        request: Request,
        dns_hint: &str,
    ) -> Result<Answer, Fault> {
        let (body_bytes, answer_limit) = (request.body_bytes(), request.answer_limit());
        let mut request = request.build(&self.user_agent).map_err(|_| {
            Fault::blocked(Error::config("A credential holds a character that HTTP headers cannot carry."))
        })?;
        let (uri, socket) = (request.uri().clone(), capture_connection(&mut request));
        let id = self.uplink.lock().start(Instant::now(), body_bytes, front.queue());
        let mut upload = ActiveUpload { http: self, id, ending: Ending::Broken };
        drop(front);
        let clients = self.clients();
        let failure = tokio::select! {
            biased;
            result = read_answer(clients.send(request), answer_limit) => match result {
                Ok(answer) => {
                    upload.ending = Ending::Answered;
                    return Ok(answer);
                }
                Err(cause) => NoAnswer::Broken(cause),
            },
            failure = self.watch(upload.id, &socket) => failure,
        };
        if let NoAnswer::TimedOut(_) = failure {
            upload.ending = Ending::TimedOut;
        }
        let was_connected = socket.connection_metadata().is_some();
        // Whatever killed this socket may have killed the idle ones too, and each would take an attempt to find out.
        if was_connected {
            self.clients.lock().take_if(|(current, _)| Arc::ptr_eq(current, &clients));
        }
        Err(self.explain(failure, uri.host().unwrap_or_default(), dns_hint, was_connected))
    }

    fn clients(&self) -> Arc<Clients> {
        // By the wall clock: in a frozen process the pool's own idle timer may have stood still.
        let now = SystemTime::now();
        let mut current = self.clients.lock();
        let fresh = current.take().filter(|(_, used)| now.duration_since(*used).is_ok_and(|idle| idle < MAX_IDLE));
        let clients = fresh.map_or_else(|| Arc::new(self.connectors.new_clients()), |(clients, _)| clients);
        current.insert((clients, now)).0.clone()
    }

    /// Follows the upload until the request has timed out, or until a moment after the process wakes from a freeze.
    /// An answer that has not come by then is on a dead socket.
    async fn watch(&self, id: UploadId, socket: &CaptureConnection) -> NoAnswer {
        let started_at = Instant::now();
        loop {
            let (before, now) = (SystemTime::now(), Instant::now());
            let wake_at = self.uplink.lock().next_reading(now, id).min(now + HEARTBEAT);
            tokio::time::sleep_until(wake_at.into()).await;
            if before.elapsed().is_ok_and(|gap| gap > SHORTEST_FREEZE) {
                tokio::time::sleep(HEARTBEAT).await;
                return NoAnswer::Frozen;
            }
            let (now, mut uplink) = (Instant::now(), self.uplink.lock());
            if let Some(meter) = meter_of(socket) {
                uplink.observe(now, id, meter.read());
            }
            self.uplink_changed.notify_waiters();
            if uplink.deadline(id) <= now {
                return NoAnswer::TimedOut(uplink.deadline(id) - started_at);
            }
        }
    }

    fn explain(&self, failure: NoAnswer, host: &str, dns_hint: &str, was_connected: bool) -> Fault {
        let no_answer = |message: String, waited| {
            let fault = Fault::new(Reaction::Retry, Error::new(ErrorCode::HttpRetriesExhaustedError, message));
            Fault { maybe_stored: was_connected, cause: "network", waited, ..fault }
        };
        let timed_out = |waited| {
            let message = format!("{host} did not answer within requestTimeoutMs ({} ms).", self.timeout.as_millis());
            no_answer(message, waited)
        };
        let error = match failure {
            NoAnswer::Broken(error) => error,
            NoAnswer::TimedOut(waited) => return timed_out(Some(waited)),
            NoAnswer::Frozen => return no_answer(format!("The process was frozen during a request to {host}."), None),
        };
        let causes: Vec<_> = std::iter::successors(Some(&*error as _), |cause| inner_cause(*cause)).collect();
        let root = causes.last().map_or_else(|| "no detail".into(), ToString::to_string);
        if causes.iter().any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))) {
            return Fault::blocked(Error::config(format!(
                "The TLS certificate of {host} is not trusted ({root}). If a proxy or a private CA signs it, name \
                 that CA's PEM file in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."
            )));
        }
        let has_proxy = self.connectors.has_proxy();
        if causes.iter().any(|cause| cause.is::<tokio::time::error::Elapsed>()) {
            timed_out(None)
        } else if causes.iter().any(|cause| cause.to_string().starts_with("dns error")) {
            let hint = if has_proxy { " Check the host in HTTPS_PROXY too." } else { "" };
            no_answer(format!("The name {host} does not resolve. {dns_hint}{hint}"), None)
        } else {
            let path = if has_proxy { "the network and HTTPS_PROXY" } else { "the URL and the network" };
            no_answer(format!("The connection to {host} failed ({root}). Check {path}."), None)
        }
    }
}

/// It leaves unread what passes the limit, which closes the socket.
async fn read_answer(response: ResponseFuture, limit: impl Fn(bool) -> usize) -> Result<Answer, Cause> {
    let (head, mut incoming) = response.await?.into_parts();
    let (most, mut body) = (limit(head.status.is_success()), Vec::new());
    while body.len() < most
        && let Some(frame) = incoming.frame().await
    {
        let bytes = frame?.into_data().unwrap_or_default();
        body.extend_from_slice(&bytes[..bytes.len().min(most - body.len())]);
    }
    Ok(Answer { status: head.status.as_u16(), headers: head.headers, body })
}

fn meter_of(socket: &CaptureConnection) -> Option<Meter> {
    let mut extras = Extensions::new();
    socket.connection_metadata().as_ref()?.get_extras(&mut extras);
    extras.remove()
}

/// `io::Error::source` skips the error that it wraps.
fn inner_cause<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
