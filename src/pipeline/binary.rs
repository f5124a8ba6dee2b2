//! Binary values whose format was not known when their row was appended.
//!
//! Only Snowflake can say how a custom pipe reads bytes, and an append cannot wait for that. So the facade writes them
//! as base64 behind a mark, which stays in batches and in the spool, and is resolved wherever text leaves.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use crate::core::error::{Error, ErrorCode};

/// It follows the opening quote. JSON has no raw control characters, so nothing else can look like it.
const MARK: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "UPPERCASE")]
pub enum BinaryFormat {
    Base64,
    Hex,
    #[serde(rename = "UTF-8")]
    Utf8,
}

impl BinaryFormat {
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_uppercase().as_str() {
            "BASE64" => Some(Self::Base64),
            "HEX" => Some(Self::Hex),
            "UTF-8" | "UTF8" => Some(Self::Utf8),
            _ => None,
        }
    }
}

pub fn has_marks(text: &[u8]) -> bool {
    memchr::memchr(MARK, text).is_some()
}

/// For text that goes to the user. Base64 is what a table's default pipe takes.
pub fn as_base64(mut text: Vec<u8>) -> Vec<u8> {
    text.retain(|byte| *byte != MARK);
    text
}

pub fn resolve(text: &[u8], format: BinaryFormat) -> Result<Vec<u8>, Error> {
    let refuse = || Error::new(ErrorCode::InvalidRequest, "A row holds bytes that are not UTF-8, as its pipe needs.");
    let mut pieces = text.split(|byte| *byte == MARK);
    let mut out = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (base64, rest) = piece.split_at(memchr::memchr(b'"', piece).unwrap_or(0));
        let bytes = BASE64_STANDARD.decode(base64).map_err(Error::bug)?;
        match format {
            BinaryFormat::Base64 => out.extend_from_slice(base64),
            BinaryFormat::Hex => {
                out.extend(
                    bytes
                        .iter()
                        .flat_map(|byte| [byte >> 4, byte & 15])
                        .map(|digit| b"0123456789abcdef"[digit as usize]),
                );
            }
            BinaryFormat::Utf8 => {
                let quoted = serde_json::to_vec(str::from_utf8(&bytes).map_err(|_| refuse())?).map_err(Error::bug)?;
                out.extend_from_slice(&quoted[1..quoted.len() - 1]);
            }
        }
        out.extend_from_slice(rest);
    }
    Ok(out)
}
