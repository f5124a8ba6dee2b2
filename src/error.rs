//! Failures as data. The facade turns them into `StreamingIngestError`.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorCode {
    ConfigError,
    InvalidRequest,
    SfApiUserError,
    AuthTokenError,
    SfApiAuthError,
    ChannelNotFound,
    SfApiNotFoundError,
    ClosedChannelError,
    ClosedClientError,
    InvalidChannelError,
    HttpRetriesExhaustedError,
    SfApiUnexpectedBehaviorError,
    Fatal,
    SpoolError,
    ClickHouseError,
    FileLoadError,
}

/// `message` never holds a secret or a row value. Text from a server may, so it stays in `server_message`.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[serde(rename_all = "camelCase")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    pub server_code: Option<Box<str>>,
    pub server_message: Option<Box<str>>,
    pub request_id: Option<Uuid>,
    /// For the codes that take the destination's status.
    pub http_status: Option<u16>,
    /// The rows are on local disk, and will be sent later.
    #[serde(default)]
    pub is_spooled: bool,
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
            is_spooled: false,
        }
    }

    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::ConfigError, message)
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
}
