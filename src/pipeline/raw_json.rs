//! Admits a row that is already JSON: checks it and puts it on one line, without touching its digits.

use serde::de::IgnoredAny;

use super::render::MAX_DEPTH;

/// Says where the text is wrong, never what it holds.
#[derive(Debug, thiserror::Error)]
pub enum BadJson {
    #[error("is not UTF-8 (at byte {0})")]
    NotUtf8(usize),
    #[error("is not valid JSON ({0})")]
    Syntax(serde_json::Error),
    #[error("is not a JSON object")]
    NotAnObject,
    #[error("is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

/// Rewrites `json` in place and returns its new length.
pub fn compact(json: &mut [u8]) -> Result<usize, BadJson> {
    let text = str::from_utf8(json).map_err(|error| BadJson::NotUtf8(error.valid_up_to()))?;
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    serde_json::from_str::<IgnoredAny>(text).map_err(BadJson::Syntax)?;
    if !text.trim_start().starts_with('{') {
        return Err(BadJson::NotAnObject);
    }

    let (mut read, mut written, mut depth) = (json.len() - text.len(), 0, 0);
    while let Some(&byte) = json.get(read) {
        let mut end = read + 1;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => read = end,
            b'"' => end = mend_string(json, end),
            b'{' | b'[' if depth == MAX_DEPTH => return Err(BadJson::TooDeep),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        if written != read {
            json.copy_within(read..end, written);
        }
        written += end - read;
        read = end;
    }
    Ok(written)
}

/// Replaces escaped lone surrogates in the valid string whose content starts at `at`. Returns the index after it.
fn mend_string(json: &mut [u8], mut at: usize) -> usize {
    while let Some(offset) = memchr::memchr2(b'"', b'\\', &json[at..]) {
        at += offset;
        if json[at] == b'"' {
            break;
        }
        at += match (escaped_unit(json, at), escaped_unit(json, at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 12,
            (Some(0xD800..=0xDFFF), _) => {
                json[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ => 2,
        };
    }
    at + 1
}

fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
