//! Turns a binary chunk into NDJSON, byte for byte as `JSON.stringify` would write it.
//!
//! `src/js/encode/format.ts` describes the chunk. It never leaves the process, so it has no version.

use std::ops::Range;
use std::sync::Arc;

use super::json_text::{write_number, write_string};
use super::rows::{Append, Offsets};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT32: u8 = 3;
const DOUBLE: u8 = 4;
const SHORT_STRING: u8 = 5;
const STRING: u8 = 6;
const RAW: u8 = 7;
const ARRAY: u8 = 8;
const OBJECT: u8 = 9;
const ARRAY_END: u8 = 10;
const END_OF_APPEND: u8 = 11;
const SAME_OFFSET: u8 = 12;

const OBJECT_END: u16 = 0xFFFF;
const INLINE_KEY: u16 = 0xFFFE;
const DEFINE_KEY: u16 = 0x8000;

pub const MAX_DEPTH: usize = 128;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a chunk of rows was malformed")]
pub struct Malformed;

/// Holds only scratch space: each chunk defines the keys that it uses.
#[derive(Default)]
pub struct Renderer {
    /// By key id, where its `"name":` stands in `key_text`.
    keys: Vec<Range<usize>>,
    key_text: Vec<u8>,
}

impl Renderer {
    /// Appends one line per row to `out`. Gives their number and, for a Named channel, the calls that they came in.
    pub fn render(&mut self, chunk: &[u8], out: &mut Vec<u8>) -> Result<(u64, Vec<Append>), Malformed> {
        self.keys.clear();
        self.key_text.clear();
        let mut input = Reader(chunk);
        let (mut rows, mut rows_in_appends, mut appends) = (0, 0, Vec::new());
        while let Ok([tag]) = input.fixed() {
            if tag == END_OF_APPEND {
                let start = offset(&mut input, &None)?;
                let offsets = Offsets { end: offset(&mut input, &start)?, start };
                appends.push(Append { row_count: rows - std::mem::replace(&mut rows_in_appends, rows), offsets });
            } else {
                self.value(tag, &mut input, out, 0)?;
                out.push(b'\n');
                rows += 1;
            }
        }
        Ok((rows, appends))
    }

    #[inline(always)]
    fn value(&mut self, tag: u8, input: &mut Reader, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        match tag {
            NULL => out.extend_from_slice(b"null"),
            FALSE => out.extend_from_slice(b"false"),
            TRUE => out.extend_from_slice(b"true"),
            INT32 => out.extend_from_slice(itoa::Buffer::new().format(i32::from_le_bytes(input.fixed()?)).as_bytes()),
            DOUBLE => write_number(f64::from_le_bytes(input.fixed()?), out),
            SHORT_STRING | STRING => write_string(input.string(tag)?, out),
            RAW => {
                let text = input.long_bytes()?;
                if memchr::memchr(b'\n', text).is_some() {
                    return Err(Malformed);
                }
                out.extend_from_slice(text);
            }
            ARRAY if depth < MAX_DEPTH => self.array(input, out, depth + 1)?,
            OBJECT if depth < MAX_DEPTH => self.object(input, out, depth + 1)?,
            _ => return Err(Malformed),
        }
        Ok(())
    }

    fn array(&mut self, input: &mut Reader, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        out.push(b'[');
        loop {
            match input.fixed()? {
                [ARRAY_END] => break,
                [tag] => self.value(tag, input, out, depth)?,
            }
            out.push(b',');
        }
        close(out, b']');
        Ok(())
    }

    fn object(&mut self, input: &mut Reader, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        out.push(b'{');
        loop {
            match u16::from_le_bytes(input.fixed()?) {
                OBJECT_END => break,
                INLINE_KEY => key(input, out)?,
                id if id >= DEFINE_KEY => self.define_key(usize::from(id - DEFINE_KEY), input, out)?,
                id => {
                    let place = self.keys.get(usize::from(id)).filter(|place| !place.is_empty()).ok_or(Malformed)?;
                    out.extend_from_slice(&self.key_text[place.clone()]);
                }
            }
            let [tag] = input.fixed()?;
            self.value(tag, input, out, depth)?;
            out.push(b',');
        }
        close(out, b'}');
        Ok(())
    }

    fn define_key(&mut self, id: usize, input: &mut Reader, out: &mut Vec<u8>) -> Result<(), Malformed> {
        let start = self.key_text.len();
        key(input, &mut self.key_text)?;
        if self.keys.len() <= id {
            self.keys.resize(id + 1, 0..0);
        }
        self.keys[id] = start..self.key_text.len();
        out.extend_from_slice(&self.key_text[start..]);
        Ok(())
    }
}

/// Every member is followed by a comma, and the last one gives way to the bracket.
fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

fn key(input: &mut Reader, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let [tag] = input.fixed()?;
    write_string(input.string(tag)?, out);
    out.push(b':');
    Ok(())
}

fn offset(input: &mut Reader, same: &Option<Arc<str>>) -> Result<Option<Arc<str>>, Malformed> {
    match input.fixed()? {
        [NULL] => Ok(None),
        [SAME_OFFSET] => Ok(same.clone()),
        [tag] => Ok(Some(String::from_utf8_lossy(input.string(tag)?).into())),
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*bytes)
    }

    fn bytes(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(Malformed)
    }

    #[inline(always)]
    fn string(&mut self, tag: u8) -> Result<&'a [u8], Malformed> {
        match tag {
            SHORT_STRING => self.fixed().and_then(|[length]| self.bytes(length.into())),
            STRING => self.long_bytes(),
            _ => Err(Malformed),
        }
    }

    fn long_bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = u32::from_le_bytes(self.fixed()?);
        self.bytes(length as usize)
    }
}
