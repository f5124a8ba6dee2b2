//! Turns a chunk into NDJSON, byte for byte as `JSON.stringify` would write it.
//!
//! `src/js/encode/format.ts` describes the chunk. It never leaves the process, so it has no version.

use std::sync::Arc;

use super::json_text::{Unit, characters, write_integer, write_number, write_prefix, write_string};
use super::rows::{Append, Offsets};

const NULL: u32 = 0;
const FALSE: u32 = 1;
const TRUE: u32 = 2;
const INT32: u32 = 3;
const DOUBLE: u32 = 4;
const STRING: u32 = 5;
const LITERAL: u32 = 6;
const JSON: u32 = 7;
const ARRAY: u32 = 8;
const OBJECT: u32 = 9;
const END: u32 = 10;
const KEY: u32 = 11;
const END_OF_APPEND: u32 = 12;
const SAME_OFFSET: u32 = 13;
const CHANNEL: u32 = 14;

const LONG_LENGTH: u32 = 1024;
/// A slot's first room is small, because the budget does not pay for it and there may be thousands.
const FIRST_TEXT_BYTES: usize = 2 << 10;
const SHORT_KEY_BYTES: usize = 32;
pub const MAX_DEPTH: usize = 128;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a chunk of rows was malformed")]
pub struct Malformed;

pub struct Encoded {
    pub words: Vec<u8>,
    pub text: Text,
}

pub enum Text {
    Latin1(Vec<u8>),
    Utf16(Vec<u16>),
}

/// One channel's rows since the last hand-over, which may have come in several chunks.
pub struct Rendered {
    /// One line per row.
    pub text: Vec<u8>,
    pub rows: u64,
    /// On a Named channel, the calls that the rows came in.
    pub appends: Vec<Append>,
    rows_in_appends: u64,
    keys: Keys,
}

#[derive(Default)]
struct Keys {
    /// By key id, the start and length of its `"name":` in `text`.
    places: Vec<(usize, usize)>,
    text: Vec<u8>,
}

impl Rendered {
    /// It starts with some room, or it would grow in many small steps for each table of a connection.
    pub fn with_capacity(text_bytes: usize) -> Self {
        let keys = Keys { places: Vec::with_capacity(32), text: Vec::with_capacity(512) };
        Self { text: Vec::with_capacity(text_bytes), rows: 0, appends: Vec::new(), rows_in_appends: 0, keys }
    }
}

impl Encoded {
    /// Adds each row to the slot of its channel. A new slot is the next in number.
    pub fn render(&self, slots: &mut Vec<Rendered>) -> Result<(), Malformed> {
        match &self.text {
            Text::Latin1(text) => Renderer::chunk(&self.words, text, slots),
            Text::Utf16(text) => Renderer::chunk(&self.words, text, slots),
        }
    }
}

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn tag(self) -> u32 {
        self.0 & 0xF
    }

    fn key_id(self) -> usize {
        (self.0 >> 4 & 0xFFF) as usize
    }

    fn slot(self) -> usize {
        (self.0 >> 4) as usize
    }
}

struct Renderer<'a, U> {
    words: &'a [u8],
    text: &'a [U],
    keys: Keys,
}

impl<'a, U: Unit> Renderer<'a, U> {
    fn chunk(mut words: &'a [u8], mut text: &'a [U], slots: &mut Vec<Rendered>) -> Result<(), Malformed> {
        let mut next_slot = Some(0);
        while let Some(slot) = next_slot {
            if slot == slots.len() {
                slots.push(Rendered::with_capacity(FIRST_TEXT_BYTES));
            }
            let rendered = slots.get_mut(slot).ok_or(Malformed)?;
            let mut run = Renderer { words, text, keys: std::mem::take(&mut rendered.keys) };
            next_slot = run.rows(rendered)?;
            Renderer { words, text, keys: rendered.keys } = run;
        }
        Ok(())
    }

    /// Renders one channel's run of rows, and gives the slot of the next run.
    fn rows(&mut self, into: &mut Rendered) -> Result<Option<usize>, Malformed> {
        while let Ok(word) = self.word() {
            match word.tag() {
                CHANNEL => return Ok(Some(word.slot())),
                END_OF_APPEND => {
                    let start = self.offset(&None)?;
                    let offsets = Offsets { end: self.offset(&start)?, start };
                    let row_count = into.rows - std::mem::replace(&mut into.rows_in_appends, into.rows);
                    into.appends.push(Append { row_count, offsets });
                }
                _ => {
                    self.value(word, &mut into.text, 0)?;
                    into.text.push(b'\n');
                    into.rows += 1;
                }
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn value(&mut self, word: Word, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        match word.tag() {
            NULL => out.extend_from_slice(b"null"),
            FALSE => out.extend_from_slice(b"false"),
            TRUE => out.extend_from_slice(b"true"),
            INT32 => write_integer(i32::from_le_bytes(self.bytes()?), out),
            DOUBLE => write_number(f64::from_le_bytes(self.bytes()?), out),
            STRING => self.take_text(word).map(|(text, length)| write_string(text, length, out))?,
            LITERAL => one_line(self.owned_text(word)?.as_bytes(), out)?,
            JSON => {
                let length = self.word()?.0 as usize;
                one_line(&self.words.split_off(..length.next_multiple_of(4)).ok_or(Malformed)?[..length], out)?;
            }
            ARRAY if depth < MAX_DEPTH => self.array(out, depth + 1)?,
            OBJECT if depth < MAX_DEPTH => self.object(out, depth + 1)?,
            _ => return Err(Malformed),
        }
        Ok(())
    }

    fn array(&mut self, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        out.push(b'[');
        loop {
            match self.word()? {
                word if word.tag() == END => break,
                word => self.value(word, out, depth)?,
            }
            out.push(b',');
        }
        close(out, b']');
        Ok(())
    }

    fn object(&mut self, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        out.push(b'{');
        loop {
            match self.word()? {
                word if word.tag() == END => break,
                word if word.tag() == KEY => self.define_key(word)?,
                word => {
                    let &(start, length) =
                        self.keys.places.get(word.key_id()).filter(|key| key.1 > 0).ok_or(Malformed)?;
                    match self.keys.text[start..].first_chunk::<SHORT_KEY_BYTES>() {
                        Some(block) if length <= SHORT_KEY_BYTES => write_prefix(block, length, out),
                        _ => out.extend_from_slice(&self.keys.text[start..][..length]),
                    }
                    self.value(word, out, depth)?;
                    out.push(b',');
                }
            }
        }
        close(out, b'}');
        Ok(())
    }

    fn define_key(&mut self, word: Word) -> Result<(), Malformed> {
        let (start, (text, length)) = (self.keys.text.len(), self.take_text(word)?);
        write_string(text, length, &mut self.keys.text);
        self.keys.text.push(b':');
        if self.keys.places.len() <= word.key_id() {
            self.keys.places.resize(word.key_id() + 1, (0, 0));
        }
        self.keys.places[word.key_id()] = (start, self.keys.text.len() - start);
        Ok(())
    }

    fn offset(&mut self, same: &Option<Arc<str>>) -> Result<Option<Arc<str>>, Malformed> {
        let word = self.word()?;
        match word.tag() {
            NULL => Ok(None),
            SAME_OFFSET => Ok(same.clone()),
            STRING => Ok(Some(self.owned_text(word)?.into())),
            _ => Err(Malformed),
        }
    }

    /// The rest of the text, and how much of it belongs to `word`.
    #[inline(always)]
    fn take_text(&mut self, word: Word) -> Result<(&'a [U], usize), Malformed> {
        let length = if word.0 >> 16 == LONG_LENGTH { self.word()?.0 } else { word.0 >> 16 } as usize;
        let rest = self.text.get(length..).ok_or(Malformed)?;
        Ok((std::mem::replace(&mut self.text, rest), length))
    }

    fn owned_text(&mut self, word: Word) -> Result<String, Malformed> {
        self.take_text(word).map(|(text, length)| characters(&text[..length]).collect())
    }

    fn word(&mut self) -> Result<Word, Malformed> {
        self.bytes().map(u32::from_le_bytes).map(Word)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.words.split_first_chunk().ok_or(Malformed)?;
        self.words = rest;
        Ok(*bytes)
    }
}

/// Batches are divided at newlines, so a row may hold none.
fn one_line(text: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    memchr::memchr(b'\n', text).is_none().then(|| out.extend_from_slice(text)).ok_or(Malformed)
}

/// Every member is followed by a comma, and the last one gives way to the bracket.
fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}
