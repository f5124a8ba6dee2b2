//! The calls about one pipe, on the ingest host. Each is one attempt, and its caller decides about the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use http::Method;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::address::{Target, with_id};
use super::errors::{Call, Endpoint, classify};
use super::rejections::Rejections;
use super::session::{Audience, Session, Token};
use super::status::{ChannelStatus, ELASTIC};
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{AttemptId, Fault, Reaction};
use crate::core::runtime;
use crate::net::gate::Gate;
use crate::net::http::{QueueFront, UploadQueue};
use crate::net::request::Request;
use crate::net::uplink::LARGE_BYTES;
use crate::pipeline::binary::{self, BinaryFormat};
use crate::pipeline::compress::Body;

/// The service's limit is 4,194,304.
pub const MAX_BODY_BYTES: usize = 4_000_000;
/// One channel's status holds two offsets and an error's text.
const STATUS_BYTES: usize = 16 << 10;
const STATUS_PATH: &str = ":bulk-channel-status";
const ROUTE_HEADER: &str = "x-snowflake-session";
const TOO_MANY_NAMES: &str = "ERR_GET_CHANNEL_STATUS_BATCH_TOO_MANY_CHANNELS";
const DNS_HINT: &str = "On a private network, the ingest host needs a DNS record of its own.";

type Statuses = HashMap<String, ChannelStatus>;

pub struct Pipe {
    session: Arc<Session>,
    pub target: Target,
    /// Every call but an append passes this by itself. An append's caller holds the socket.
    pub gate: Gate,
    queue: UploadQueue,
    pub rejections: Mutex<Rejections>,
    /// How a custom pipe reads bytes, once Snowflake has said.
    binary_format: OnceCell<BinaryFormat>,
    /// The service's cap on a status call is unpublished, so it is learnt from refusals.
    max_status_names: AtomicUsize,
    /// Whether a token has been refused here since the last success.
    was_refused: AtomicBool,
}

/// The routing hint from a channel's last append, echoed on its next.
#[derive(Default)]
pub struct Route(Mutex<Option<HeaderValue>>);

struct Success {
    json: Value,
    route: Option<HeaderValue>,
}

impl Pipe {
    pub fn new(session: Arc<Session>, target: Target, gate: Gate) -> Self {
        let (queue, rejections, binary_format, was_refused) = Default::default();
        let max_status_names = AtomicUsize::new(usize::MAX);
        Self { session, target, gate, queue, rejections, binary_format, max_status_names, was_refused }
    }

    pub fn known_binary_format(&self) -> Option<BinaryFormat> {
        if self.target.is_default_pipe() { Some(BinaryFormat::Base64) } else { self.binary_format.get().copied() }
    }

    pub async fn binary_format(&self) -> Result<BinaryFormat, Fault> {
        let ask = || async {
            let info = self.pipe_info().await.map_err(|fault| Fault { maybe_stored: false, ..fault });
            // No answer to this call is about the rows.
            let info =
                info.map_err(
                    |fault| if fault.reaction == Reaction::Refused { Fault::blocked(fault.error) } else { fault },
                )?;
            let name = info["parameter_overrides"]["binary_input_format"].as_str();
            Ok(name.and_then(BinaryFormat::from_name).unwrap_or(BinaryFormat::Base64))
        };
        self.binary_format.get_or_try_init(ask).await.copied()
    }

    /// The same batch always gives the same bytes, as a Named channel's retry needs.
    async fn with_binary_resolved(&self, body: Body) -> Result<Body, Fault> {
        if !body.has_binary_marks {
            return Ok(body);
        }
        let format = self.binary_format().await?;
        let resolve = move || Ok(Body::compress(&binary::resolve(&body.text(), format)?, body.compression));
        runtime::compute(resolve).await.map_err(|error| Fault::new(Reaction::Split, error))
    }

    pub async fn sign_in(&self, id: AttemptId) -> Result<(), Fault> {
        self.session.token(Audience::Ingest, id).await.map(drop).map_err(|fault| fault.of_request(id))
    }

    pub async fn append(
        &self,
        endpoint: Endpoint,
        path: &str,
        id: AttemptId,
        body: Body,
        route: &Route,
    ) -> Result<Value, Fault> {
        let body = self.with_binary_resolved(body).await?;
        // Batches that wait in the queue share one sign-in, and its failure. Each gets its token again after the wait.
        if body.bytes.len() >= LARGE_BYTES {
            self.sign_in(id).await?;
        }
        let front = self.session.http.wait_for_uplink(&self.queue, body.bytes.len()).await;
        let hint = route.0.lock().clone();
        let with_rows = |mut request: Request| {
            if let Some(encoding) = body.compression.content_encoding() {
                request = request
                    .header(CONTENT_ENCODING, encoding)
                    .header("x-snowflake-uncompressed-content-length", body.text_len);
            }
            if let Some(hint) = hint {
                request = request.header(ROUTE_HEADER, hint);
            }
            request.header(CONTENT_TYPE, "application/x-ndjson").body(body.bytes)
        };
        let success = self.call(endpoint, Method::POST, path, id, front, with_rows).await?;
        if success.route.is_some() {
            *route.0.lock() = success.route;
        }
        Ok(success.json)
    }

    /// By the names given. An unknown channel is absent.
    pub async fn statuses(&self, names: &[String], id: AttemptId) -> Result<Statuses, Fault> {
        let path = &self.target.pipe_path(STATUS_PATH);
        let ask = |some, id| {
            self.gate.run(self.call(Endpoint::Pipe, Method::POST, path, id, QueueFront::default(), asking_for(some)))
        };
        self.gather_statuses(names, id, ask).await
    }

    /// Like `statuses`, but it passes no gate. The session hears only of a failover, and with `may_renew` of a token
    /// that has expired, because a status that is always refused must not keep costing the appends their token.
    pub async fn background_statuses(&self, names: &[String], may_renew: bool) -> Result<Statuses, Fault> {
        let path = &self.target.pipe_path(STATUS_PATH);
        let ask = |some, id| async move {
            match self.exchange(Endpoint::Pipe, Method::POST, path, id, QueueFront::default(), asking_for(some)).await?
            {
                (token, Err(fault))
                    if fault.reaction == Reaction::Failover || (may_renew && fault.status == Some(401)) =>
                {
                    Err(self.session.refused(&token, fault, false).await)
                }
                (token, result) => result.inspect(|_| self.session.accepted(&token)),
            }
        };
        self.gather_statuses(names, AttemptId::first(), ask).await
    }

    async fn gather_statuses<'a, F: Future<Output = Result<Success, Fault>>>(
        &self,
        mut names: &'a [String],
        mut id: AttemptId,
        ask: impl Fn(&'a [String], AttemptId) -> F,
    ) -> Result<Statuses, Fault> {
        let (mut found, asked_at) = (HashMap::new(), Instant::now());
        while !names.is_empty() {
            let (some, rest) = names.split_at(names.len().min(self.max_status_names.load(Ordering::Relaxed)));
            match ask(some, id).await {
                Ok(Success { json: reply, .. }) => {
                    found.extend(
                        some.iter().filter_map(|name| Some((name.clone(), ChannelStatus::find(&reply, name)?))),
                    );
                    names = rest;
                }
                Err(fault) if some.len() > 1 && fault.error.server_code.as_deref() == Some(TOO_MANY_NAMES) => {
                    self.max_status_names.store(some.len().div_ceil(2), Ordering::Relaxed);
                }
                Err(fault) => return Err(fault),
            }
            id = AttemptId::first();
        }
        let mut rejections = self.rejections.lock();
        found.iter().for_each(|(name, status)| rejections.observe(name, status, asked_at, &self.gate));
        Ok(found)
    }

    pub async fn elastic_status(&self, id: AttemptId) -> Result<ChannelStatus, Fault> {
        let names = [ELASTIC.to_owned()];
        match self.statuses(&names, id).await.map(|mut found| found.remove(ELASTIC)) {
            Ok(Some(status)) => return Ok(status),
            Err(fault) if !is_not_found(&fault) => return Err(fault),
            _ => self.create_default_pipe().await?,
        }
        self.statuses(&names, AttemptId::first()).await?.remove(ELASTIC).ok_or_else(|| {
            let message = "Snowflake has no status for the Elastic channel yet. Append a row and ask again.";
            Fault::blocked(Error::new(ErrorCode::ChannelNotFound, message))
        })
    }

    /// Until the default pipe exists, calls on it get 404. This creates it and tries once more.
    pub async fn creating_pipe<T, F>(&self, call: impl Fn() -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        match call().await {
            Err(fault) if is_not_found(&fault) => self.create_default_pipe().await?,
            result => return result,
        }
        call().await
    }

    async fn create_default_pipe(&self) -> Result<(), Fault> {
        self.gate.run(self.pipe_info()).await.map(drop)
    }

    /// The reply holds storage credentials, so it must not be kept.
    async fn pipe_info(&self) -> Result<Value, Fault> {
        let path = self.target.pipe_path(":pipe-info");
        Ok(self
            .call(Endpoint::Pipe, Method::POST, &path, AttemptId::first(), QueueFront::default(), with_json(json!({})))
            .await?
            .json)
    }

    pub async fn call_json(
        &self,
        endpoint: Endpoint,
        method: Method,
        path: &str,
        id: AttemptId,
        body: Value,
    ) -> Result<Value, Fault> {
        Ok(self.gate.run(self.call(endpoint, method, path, id, QueueFront::default(), with_json(body))).await?.json)
    }

    async fn call(
        &self,
        endpoint: Endpoint,
        method: Method,
        path: &str,
        id: AttemptId,
        front: QueueFront<'_>,
        complete: impl FnOnce(Request) -> Request,
    ) -> Result<Success, Fault> {
        let attempt = async {
            match self.exchange(endpoint, method, path, id, front, complete).await? {
                (token, Ok(success)) => {
                    self.session.accepted(&token);
                    self.was_refused.store(false, Ordering::Relaxed);
                    Ok(success)
                }
                (token, Err(fault)) => {
                    let is_refusal = fault.reaction == Reaction::Reauthenticate;
                    let is_repeat = self.was_refused.fetch_or(is_refusal, Ordering::Relaxed);
                    Err(self.session.refused(&token, fault, is_repeat).await)
                }
            }
        };
        attempt.await.map_err(|fault: Fault| fault.of_request(id))
    }

    /// Once the service has answered, it gives the token that was used and what the answer means.
    async fn exchange(
        &self,
        endpoint: Endpoint,
        method: Method,
        path: &str,
        id: AttemptId,
        front: QueueFront<'_>,
        complete: impl FnOnce(Request) -> Request,
    ) -> Result<(Arc<Token>, Result<Success, Fault>), Fault> {
        let token = self.session.token(Audience::Ingest, id).await?;
        let request = complete(token.bearer.request(method, &token.host, &with_id(path, id)));
        let began = Instant::now();
        let result = self.session.http.exchange_from(front, request, DNS_HINT).await;
        if result.is_err() {
            self.session.ingest_host_failed(began).await;
        }
        let mut answer = result?;
        self.session.ingest_host_answered();
        if endpoint == Endpoint::Drop && matches!(answer.status, 200 | 204) && answer.body.is_empty() {
            return Ok((token, Ok(Success { json: Value::Null, route: None })));
        }
        // A proxy's page can be a 200 too.
        if answer.status == 200
            && let Ok(json @ Value::Object(_)) = serde_json::from_slice(&answer.body)
            && is_confirmation(&json)
        {
            return Ok((token, Ok(Success { json, route: answer.headers.remove(ROUTE_HEADER) })));
        }
        let fault = classify(&answer, Call::Ingest(endpoint, &self.target), &token.advice);
        Ok((token, Err(fault)))
    }
}

fn asking_for(names: &[String]) -> impl FnOnce(Request) -> Request {
    move |request| with_json(json!({ "channel_names": names }))(request.expecting(names.len() * STATUS_BYTES))
}

fn with_json(body: Value) -> impl FnOnce(Request) -> Request {
    move |request| request.header(CONTENT_TYPE, "application/json").body(body.to_string())
}

fn is_confirmation(reply: &Value) -> bool {
    let status_code = &reply["status_code"];
    (status_code.is_null() || status_code == 0 || status_code == "0") && reply["success"] != false
}

fn is_not_found(fault: &Fault) -> bool {
    fault.status == Some(404)
}
