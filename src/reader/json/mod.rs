//! Cuts JSON text into rows: NDJSON, arrays of objects, or objects one after another, in any layout.
//!
//! Streaming JSON parsers stop at the first error. This goes on with the next row.

pub mod check;
mod recovery;
mod wrapper;

use super::block::{Blocks, Defect, Problem};
use super::pending::{BYTE_ORDER_MARK, MAX_ROW_TEXT_BYTES, Pending, count_while};
use crate::pipeline::raw_json::{self, BadJson};
use check::Checker;
use recovery::{BadRow, Extent, extent_of_value};
use wrapper::Wrapper;

/// Joined files bring their end-of-file marks along, and JSON text sequences have separators.
const END_OF_FILE: u8 = 0x1a;
const RECORD_SEPARATOR: u8 = 0x1e;
/// Blanks that follow a bracket or a row are searched this far for what comes next.
const MOST_BLANKS: usize = 1 << 20;

pub struct Splitter {
    /// Its line ends are all LF.
    input: Pending,
    follows_cr: bool,
    is_live: bool,
    wrapper: Option<Wrapper>,
    checker: Checker,
    line: u64,
    column: usize,
    has_lone_rows: bool,
    /// Where the top-level array that is being read began.
    array_line: Option<u64>,
    bad_row: Option<BadRow>,
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// The first byte that is not to be skipped, or `None` if that needs more text.
fn first_after(text: &[u8], is_skipped: impl Fn(u8) -> bool) -> Option<u8> {
    let skipped = count_while(&text[..text.len().min(MOST_BLANKS)], is_skipped);
    if skipped == MOST_BLANKS { Some(b'\n') } else { text.get(skipped).copied() }
}

impl Splitter {
    pub fn new(rows_at: Option<String>, is_live: bool) -> Self {
        Self {
            input: Pending::default(),
            follows_cr: false,
            is_live,
            wrapper: rows_at.map(Wrapper::new),
            checker: Checker::default(),
            line: 1,
            column: 0,
            has_lone_rows: false,
            array_line: None,
            bad_row: None,
        }
    }

    /// The newline that ends the input is not the file's own.
    pub fn last_line(&self) -> u64 {
        self.line - u64::from(self.input.has_ended)
    }

    pub fn push(&mut self, piece: Option<&[u8]>, blocks: &mut Blocks) {
        let Some(mut piece) = piece else {
            self.wrapper.iter().for_each(|wrapper| wrapper.end(blocks));
            return self.input.end();
        };
        let text = self.input.refill();
        let start = text.len();
        while let Some(&first) = piece.first() {
            piece = &piece[usize::from(self.follows_cr && first == b'\n')..];
            let cr = memchr::memchr(b'\r', piece);
            text.extend_from_slice(&piece[..cr.unwrap_or(piece.len())]);
            text.extend(cr.map(|_| b'\n'));
            piece = cr.map_or(&[], |cr| &piece[cr + 1..]);
            self.follows_cr = cr.is_some();
        }
        if let Some(wrapper) = &mut self.wrapper {
            wrapper.blank_out(&mut text[start..], blocks);
        }
    }

    /// Takes one row, bracket or skipped line. It gives false if that needs more text.
    pub fn step(&mut self, blocks: &mut Blocks) -> bool {
        if !self.input.is_worth_reading() {
            return false;
        }
        if (if self.bad_row.is_some() { self.skip(blocks) } else { self.take(blocks) }).is_some() {
            return true;
        }
        self.input.await_more();
        if let Some(line) = self.array_line.take_if(|_| self.input.has_ended) {
            blocks.refuse(Problem::new(Defect::OpenArray, line), &[]);
        }
        false
    }

    fn take(&mut self, blocks: &mut Blocks) -> Option<()> {
        let is_filler = |byte| matches!(byte, b' ' | b'\t' | b'\n' | b',' | END_OF_FILE | RECORD_SEPARATOR);
        self.advance(count_while(self.input.rest(), is_filler));
        let (text, is_in_array) = (self.input.rest(), self.array_line.is_some());
        match *text.first()? {
            0xef if text.starts_with(BYTE_ORDER_MARK) => self.advance(BYTE_ORDER_MARK.len()),
            0xef if BYTE_ORDER_MARK.starts_with(text) => return None,
            b']' if is_in_array => {
                self.array_line = None;
                self.advance(1);
            }
            // Among NDJSON, `[1, 2]` or `[INFO] started` is one bad line.
            b'[' if !is_in_array && self.has_lone_rows && !b"{\n".contains(&first_after(&text[1..], is_blank)?) => {
                self.give_up(Defect::NotAnObject);
            }
            b'[' if !is_in_array => {
                self.array_line = Some(self.line);
                self.advance(1);
            }
            first if first != b'{' && !is_in_array => self.give_up(Defect::NotAnObject),
            _ => {
                let start = blocks.text().len();
                let outcome = self.take_value(blocks, start);
                if outcome != Some(Ok(())) {
                    blocks.text().truncate(start);
                }
                if let Err(defect) = outcome? {
                    self.give_up(defect);
                }
            }
        }
        Some(())
    }

    /// An error means that the value's end is not known. A bad value whose end is known is refused here.
    fn take_value(&mut self, blocks: &mut Blocks, start: usize) -> Option<Result<(), Defect>> {
        let rest = self.input.rest();
        let text = &rest[..rest.len().min(MAX_ROW_TEXT_BYTES)];
        let checked = self.checker.copy_object(text, blocks.text());
        let end = match checked.map_or_else(|| extent_of_value(text), Extent::Ends) {
            Extent::Ends(end) => end,
            Extent::Broken(defect) => return Some(Err(defect)),
            Extent::Incomplete if text.len() < rest.len() => return Some(Err(Defect::TooLarge)),
            Extent::Incomplete => return self.input.has_ended.then_some(Err(Defect::CutShort)),
        };
        if self.array_line.is_none() {
            // With a brace too many, the start of a row would pass for all of it.
            let next = first_after(&rest[end..], |byte| is_blank(byte) || byte == b',')?;
            if !matches!(next, b'\n' | b'{' | END_OF_FILE | RECORD_SEPARATOR | 0xef) {
                return Some(Err(Defect::Unbalanced));
            }
            self.has_lone_rows = true;
        }
        let value = &text[..end];
        match if checked.is_some() { Ok(()) } else { copy_with_care(value, blocks.text(), start) } {
            Ok(()) => blocks.end_row(start, self.line),
            // This is a key whose row lost its opening brace. The value on the next line is no row.
            Err(_) if value.trim_ascii_end().ends_with(b":") => return Some(Err(Defect::Unbalanced)),
            // Brackets that balance across lines may belong to different rows.
            Err(Defect::NotJson) if value.contains(&b'\n') => return Some(Err(Defect::NotJson)),
            Err(defect) => {
                blocks.text().truncate(start);
                blocks.refuse(Problem::new(defect, self.line), value);
            }
        }
        self.advance(end);
        Some(Ok(()))
    }

    fn give_up(&mut self, defect: Defect) {
        let starts_with_key = self.column > 0 && self.input.rest().starts_with(b"\"");
        self.bad_row = Some(BadRow::new(Problem::new(defect, self.line), self.column, starts_with_key));
    }

    /// Skips one line of a broken row, or reports the row once the next line is not a part of it.
    fn skip(&mut self, blocks: &mut Blocks) -> Option<()> {
        if self.bad_row.as_ref()?.is_at_line_start {
            let blanks = count_while(self.input.rest(), |byte| is_blank(byte) || byte == b'\n');
            self.bad_row.as_mut()?.keep(&self.input.rest()[..blanks], blocks.kept_bytes);
            self.advance(blanks);
            if !self.bad_row.as_mut()?.goes_on(&self.input, self.line, self.column, self.is_live)? {
                let BadRow { mut problem, column, text, .. } = self.bad_row.take()?;
                if problem.last_line == problem.line && self.array_line == Some(problem.line) {
                    problem.from_byte = Some(column + 1);
                    // The array's closing bracket may have gone with its line.
                    self.array_line.take_if(|_| matches!(self.input.rest().first(), None | Some(b'[')));
                }
                blocks.refuse(problem, text.trim_ascii_end());
                return Some(());
            }
        }
        let text = self.input.rest();
        let newline = memchr::memchr(b'\n', text);
        let skipped = &text[..newline.map_or(text.len(), |newline| newline + 1)];
        self.bad_row.as_mut()?.read(skipped, blocks.kept_bytes);
        self.advance(skipped.len());
        newline.map(drop)
    }

    fn advance(&mut self, bytes: usize) {
        self.column += bytes;
        for newline in memchr::memchr_iter(b'\n', &self.input.rest()[..bytes]) {
            (self.line, self.column) = (self.line + 1, bytes - newline - 1);
        }
        self.input.advance(bytes);
    }
}

/// For a value that the quick check did not pass. It may only have a repeated key, or half a surrogate pair.
fn copy_with_care(value: &[u8], out: &mut Vec<u8>, start: usize) -> Result<(), Defect> {
    out.truncate(start);
    if !value.starts_with(b"{") {
        return Err(Defect::NotAnObject);
    }
    out.extend_from_slice(value);
    let length = raw_json::compact(&mut out[start..]).map_err(|problem| match problem {
        BadJson::NotUtf8(_) => Defect::NotUnicode,
        BadJson::Syntax(_) | BadJson::NotAnObject => Defect::NotJson,
        BadJson::TooDeep => Defect::TooDeep,
    })?;
    out.truncate(start + length);
    Ok(())
}
