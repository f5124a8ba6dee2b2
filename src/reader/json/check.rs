//! Finds, checks and compacts an ordinary row in one pass, which is several times as fast as `raw_json::compact`.
//!
//! It passes only what `compact` would pass, and writes the same bytes. Whatever is in doubt is left to that.

use bytemuck::cast;
use wide::u8x16;

use crate::pipeline::raw_json::{self, BadJson, escaped_unit, may_repeat};
use crate::pipeline::render::MAX_DEPTH;
use crate::reader::pending::count_while;

#[derive(Default)]
pub struct Checker {
    /// The hashes of the keys of all open objects.
    keys: Vec<u64>,
    compacted: Vec<u8>,
}

/// The copy of a longer row is not kept for the next.
const MOST_KEPT_BYTES: usize = 256 << 10;

impl Checker {
    /// Does what `raw_json::compact` does, and is quick for an ordinary row.
    pub fn compact(&mut self, json: &mut [u8]) -> Result<usize, BadJson> {
        let mut out = std::mem::take(&mut self.compacted);
        let length = (self.copy_object(json, &mut out) == Some(json.len())).then_some(out.len());
        if let Some(length) = length.filter(|length| *length < json.len()) {
            json[..length].copy_from_slice(&out);
        }
        out.clear();
        out.shrink_to(MOST_KEPT_BYTES);
        self.compacted = out;
        length.map_or_else(|| raw_json::compact(json), Ok)
    }

    /// `text` has rows of these lengths, each with a spare byte after it. This turns it into NDJSON in place, and gives
    /// the new length, or nothing if a row is bad.
    pub fn compact_lines(&mut self, text: &mut [u8], lengths: &[u32]) -> Option<usize> {
        let (mut read, mut written) = (0, 0);
        for length in lengths.iter().map(|length| *length as usize) {
            let (_, row) = text.get_mut(read..=read + length)?.split_last_mut()?;
            let compacted = self.compact(row).ok()?;
            if written < read {
                text.copy_within(read..read + compacted, written);
            }
            text[written + compacted] = b'\n';
            (read, written) = (read + length + 1, written + compacted + 1);
        }
        Some(written)
    }

    /// Appends the object that `text` starts with, and gives its length in `text`. After `None`, `out` may have a part.
    pub fn copy_object(&mut self, text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        self.keys.clear();
        let mut scan = Scan { text, copied: 0, out, keys: &mut self.keys };
        let end = text.starts_with(b"{").then(|| scan.object(1, 1))??;
        scan.out.extend_from_slice(&text[scan.copied..end]);
        simdutf8::basic::from_utf8(&text[..end]).ok().map(|_| end)
    }
}

/// Each method takes a place in the text, and gives the place after what it has read.
struct Scan<'a> {
    text: &'a [u8],
    /// The text before this place is in `out`.
    copied: usize,
    out: &'a mut Vec<u8>,
    keys: &'a mut Vec<u64>,
}

impl Scan<'_> {
    /// Gives the next byte that is not white space.
    #[inline(always)]
    fn token(&mut self, mut at: usize) -> Option<(u8, usize)> {
        let mut byte = *self.text.get(at)?;
        if byte <= b' ' {
            self.out.extend_from_slice(&self.text[self.copied..at]);
            while matches!(byte, b' ' | b'\n' | b'\t' | b'\r') {
                at += 1;
                byte = *self.text.get(at)?;
            }
            self.copied = at;
        }
        Some((byte, at + 1))
    }

    fn object(&mut self, at: usize, depth: usize) -> Option<usize> {
        let first_key = self.keys.len();
        let (mut byte, mut at) = self.token(at)?;
        if byte == b'}' {
            return Some(at);
        }
        while byte == b'"' {
            // A key with an escape could be another spelling of an earlier one.
            let quote = next_special(self.text, at).filter(|end| self.text[*end] == b'"')?;
            self.keys.push(hash_of(&self.text[at..quote]));
            let (b':', value) = self.token(quote + 1)? else { return None };
            let (first, value) = self.token(value)?;
            let end = self.value(first, value, depth)?;
            match self.token(end)? {
                (b',', next) => (byte, at) = self.token(next)?,
                (b'}', end) if !may_repeat(&self.keys[first_key..], |hash| *hash) => {
                    self.keys.truncate(first_key);
                    return Some(end);
                }
                _ => break,
            }
        }
        None
    }

    fn array(&mut self, at: usize, depth: usize) -> Option<usize> {
        let (mut first, mut at) = self.token(at)?;
        if first == b']' {
            return Some(at);
        }
        loop {
            let end = self.value(first, at, depth)?;
            match self.token(end)? {
                (b',', next) => (first, at) = self.token(next)?,
                (byte, end) => return (byte == b']').then_some(end),
            }
        }
    }

    /// `at` is the place after `first`.
    #[inline(always)]
    fn value(&mut self, first: u8, at: usize, depth: usize) -> Option<usize> {
        let word = |rest: &[u8]| self.text[at..].starts_with(rest).then(|| at + rest.len());
        match first {
            b'"' => end_of_string(self.text, at),
            b'0'..=b'9' => end_of_number(self.text, at - 1),
            b'-' => end_of_number(self.text, at),
            b't' => word(b"rue"),
            b'f' => word(b"alse"),
            b'n' => word(b"ull"),
            b'{' if depth < MAX_DEPTH => self.object(at, depth + 1),
            b'[' if depth < MAX_DEPTH => self.array(at, depth + 1),
            _ => None,
        }
    }
}

/// The place of the next quote, backslash or control character.
#[inline(always)]
fn next_special(text: &[u8], mut at: usize) -> Option<usize> {
    while let Some(block) = text.get(at..)?.first_chunk::<16>() {
        let bytes: u8x16 = cast(*block);
        let is_control = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
        let found = (is_control | bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask();
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += 16;
    }
    text[at..].iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\')).map(|offset| at + offset)
}

#[inline(always)]
fn end_of_string(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = next_special(text, at)?;
        at += match text[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            _ => match escaped_unit(text, at)? {
                0xD800..=0xDBFF if matches!(escaped_unit(text, at + 6)?, 0xDC00..=0xDFFF) => 12,
                0xD800..=0xDFFF => return None,
                _ => 6,
            },
        };
    }
}

#[inline(always)]
fn end_of_number(text: &[u8], at: usize) -> Option<usize> {
    let digits = |start: usize| {
        let count = count_while(text.get(start..)?, |byte| byte.is_ascii_digit());
        (count > 0).then_some(start + count)
    };
    let mut end = if *text.get(at)? == b'0' { at + 1 } else { digits(at)? };
    if *text.get(end)? == b'.' {
        end = digits(end + 1)?;
    }
    if matches!(text.get(end)?, b'e' | b'E') {
        end = digits(end + 1 + usize::from(matches!(text.get(end + 1)?, b'+' | b'-')))?;
    }
    Some(end)
}

#[inline(always)]
fn hash_of(key: &[u8]) -> u64 {
    let mix = |hash: u64, word: &[u8; 8]| {
        (hash.rotate_left(29) ^ u64::from_le_bytes(*word)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    };
    match key.last_chunk() {
        Some(last) => mix(key.as_chunks().0.iter().fold(key.len() as u64, mix), last),
        None => key.iter().fold(0, |hash, byte| hash << 8 | u64::from(*byte)),
    }
}
