//! Turns a chunk into NDJSON, byte for byte as `JSON.stringify` would write it.
//!
//! `src/js/encode/format.ts` describes the chunk. It never leaves the process, so it has no version.

use std::borrow::Cow;
use std::ops::Range;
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
const LINES: u32 = 15;

const LONG_LENGTH: u32 = 1024;
/// A bit of an `END_OF_APPEND`.
const MAY_JOIN: u32 = 1 << 4;
/// An append travels in one request, so joined ones stay far below the smallest batch.
const MAX_JOINED_BYTES: usize = 16 << 10;
/// The most room that a slot takes before it has the rows to fill it.
const MAX_FIRST_TEXT_BYTES: usize = 32 << 10;
const SHORT_KEY_BYTES: usize = 31;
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

/// One channel's rows since its last hand-over, which may have come in several chunks.
#[derive(Default)]
pub struct Rendered {
    /// One line per row.
    pub text: Vec<u8>,
    pub rows: u64,
    /// On a Named channel, the calls that the rows came in.
    pub appends: Vec<Append>,
}

/// What the renderer keeps for one channel.
#[derive(Default)]
pub struct Slot {
    rendered: Rendered,
    rows_in_appends: u64,
    /// Where the text of the last append starts, and where it ends.
    last_append: Range<usize>,
    /// The next text starts with room for as much, or it would grow in many small steps.
    last_text_bytes: usize,
    keys: Keys,
}

/// Each key as `"name":`, by its id. A key stays until its id is given another name.
#[derive(Default)]
struct Keys {
    short: Vec<ShortKey>,
    /// The keys whose `length` is above `SHORT_KEY_BYTES`. Entry 0 is also where each new key is written first.
    long: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Default)]
struct ShortKey {
    text: [u8; SHORT_KEY_BYTES],
    length: u8,
}

impl Keys {
    fn long(&self, id: usize, length: u8) -> Result<&[u8], Malformed> {
        self.long.get(id).filter(|text| length > 0 && !text.is_empty()).map(Vec::as_slice).ok_or(Malformed)
    }
}

impl Slot {
    /// Makes room for this much text in all.
    pub fn expect(&mut self, text_bytes: usize) {
        let text = &mut self.rendered.text;
        text.reserve_exact(text_bytes.saturating_sub(text.len()));
    }

    pub fn take(&mut self) -> Rendered {
        (self.rows_in_appends, self.last_append) = (0, 0..0);
        self.last_text_bytes = self.rendered.text.len();
        // Only id 0 can have a name of any length, and it is named anew at each use.
        if let Some(key) = self.keys.long.first_mut().filter(|key| key.capacity() > LONG_LENGTH as usize) {
            *key = Vec::new();
        }
        std::mem::take(&mut self.rendered)
    }
}

impl Encoded {
    /// Adds each row to the slot of its channel.
    pub fn render(&self, slots: &mut [Slot]) -> Result<(), Malformed> {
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
}

impl<'a, U: Unit> Renderer<'a, U> {
    fn chunk(words: &'a [u8], text: &'a [U], slots: &mut [Slot]) -> Result<(), Malformed> {
        let (mut renderer, mut next_slot) = (Self { words, text }, Some(0));
        while let Some(slot) = next_slot {
            next_slot = renderer.rows(slots.get_mut(slot).ok_or(Malformed)?)?;
        }
        Ok(())
    }

    /// Renders one channel's run of rows, and gives the slot of the next run.
    fn rows(&mut self, slot: &mut Slot) -> Result<Option<usize>, Malformed> {
        let Slot { rendered: into, rows_in_appends, last_append, last_text_bytes, keys } = slot;
        while let Ok(word) = self.word() {
            match word.tag() {
                CHANNEL => return Ok(Some(word.slot())),
                END_OF_APPEND => {
                    let start = self.offset(&None)?;
                    let offsets = Offsets { end: self.offset(&start)?, start };
                    let row_count = into.rows - std::mem::replace(rows_in_appends, into.rows);
                    let joins = word.0 & MAY_JOIN != 0 && into.text.len() - last_append.start <= MAX_JOINED_BYTES;
                    if let Some(last) = into.appends.last_mut().filter(|_| joins) {
                        last.row_count += row_count;
                        last.offsets.end = offsets.end;
                    } else {
                        into.appends.push(Append { row_count, offsets });
                        last_append.start = last_append.end;
                    }
                    last_append.end = into.text.len();
                }
                LINES => {
                    let lines = Some(self.sized_bytes()?).filter(|lines| lines.ends_with(b"\n")).ok_or(Malformed)?;
                    into.text.extend_from_slice(lines);
                    into.rows += memchr::memchr_iter(b'\n', lines).count() as u64;
                }
                _ => {
                    if into.text.capacity() == 0 {
                        into.text.reserve((*last_text_bytes * 9 / 8).min(MAX_FIRST_TEXT_BYTES));
                    }
                    self.value(word, keys, &mut into.text, 0)?;
                    into.text.push(b'\n');
                    into.rows += 1;
                }
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn value(&mut self, word: Word, keys: &mut Keys, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        match word.tag() {
            NULL => out.extend_from_slice(b"null"),
            FALSE => out.extend_from_slice(b"false"),
            TRUE => out.extend_from_slice(b"true"),
            INT32 => write_integer(i32::from_le_bytes(self.bytes()?), out),
            DOUBLE => write_number(f64::from_le_bytes(self.bytes()?), out),
            STRING => self.take_text(word).map(|(text, length)| write_string(text, length, out))?,
            LITERAL => one_line(self.plain_text(word)?.as_bytes(), out)?,
            JSON => one_line(self.sized_bytes()?, out)?,
            ARRAY if depth < MAX_DEPTH => self.array(keys, out, depth + 1)?,
            OBJECT if depth < MAX_DEPTH => self.object(keys, out, depth + 1)?,
            _ => return Err(Malformed),
        }
        Ok(())
    }

    fn array(&mut self, keys: &mut Keys, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        out.push(b'[');
        loop {
            match self.word()? {
                word if word.tag() == END => break,
                word => self.value(word, keys, out, depth)?,
            }
            out.push(b',');
        }
        close(out, b']');
        Ok(())
    }

    fn object(&mut self, keys: &mut Keys, out: &mut Vec<u8>, depth: usize) -> Result<(), Malformed> {
        out.push(b'{');
        loop {
            match self.word()? {
                word if word.tag() == END => break,
                word if word.tag() == KEY => self.define_key(word, keys)?,
                word => {
                    let key = keys.short.get(word.key_id()).ok_or(Malformed)?;
                    match usize::from(key.length) {
                        length @ 1..=SHORT_KEY_BYTES => write_prefix(&key.text, length, out),
                        _ => out.extend_from_slice(keys.long(word.key_id(), key.length)?),
                    }
                    self.value(word, keys, out, depth)?;
                    out.push(b',');
                }
            }
        }
        close(out, b'}');
        Ok(())
    }

    fn define_key(&mut self, word: Word, Keys { short, long }: &mut Keys) -> Result<(), Malformed> {
        let (id, (name, length)) = (word.key_id(), self.take_text(word)?);
        short.resize(short.len().max(id + 1), ShortKey::default());
        long.resize(long.len().max(1), Vec::new());
        let text = &mut long[0];
        text.clear();
        write_string(name, length, text);
        text.push(b':');
        short[id].length = text.len().min(u8::MAX.into()) as u8;
        if text.len() <= SHORT_KEY_BYTES {
            short[id].text[..text.len()].copy_from_slice(text);
        } else if id > 0 {
            long.resize(long.len().max(id + 1), Vec::new());
            long[id] = std::mem::take(&mut long[0]);
        }
        Ok(())
    }

    fn offset(&mut self, same: &Option<Arc<str>>) -> Result<Option<Arc<str>>, Malformed> {
        let word = self.word()?;
        match word.tag() {
            NULL => Ok(None),
            SAME_OFFSET => Ok(same.clone()),
            STRING => Ok(Some(self.plain_text(word)?.into())),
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

    fn plain_text(&mut self, word: Word) -> Result<Cow<'a, str>, Malformed> {
        let text = self.take_text(word).map(|(text, length)| &text[..length])?;
        Ok(U::as_ascii(text).map_or_else(|| characters(text).collect(), Cow::Borrowed))
    }

    /// A length, and then that many bytes, padded to whole words.
    fn sized_bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.word()?.0 as usize;
        Ok(&self.words.split_off(..length.next_multiple_of(4)).ok_or(Malformed)?[..length])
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
