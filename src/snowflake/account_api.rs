//! Calls on the account URL: the SQL API, and Snowpipe's file API.

use std::io::Read;
use std::sync::Arc;

use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::Value;

use super::errors::{Call, classify};
use super::session::{Audience, DNS_HINT, Session};
use crate::core::fault::{AttemptId, Fault};

/// A partition of a result set, or a report on 10,000 files, is several megabytes.
const MAX_RESULT_BYTES: usize = 32 << 20;

/// One attempt, which posts `body` or else gets `path`. `path` is percent-encoded, and may have a query.
/// It gives any answer that has one of `statuses` and a JSON object.
pub async fn call(
    session: &Arc<Session>,
    path: &str,
    body: Option<&Value>,
    statuses: &[u16],
) -> Result<(u16, Value), Fault> {
    let token = session.token(Audience::Account, AttemptId::first()).await?;
    let request = |method| token.bearer.request(method, &token.host, path);
    let request = match body {
        Some(body) => request(Method::POST).header(CONTENT_TYPE, "application/json").body(body.to_string()),
        None => request(Method::GET),
    };
    let answer = session.http.exchange(request.expecting(MAX_RESULT_BYTES), DNS_HINT).await?;
    // The SQL API gzips a result's later partitions, asked or not.
    let mut unzipped = Vec::new();
    let is_gzip = flate2::bufread::GzDecoder::new(&answer.body[..])
        .take(4 * MAX_RESULT_BYTES as u64)
        .read_to_end(&mut unzipped)
        .is_ok();
    match serde_json::from_slice(if is_gzip { &unzipped } else { &answer.body }) {
        Ok(json @ Value::Object(_)) if statuses.contains(&answer.status) => {
            session.accepted(&token);
            Ok((answer.status, json))
        }
        _ => Err(session.refused(&token, classify(&answer, Call::Account, &token.advice), false).await),
    }
}
