//! The calls on the ingest host. Each is one attempt, and its caller decides about the next.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::address::Target;
use super::errors::{Call, Endpoint, classify};
use super::rejections::RejectionWatch;
use super::session::Session;
use super::status::{ChannelStatus, ELASTIC};
use crate::error::{Error, ErrorCode};
use crate::pipeline::batch::AttemptId;
use crate::pipeline::compress::Body;
use crate::pipeline::retry::Fault;

/// The service's limit is 4,194,304.
pub const MAX_BODY_BYTES: usize = 4_000_000;
const ROUTE_HEADER: &str = "x-snowflake-session";
const TOO_MANY_NAMES: &str = "ERR_GET_CHANNEL_STATUS_BATCH_TOO_MANY_CHANNELS";
const DNS_HINT: &str = "On a private network, the ingest host needs a DNS record of its own.";

pub struct Api {
    pub session: Session,
    pub target: Target,
    pub(super) rejections: Mutex<RejectionWatch>,
    /// The service's cap on a status call is unpublished, so it is learnt from refusals.
    max_status_names: AtomicUsize,
}

/// The routing hint from a channel's last append, echoed on its next.
#[derive(Default)]
pub struct Route(Mutex<Option<HeaderValue>>);

struct Success {
    json: Value,
    route: Option<HeaderValue>,
}

impl Api {
    pub fn new(session: Session, target: Target) -> Self {
        Self { session, target, rejections: Mutex::default(), max_status_names: AtomicUsize::new(usize::MAX) }
    }

    pub async fn append(
        &self,
        endpoint: Endpoint,
        path: &str,
        id: AttemptId,
        body: Body,
        route: &Route,
    ) -> Result<Value, Fault> {
        let hint = route.0.lock().clone();
        let with_rows = |mut request: RequestBuilder| {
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
        let success = self.call(endpoint, Method::POST, path, id, with_rows).await?;
        if success.route.is_some() {
            *route.0.lock() = success.route;
        }
        Ok(success.json)
    }

    /// By the names given. An unknown channel is absent.
    pub async fn statuses(&self, mut names: &[String], id: AttemptId) -> Result<HashMap<String, ChannelStatus>, Fault> {
        let path = self.target.pipe_path(":bulk-channel-status");
        let (mut found, mut id) = (HashMap::new(), id);
        while !names.is_empty() {
            let (some, rest) = names.split_at(names.len().min(self.max_status_names.load(Ordering::Relaxed)));
            match self.call_json(Endpoint::Pipe, Method::POST, &path, id, json!({ "channel_names": some })).await {
                Ok(reply) => {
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
        found.iter().for_each(|(name, status)| rejections.observe(name, status));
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

    /// The reply holds storage credentials, so it is dropped unread.
    async fn create_default_pipe(&self) -> Result<(), Fault> {
        let path = self.target.pipe_path(":pipe-info");
        self.call_json(Endpoint::Pipe, Method::POST, &path, AttemptId::first(), json!({})).await.map(drop)
    }

    pub(super) async fn call_json(
        &self,
        endpoint: Endpoint,
        method: Method,
        path: &str,
        id: AttemptId,
        body: Value,
    ) -> Result<Value, Fault> {
        let with_json =
            |request: RequestBuilder| request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        Ok(self.call(endpoint, method, path, id, with_json).await?.json)
    }

    async fn call(
        &self,
        endpoint: Endpoint,
        method: Method,
        path: &str,
        id: AttemptId,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Success, Fault> {
        let attempt = async {
            let grant = self.session.grant(id).await?;
            let request = complete(self.session.account.request(method, &grant.host.url, path, &grant.bearer, id));
            let mut answer = self.session.account.http.exchange(request, DNS_HINT).await?;
            if endpoint == Endpoint::Drop && matches!(answer.status, 200 | 204) && answer.body.is_empty() {
                return Ok(Success { json: Value::Null, route: None });
            }
            // A proxy's page can be a 200 too.
            if answer.status == 200
                && let Ok(json @ Value::Object(_)) = serde_json::from_slice(&answer.body)
                && is_confirmation(&json)
            {
                return Ok(Success { json, route: answer.headers.remove(ROUTE_HEADER) });
            }
            let fault = classify(&answer, Call::Ingest(endpoint, &self.target), &grant.sign_in_advice);
            self.session.learn(&grant, fault.reaction);
            Err(fault)
        };
        attempt.await.map_err(|fault: Fault| fault.of_request(id))
    }
}

fn is_confirmation(reply: &Value) -> bool {
    let status_code = &reply["status_code"];
    (status_code.is_null() || status_code == 0 || status_code == "0") && reply["success"] != false
}

fn is_not_found(fault: &Fault) -> bool {
    fault.status == Some(404)
}
