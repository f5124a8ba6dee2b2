//! The calls on the ingest host. Each is one attempt, and its caller decides about the next.

use parking_lot::Mutex;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::address::Target;
use super::errors::{Call, classify};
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
const DNS_HINT: &str = "On a private network, the ingest host needs a DNS record of its own.";

pub struct Api {
    pub session: Session,
    pub target: Target,
    rejections: Mutex<RejectionWatch>,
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
        Self { session, target, rejections: Mutex::default() }
    }

    pub async fn append(&self, path: &str, id: AttemptId, body: Body, route: &Route) -> Result<Value, Fault> {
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
        let success = self.call(Method::POST, path, id, with_rows).await?;
        if success.route.is_some() {
            *route.0.lock() = success.route;
        }
        Ok(success.json)
    }

    /// In the order of `names`. An unknown channel is `None`.
    pub async fn statuses(&self, names: &[String], id: AttemptId) -> Result<Vec<Option<ChannelStatus>>, Fault> {
        let path = self.target.pipe_path(":bulk-channel-status");
        let reply = self.call_json(Method::POST, &path, id, json!({ "channel_names": names })).await?;
        let mut rejections = self.rejections.lock();
        let find = |name: &String| ChannelStatus::find(&reply, name).inspect(|status| rejections.observe(name, status));
        Ok(names.iter().map(find).collect())
    }

    pub async fn elastic_status(&self, id: AttemptId) -> Result<ChannelStatus, Fault> {
        let names = [ELASTIC.to_owned()];
        match self.statuses(&names, id).await.map(|mut found| found.pop().flatten()) {
            Ok(Some(status)) => return Ok(status),
            Err(fault) if fault.error.code != ErrorCode::SfApiNotFoundError => return Err(fault),
            _ => self.create_default_pipe().await?,
        }
        self.statuses(&names, AttemptId::first()).await?.pop().flatten().ok_or_else(|| {
            let message = "Snowflake has no status for the Elastic channel yet. Append a row and ask again.";
            Fault::blocked(Error::new(ErrorCode::ChannelNotFound, message))
        })
    }

    /// The reply holds storage credentials, so it is dropped unread.
    async fn create_default_pipe(&self) -> Result<(), Fault> {
        self.call_json(Method::POST, &self.target.pipe_path(":pipe-info"), AttemptId::first(), json!({}))
            .await
            .map(drop)
    }

    async fn call_json(&self, method: Method, path: &str, id: AttemptId, body: Value) -> Result<Value, Fault> {
        let with_json =
            |request: RequestBuilder| request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        Ok(self.call(method, path, id, with_json).await?.json)
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        id: AttemptId,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Success, Fault> {
        let attempt = async {
            let grant = self.session.grant(id).await?;
            let request = complete(self.session.request(method, &grant.host.url, path, &grant.bearer, id));
            let mut answer = self.session.http.exchange(request, DNS_HINT).await?;
            // A proxy's page can be a 200 too.
            if answer.status == 200
                && let Ok(json @ Value::Object(_)) = serde_json::from_slice(&answer.body)
                && is_confirmation(&json)
            {
                return Ok(Success { json, route: answer.headers.remove(ROUTE_HEADER) });
            }
            let fault = classify(&answer, Call::Ingest(&self.target), &grant.sign_in_advice);
            self.session.learn(&grant, fault.reaction);
            Err(fault)
        };
        attempt.await.map_err(|mut fault: Fault| {
            fault.error.request_id = Some(id.request_id);
            fault
        })
    }
}

fn is_confirmation(reply: &Value) -> bool {
    let status_code = &reply["status_code"];
    (status_code.is_null() || status_code == 0 || status_code == "0") && reply["success"] != false
}
