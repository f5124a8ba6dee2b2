//! What an answer from ClickHouse means. Its exception code decides, because an insert can fail with HTTP 200.

use crate::core::error::{Error, ErrorCode};
use crate::core::fault::{Fault, Reaction};
use crate::net::http::Answer;

const TRANSIENT: [u32; 15] = [3, 107, 159, 203, 209, 210, 236, 241, 242, 243, 285, 319, 394, 425, 999];
/// Too many queries at once, too many parts, no free thread, and a busy CPU.
const OVERLOADED: [u32; 4] = [202, TOO_MANY_PARTS, 439, 745];
const TOO_MANY_PARTS: u32 = 252;
/// Also what a replica answers while it is read-only for a moment.
const READONLY: u32 = 164;
const NOT_ALLOWED: [u32; 5] = [192, 193, 194, 497, 516];
const NO_SUCH_TABLE: [u32; 2] = [60, 81];
/// A value that cannot be parsed, converted or computed, or that breaks a constraint. Most parse errors also name their row.
const BAD_ROW: [u32; 24] =
    [6, 25, 26, 27, 38, 41, 53, 69, 70, 72, 117, 130, 131, 153, 190, 349, 376, 395, 407, 467, 469, 675, 676, 691];
/// A setting that cannot be parsed shares these with a row, but the text then names no row and no expression.
const BAD_SETTING: [u32; 3] = [27, 72, 467];

pub fn check(answer: &Answer, table: &str) -> Result<(), Fault> {
    let text = String::from_utf8_lossy(&answer.body);
    let in_header = answer.headers.get("x-clickhouse-exception-code").and_then(|code| code.to_str().ok());
    if answer.status == 200 && in_header.is_none() && text.trim().is_empty() {
        return Ok(());
    }
    let in_body = || text.split_once("Code: ")?.1.split('.').next();
    let code = in_header.or_else(in_body).and_then(|code| code.parse::<u32>().ok());

    let is = |codes: &[u32]| code.is_some_and(|code| codes.contains(&code));
    let names_a_row = text.contains("(at row ");
    let is_from_view = !names_a_row && text.contains("while pushing to view");
    let is_from_setting = is(&BAD_SETTING) && !names_a_row && !text.to_lowercase().contains("while executing");
    let (reaction, advice) = match (code, answer.status) {
        // No retry would ever fit, but the halves may.
        _ if is(&[TOO_MANY_PARTS]) && text.contains("Too many partitions for single INSERT") => {
            (Reaction::Split, "The rows span too many partitions.".into())
        }
        _ if is(&OVERLOADED) => (Reaction::SlowDown, "It is overloaded.".into()),
        _ if is(&TRANSIENT) || is(&[READONLY]) => (Reaction::Retry, "It cannot take inserts now.".into()),
        _ if is(&NOT_ALLOWED) => {
            (Reaction::Blocked, format!("Check username, password and the INSERT grant on {table}."))
        }
        _ if is(&NO_SUCH_TABLE) => (Reaction::Blocked, format!("The table {table} does not exist. Create it.")),
        // The table may hold the rows already, and parts with tokens of their own would land again.
        (Some(_), _) if is_from_view => {
            (Reaction::Blocked, format!("A materialized view on {table} failed. The error's serverMessage says why."))
        }
        _ if is_from_setting => {
            (Reaction::Blocked, "Check settings. The error's serverMessage has the value that is wrong.".into())
        }
        (Some(_), _) if is(&BAD_ROW) || names_a_row => {
            (Reaction::Split, format!("A row does not fit {table}. The error's serverMessage says why."))
        }
        (Some(_), _) => (Reaction::Blocked, "The error's serverMessage says why.".into()),
        (None, 429) => (Reaction::SlowDown, "Something on the way is throttling.".into()),
        (None, 413) => (Reaction::Split, "The row is too large for a proxy on the way.".into()),
        (None, 200..=299 | 408 | 499..) => (Reaction::Retry, "The answer does not confirm the insert.".into()),
        (None, _) => (Reaction::Blocked, "Check that the url is ClickHouse's HTTP interface.".into()),
    };
    let named_code = code.map_or(String::new(), |code| format!(" with exception {code}"));
    let error = Error {
        server_code: code.map(|code| code.to_string().into()),
        server_message: Some(text.chars().take(2000).collect::<String>().into()),
        http_status: Some(answer.status),
        ..Error::new(
            ErrorCode::ClickHouseError,
            format!("ClickHouse answered HTTP {}{named_code}. {advice}", answer.status),
        )
    };
    let is_clear_refusal =
        reaction == Reaction::Split || is(&NOT_ALLOWED) || is(&NO_SUCH_TABLE) || answer.status / 100 == 4;
    Err(Fault {
        status: Some(answer.status),
        maybe_stored: is_from_view || !is_clear_refusal,
        retry_after: answer.retry_after(),
        ..Fault::new(reaction, error)
    })
}
