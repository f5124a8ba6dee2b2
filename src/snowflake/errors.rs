//! The error table: the one place that decides what an answer from Snowflake means.

use serde_json::Value;

use super::address::Target;
use super::status::ChannelStatus;
use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{Fault, Reaction};
use crate::core::secret::shown;
use crate::net::http::Answer;

const MAX_SERVER_MESSAGE_CHARS: usize = 2000;

/// The same status means different things on the two hosts.
#[derive(Clone, Copy)]
pub enum Call<'a> {
    Handshake,
    /// An external endpoint is an identity provider's, and not Snowflake's.
    OAuth {
        is_external: bool,
    },
    /// The SQL API and the file API.
    Account,
    Ingest(Endpoint, &'a Target),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    /// Elastic appends and statuses.
    Pipe,
    /// Opening a Named channel, and appending to it.
    Named,
    Drop,
}

/// `sign_in_advice` describes the credentials in use.
pub fn classify(answer: &Answer, call: Call, sign_in_advice: &str) -> Fault {
    use {Call::*, ErrorCode::*, Reaction::*};

    let (code, server_message) = read_error(&answer.body);
    let status = answer.status;
    let say = String::from;
    let state = code.as_deref().and_then(channel_state);
    let (reaction, error_code, advice) = match (status, code.as_deref(), call) {
        (429, ..) => (SlowDown, HttpRetriesExhaustedError, say("It is throttling. Send less, or wait longer.")),
        (408 | 499 | 500.., ..) => (Retry, HttpRetriesExhaustedError, say("It is unavailable. Try again later.")),
        (410, ..) => (Failover, HttpRetriesExhaustedError, say("The pipe is failing over. Try again later.")),
        (401, _, Account) | (401 | 403, _, Ingest(..)) => {
            (Reauthenticate, SfApiAuthError, format!("It refused a fresh token. {sign_in_advice}"))
        }
        (400 | 401 | 403, Some("invalid_scope"), OAuth { .. }) => (Blocked, SfApiAuthError, say(SCOPE_ADVICE)),
        (401 | 403, ..) | (400, _, OAuth { .. }) => {
            (Blocked, SfApiAuthError, format!("It refused the credentials. {sign_in_advice}"))
        }
        (400..=499, Some(code), Ingest(Endpoint::Drop, _)) if code.starts_with("ERR_CHANNEL_DOES_NOT_EXIST") => {
            (Refused, ChannelNotFound, say("It knows no such channel. Check the name."))
        }
        (.., Ingest(Endpoint::Named | Endpoint::Drop, _)) if state.is_some() => {
            let (reaction, advice) = state.expect("the guard has checked it");
            (reaction, InvalidChannelError, say(advice))
        }
        (_, Some("STALE_PIPE_CACHE"), Ingest(..)) => (Reopen, SfApiUserError, say("Its view of the pipe is stale.")),
        (409, _, Ingest(Endpoint::Named | Endpoint::Drop, _)) => (Reopen, InvalidChannelError, say(REOPEN_ADVICE)),
        (404, _, OAuth { is_external: true }) => {
            (Blocked, SfApiNotFoundError, say("It has no such endpoint. Check oauth_token_endpoint."))
        }
        (404, _, Handshake | OAuth { .. }) => {
            (Blocked, SfApiNotFoundError, say("It knows no such account. Check the account identifier in the url."))
        }
        (400..=499, _, Account) => {
            let error_code = if status == 404 { SfApiNotFoundError } else { SfApiUserError };
            (Blocked, error_code, say("Check the url, the object's name and the role's grants."))
        }
        (404, None, Ingest(..)) => (Retry, HttpRetriesExhaustedError, say("The ingest host has no route to the pipe.")),
        (404, Some(code), Ingest(_, target)) => (Blocked, SfApiNotFoundError, missing_object(code, target)),
        (413, _, Ingest(..)) => {
            (Split, InvalidRequest, say("The append is too large for one request. Make it smaller."))
        }
        (400..=499, _, Handshake | OAuth { .. }) => {
            (Blocked, SfApiUserError, format!("It refused the sign-in. {sign_in_advice}"))
        }
        (400..=499, code, Ingest(endpoint, _)) => {
            let is_about_rows = matches!(status, 400 | 422) && is_about_rows(code, &answer.body);
            let reaction = if is_about_rows || endpoint != Endpoint::Pipe { Refused } else { Blocked };
            (reaction, SfApiUserError, say("It refused the request. The error's serverMessage says why."))
        }
        (300..=399, _, OAuth { is_external: true }) => {
            (Blocked, SfApiUnexpectedBehaviorError, say("Redirects are not followed. Check oauth_token_endpoint."))
        }
        (200, _, OAuth { .. }) => {
            (Retry, SfApiUnexpectedBehaviorError, say("The answer holds no access token. Check oauth_token_endpoint."))
        }
        (300..=399, ..) => {
            (Blocked, SfApiUnexpectedBehaviorError, say("Redirects are not followed. Check the url and any proxy."))
        }
        _ => (Retry, SfApiUnexpectedBehaviorError, say("The answer does not confirm the request. Check any proxy.")),
    };

    let named_code = code.as_ref().map_or(String::new(), |code| format!(" ({code})"));
    let server = if matches!(call, OAuth { is_external: true }) { "The identity provider" } else { "Snowflake" };
    let error = Error {
        server_code: code.map(Into::into),
        server_message: server_message.map(Into::into),
        ..Error::new(error_code, format!("{server} answered HTTP {status}{named_code}. {advice}"))
    };
    // Only a clear refusal proves that nothing was stored.
    let maybe_stored = !(300..=498).contains(&status) || status == 408;
    let fault = Fault::new(reaction, error);
    let cause = match error_code {
        SfApiAuthError => "auth",
        InvalidChannelError => "reopen",
        _ => fault.cause,
    };
    Fault { cause, status: Some(status), maybe_stored, retry_after: answer.retry_after(), ..fault }
}

/// A spool gives rows up on such an answer. A gateway's must not pass for one, or it would take the whole backlog.
fn is_about_rows(code: Option<&str>, body: &[u8]) -> bool {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let mentions = |text: &str, words: &[&str]| {
        text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| words.iter().any(|it| it.eq_ignore_ascii_case(word)))
    };
    let about_setup = ["exist", "authorized", "header", "token", "auth", "account", "disabled", "suspended", "policy"];
    match code {
        // Snowflake's numbered codes from 390000 on are about sign-in and headers.
        Some(code) if channel_state(code).is_some() || mentions(code, &about_setup) || code.starts_with("39") => false,
        Some(code) if code.starts_with("ERR_") || code.starts_with("INVALID_") => true,
        // Its numbered codes from 100000 on are about data.
        Some(code) if code.len() == 6 && code.starts_with("100") => true,
        _ => [code, json["message"].as_str()]
            .into_iter()
            .flatten()
            .any(|text| mentions(text, &["row", "rows", "column", "ndjson"])),
    }
}

const UNCOMMITTED: &str = "ERR_CHANNEL_HAS_UNCOMMITTED_DATA";
const SCOPE_ADVICE: &str = "It refused the scope, which is session:role:<role> unless oauth_scope gives another. Check \
                            the role, set oauth_scope, or set oauth_include_scope to false.";
const REOPEN_ADVICE: &str = "The channel has to be reopened.";

/// Codes about a Named channel, which come both as errors and as its status.
fn channel_state(code: &str) -> Option<(Reaction, &'static str)> {
    Some(match code {
        "ERR_OPEN_CHANNEL_IN_PROGRESS" | UNCOMMITTED => {
            (Reaction::Retry, "The channel is busy with an open or with uncommitted rows.")
        }
        "ERR_CHANNEL_MUST_BE_REOPENED"
        | "ERR_CHANNEL_MUST_BE_REOPENED_DUE_TO_ROW_SEQ_GAP"
        | "ERR_CHANNEL_HAS_INVALID_ROW_SEQUENCER"
        | "STALE_PIPE_CACHE" => (Reaction::Reopen, REOPEN_ADVICE),
        // Two writers that both reopen would evict each other for ever.
        "STALE_CONTINUATION_TOKEN_SEQUENCER" | "ERR_CHANNEL_HAS_INVALID_CLIENT_SEQUENCER" => {
            (Reaction::Refused, "Another writer opened the channel. Give each writer a channel name of its own.")
        }
        "ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED" => {
            (Reaction::Refused, "The channel was dropped, or the role may no longer use it.")
        }
        _ if code == "ERR_PIPE_IN_INVALID_STATE" || code.starts_with("ERR_CHANNEL_SCHEMA_EVOLUTION_") => {
            (Reaction::Refused, "The pipe cannot take these rows. The error's serverMessage says why.")
        }
        _ => return None,
    })
}

pub fn check_health(status: &ChannelStatus) -> Result<(), Fault> {
    let Some(code) = status.status_code.as_deref().filter(|code| !matches!(*code, "SUCCESS" | "ACTIVE")) else {
        return Ok(());
    };
    let (reaction, advice) = channel_state(code).unwrap_or((Reaction::Refused, "The error's serverMessage says why."));
    let is_missing = code.contains("DOES_NOT_EXIST") && !code.starts_with("ERR_CHANNEL");
    let error = Error {
        server_code: Some(code.into()),
        server_message: status.last_error_message.as_deref().map(Into::into),
        ..Error::new(
            if is_missing { ErrorCode::SfApiNotFoundError } else { ErrorCode::InvalidChannelError },
            format!("The channel's status is {code}. {advice}"),
        )
    };
    Err(Fault::new(if is_missing { Reaction::Blocked } else { reaction }, error))
}

/// Programs written for Snowflake's SDK take any other status for a failure, and would open the channel again.
pub fn hide_recovery(status: &mut ChannelStatus) {
    if check_health(status).is_err_and(|fault| matches!(fault.reaction, Reaction::Reopen | Reaction::Retry)) {
        status.status_code = Some("SUCCESS".into());
    }
}

/// Whether an open or a drop was refused only because the service still holds rows that it has not committed.
pub fn holds_uncommitted_rows(fault: &Fault) -> bool {
    fault.status.is_some() && fault.error.server_code.as_deref() == Some(UNCOMMITTED)
}

fn missing_object(code: &str, Target { db_name, schema_name, pipe_name, table_name }: &Target) -> String {
    let [db_name, schema_name, pipe_name] = [db_name, schema_name, pipe_name].map(|name| shown(name));
    let schema = format!("{db_name}.{schema_name}");
    let object = match table_name.as_deref().map(shown) {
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
    let code = [&json["code"], &json["error_code"], &json["error"], &json].into_iter().find_map(as_code);
    let text = json["message"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);
    (code, (!text.is_empty()).then(|| text.chars().take(MAX_SERVER_MESSAGE_CHARS).collect()))
}

/// A code goes into messages, so free text does not count as one.
fn as_code(value: &Value) -> Option<String> {
    let code = value.as_u64().map(|number| number.to_string()).or(value.as_str().map(str::to_owned))?;
    let is_word = code.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (is_word && (1..=100).contains(&code.len())).then_some(code)
}
