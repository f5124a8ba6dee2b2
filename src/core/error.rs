//! Failures as data. The facade turns them into `StreamingIngestError`.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum ErrorCode {
    ConfigError,
    InvalidArgument,
    InvalidRequest,
    SfApiUserError,
    AuthTokenError,
    SfApiAuthError,
    ChannelNotFound,
    SfApiNotFoundError,
    ClosedChannelError,
    ClosedClientError,
    InvalidChannelError,
    ReceiverSaturated,
    HttpRetriesExhaustedError,
    SfApiUnexpectedBehaviorError,
    Fatal,
    SpoolError,
    ClickHouseError,
    FileLoadError,
}

/// Where the rows of a failed append are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    NotStored,
    Unknown,
    Spooled,
}

/// `message` never holds a secret or a row value. Text from a server may, so it stays in `server_message`.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ErrorData"))]
#[error("{message}")]
#[serde(rename_all = "camelCase")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    pub server_code: Option<Box<str>>,
    pub server_message: Option<Box<str>>,
    pub request_id: Option<Uuid>,
    /// This is set for the codes that take the destination's status.
    pub http_status: Option<u16>,
    pub outcome: Option<Outcome>,
    /// The content or size of one of the rows is the cause, so sending them again would fail again.
    pub is_row_at_fault: bool,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            server_code: None,
            server_message: None,
            request_id: None,
            http_status: None,
            outcome: None,
            is_row_at_fault: false,
        }
    }

    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::ConfigError, message)
    }

    pub fn closed() -> Self {
        Self::new(ErrorCode::ClosedClientError, "The client is closed. Create a new one.")
    }

    pub fn bug(what: impl std::fmt::Display) -> Self {
        Self::new(
            ErrorCode::Fatal,
            format!("snowfeed hit an internal error: {what}. Create a new client, and please report this."),
        )
    }

    /// The same failure under another code and message, keeping what the server said.
    pub fn recast(self, code: ErrorCode, message: String) -> Self {
        Self { code, message, ..self }
    }

    pub fn blaming_row(self) -> Self {
        Self { is_row_at_fault: true, ..self }
    }

    /// The failure of rows that will not be sent again.
    pub fn of_rows(self, maybe_stored: bool) -> Self {
        Self { outcome: Some(if maybe_stored { Outcome::Unknown } else { Outcome::NotStored }), ..self }
    }

    /// The failure of rows that stay on disk and will be sent later.
    pub fn of_spooled_rows(self) -> Self {
        Self { outcome: Some(Outcome::Spooled), ..self }
    }
}
