//! One HTTP exchange. Any status is an `Answer`; only the absence of one is a `Fault`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use http::Extensions;
use http::header::{HeaderMap, RETRY_AFTER};
use http_body_util::BodyExt;
use hyper_util::client::legacy::ResponseFuture;
use hyper_util::client::legacy::connect::{CaptureConnection, capture_connection};
use parking_lot::Mutex;
use tokio::sync::Notify;
use url::{Host, Url};

use super::clients::{Clients, Connectors, MAX_IDLE};
pub use super::environment::NetworkEnvironment;
use super::meter::Meter;
use super::no_answer::{Cause, Circumstances, NoAnswer};
use super::request::Request;
use super::uplink::{Ending, LARGE_BYTES, QueueId, Uplink, UploadId};
use crate::core::error::Error;
use crate::core::fault::Fault;

const HEARTBEAT: Duration = Duration::from_secs(1);
const SHORTEST_FREEZE: Duration = Duration::from_secs(5);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub struct Http {
    connectors: Connectors,
    user_agent: String,
    pub timeout: Duration,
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
        let (clients, proxy) = (self.clients(), self.connectors.proxy_for(&uri));
        let response = clients.send(request, proxy).map_err(Fault::blocked)?;
        let id = self.uplink.lock().start(Instant::now(), body_bytes, front.queue());
        let mut upload = ActiveUpload { http: self, id, ending: Ending::Broken };
        drop(front);
        let failure = tokio::select! {
            biased;
            result = read_answer(response, answer_limit) => match result {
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
        let (host, proxy) = (uri.host().unwrap_or_default(), proxy.map(|proxy| proxy.variable));
        Err(failure.explain(&Circumstances { host, proxy, dns_hint, timeout: self.timeout, was_connected }))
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

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
