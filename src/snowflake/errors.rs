//! The error table: the one place that decides what an answer from Snowflake means.

use serde_json::Value;

use super::address::Target;
use crate::error::{Error, ErrorCode};
use crate::net::http::Answer;
use crate::pipeline::retry::{Fault, Reaction};

const MAX_SERVER_MESSAGE_CHARS: usize = 2000;

/// The same status means different things on the two hosts.
#[derive(Clone, Copy)]
pub enum Call<'a> {
    Handshake,
    Ingest(&'a Target),
}

/// `sign_in_advice` describes the credentials in use.
pub fn classify(answer: &Answer, call: Call, sign_in_advice: &str) -> Fault {
    use {Call::*, ErrorCode::*, Reaction::*};

    let (code, server_message) = read_error(&answer.body);
    let status = answer.status;
    let say = String::from;
    let (reaction, error_code, advice) = match (status, code.as_deref(), call) {
        (429, ..) => (SlowDown, HttpRetriesExhaustedError, say("It is throttling. Send less, or wait longer.")),
        (408 | 499 | 500.., ..) => (Retry, HttpRetriesExhaustedError, say("It is unavailable. Try again later.")),
        (410, ..) => (Failover, HttpRetriesExhaustedError, say("The pipe is failing over. Try again later.")),
        (401, _, Ingest(_)) => (Reauthenticate, SfApiAuthError, format!("It refused a fresh token. {sign_in_advice}")),
        (401 | 403, ..) => (Blocked, SfApiAuthError, format!("It refused the credentials. {sign_in_advice}")),
        (404, _, Handshake) => {
            (Blocked, SfApiNotFoundError, say("It knows no such account. Check the account identifier in the url."))
        }
        (404, None, Ingest(_)) => (Retry, HttpRetriesExhaustedError, say("The ingest host has no route to the pipe.")),
        (404, Some(code), Ingest(target)) => (Blocked, SfApiNotFoundError, missing_object(code, target)),
        (413, _, Ingest(_)) => {
            (Split, InvalidRequest, say("The append is too large for one request. Make it smaller."))
        }
        (400..=499, _, Handshake) => (Blocked, SfApiUserError, format!("It refused the sign-in. {sign_in_advice}")),
        (400..=499, ..) => {
            (Refused, SfApiUserError, say("It refused the request. The error's serverMessage says why."))
        }
        (300..=399, ..) => {
            (Blocked, SfApiUnexpectedBehaviorError, say("Redirects are not followed. Check the url and any proxy."))
        }
        _ => (Retry, SfApiUnexpectedBehaviorError, say("The answer does not confirm the request. Check any proxy.")),
    };

    let named_code = code.as_ref().map_or(String::new(), |code| format!(" ({code})"));
    let error = Error {
        server_code: code.map(Into::into),
        server_message: server_message.map(Into::into),
        ..Error::new(error_code, format!("Snowflake answered HTTP {status}{named_code}. {advice}"))
    };
    // Only a clear refusal proves that nothing was stored.
    let maybe_stored = !(300..=498).contains(&status) || status == 408;
    Fault { reaction, error, maybe_stored, retry_after: answer.retry_after() }
}

fn missing_object(code: &str, Target { db_name, schema_name, pipe_name, table_name }: &Target) -> String {
    let schema = format!("{db_name}.{schema_name}");
    let object = match table_name {
        _ if code.starts_with("ERR_DATABASE") => format!("The database {db_name}"),
        _ if code.starts_with("ERR_SCHEMA") => format!("The schema {schema}"),
        Some(table) if code.starts_with("ERR_PIPE") => format!("The pipe {schema}.{pipe_name} of the table {table}"),
        Some(table) => format!("The table {schema}.{table}"),
        None if code.starts_with("ERR_TABLE") => format!("The table behind the pipe {schema}.{pipe_name}"),
        None => format!("The pipe {schema}.{pipe_name}"),
    };
    let pipe_grant = if table_name.is_some() { "" } else { ", OPERATE on the pipe" };
    format!(
        "{object} does not exist, or the role may not use it. Check the name, and grant USAGE on the database and \
         the schema{pipe_grant} and INSERT on the table."
    )
}

/// The code is in `code` or `error_code`, or is a bare JSON string. The edge answers in HTML or plain text.
fn read_error(body: &[u8]) -> (Option<String>, Option<String>) {
    let json = serde_json::from_slice(body).unwrap_or(Value::Null);
    let code = [&json["code"], &json["error_code"], &json].into_iter().find_map(as_code);
    let text = json["message"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);
    (code, (!text.is_empty()).then(|| text.chars().take(MAX_SERVER_MESSAGE_CHARS).collect()))
}

/// A code goes into messages, so free text does not count as one.
fn as_code(value: &Value) -> Option<String> {
    let code = value.as_u64().map(|number| number.to_string()).or(value.as_str().map(str::to_owned))?;
    let is_word = code.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_word && (1..=100).contains(&code.len())).then_some(code)
}
