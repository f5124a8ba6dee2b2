//! Admits a row that is already JSON: checks it and puts it on one line, without touching its digits.
//!
//! Destinations reject an object that repeats a key, so the last value wins, as in `JSON.parse`.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::de::IgnoredAny;

use super::render::MAX_DEPTH;

const MOST_KEYS_COMPARED_IN_PAIRS: usize = 32;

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

    let (mut read, mut written) = (json.len() - text.len(), 0);
    // For each open bracket, where its keys start among those of all open objects.
    let (mut open, mut keys) = (Vec::new(), Vec::with_capacity(32));
    let mut last_string = 0;
    while let Some(&byte) = json.get(read) {
        let mut end = read + 1;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => read = end,
            b'"' => {
                last_string = written;
                end = mend_string(json, end);
            }
            b':' => keys.push(Key::new(json, last_string, written)),
            b'{' | b'[' if open.len() == MAX_DEPTH => return Err(BadJson::TooDeep),
            b'{' | b'[' => open.push(keys.len()),
            b'}' | b']' => {
                let first = open.pop().unwrap_or_default();
                if may_repeat(&keys[first..], |key| key.hash) {
                    written = keep_last_values(&mut json[..written], &keys[first..]);
                }
                keys.truncate(first);
            }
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

/// A key in the compacted text, which runs from its opening quote to its colon.
struct Key {
    start: usize,
    colon: usize,
    /// Equal names have equal hashes, however they are spelt.
    hash: u64,
}

impl Key {
    fn new(json: &[u8], start: usize, colon: usize) -> Self {
        let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        Self { start, colon, hash: name_of(&json[start..colon]).iter().fold(0xcbf2_9ce4_8422_2325, mix) }
    }
}

fn name_of(quoted: &[u8]) -> Cow<'_, [u8]> {
    let decoded = quoted.contains(&b'\\').then(|| serde_json::from_slice::<String>(quoted).ok()).flatten();
    decoded.map_or(Cow::Borrowed(&quoted[1..quoted.len() - 1]), |name| Cow::Owned(name.into_bytes()))
}

pub fn may_repeat<K>(keys: &[K], hash: impl Fn(&K) -> u64) -> bool {
    if keys.len() <= MOST_KEYS_COMPARED_IN_PAIRS {
        return keys.iter().enumerate().any(|(index, key)| keys[..index].iter().any(|other| hash(other) == hash(key)));
    }
    let mut hashes: Vec<_> = keys.iter().map(hash).collect();
    hashes.sort_unstable();
    hashes.windows(2).any(|pair| pair[0] == pair[1])
}

/// `json` ends with the members of one object. Each name keeps its first place. It gives the new length.
fn keep_last_values(json: &mut [u8], keys: &[Key]) -> usize {
    let ends = keys.iter().skip(1).map(|next| next.start - 1).chain([json.len()]);
    let members: IndexMap<_, _> =
        keys.iter().zip(ends).map(|(key, end)| (name_of(&json[key.start..key.colon]), &json[key.start..end])).collect();
    let (kept, start) = (members.into_values().collect::<Vec<_>>().join(&b','), keys[0].start);
    json[start..start + kept.len()].copy_from_slice(&kept);
    start + kept.len()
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

pub fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
}
