//! Splits delimited text into records. `csv_core` takes any text for CSV, so this adds a check of the quotes.

use csv_core::{ReadFieldResult, ReaderBuilder};
use serde::{Deserialize, Serialize};

use crate::reader::block::Defect;
use crate::reader::pending::{BYTE_ORDER_MARK, MAX_ROW_TEXT_BYTES, Pending, count_while};

/// It bounds the memory and the time that one record takes. A sheet in Excel has this many columns.
const MAX_FIELDS: usize = 16_384;

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Dialect {
    pub separator: u8,
    /// Databases write TSV in which a quote is an ordinary character.
    pub has_quotes: bool,
    /// A space follows each separator, and is no part of the value.
    pub is_padded: bool,
}

pub struct Record<'a> {
    pub line: u64,
    pub last_line: u64,
    /// As it stands in the file, without its line end.
    pub text: &'a [u8],
    pub fields: Result<Fields<'a>, Defect>,
}

#[derive(Clone, Copy)]
pub struct Fields<'a> {
    text: &'a str,
    bounds: &'a [(usize, usize)],
}

impl<'a> Fields<'a> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a str> {
        self.bounds.iter().map(move |(start, end)| &self.text[*start..*end])
    }

    /// MS-DOS ends a file with the character 0x1a.
    pub fn are_blank(self) -> bool {
        self.text.chars().all(|character| character.is_whitespace() || character == '\x1a')
    }
}

pub struct Records {
    dialect: Dialect,
    /// Beyond so many fields, a line break in quotes is taken for a quote that was not closed.
    most_fields_with_breaks: usize,
    parser: Box<csv_core::Reader>,
    input: Pending,
    line: u64,
    /// The rest of a line that is too long for a row is still to be passed over.
    is_skipping: bool,
    unquoted: Vec<u8>,
    bounds: Vec<(usize, usize)>,
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn count_line_ends(text: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|at| !text[*at..].starts_with(b"\r\n")).count() as u64
}

impl Records {
    /// `width` is how many fields a row should have.
    pub fn new(dialect: Dialect, width: usize) -> Self {
        let parser = Box::new(ReaderBuilder::new().delimiter(dialect.separator).quoting(dialect.has_quotes).build());
        let (input, unquoted, bounds) = Default::default();
        Self {
            dialect,
            most_fields_with_breaks: 2 * width,
            parser,
            input,
            line: 1,
            is_skipping: false,
            unquoted,
            bounds,
        }
    }

    pub fn push(&mut self, piece: Option<&[u8]>) {
        match piece {
            Some(piece) => self.input.refill().extend_from_slice(piece),
            None => self.input.end(),
        }
    }

    /// `None` means that it needs more text, or has read all.
    pub fn read(&mut self) -> Option<Record<'_>> {
        if !self.input.is_worth_reading() {
            return None;
        }
        let Some(outcome) =
            self.skip_to_record().and_then(|()| self.parse()).filter(|it| it.is_ok() || self.has_line())
        else {
            self.input.await_more();
            return None;
        };
        let rest = self.input.rest();
        // Where quotes are wrong, only the first line is given up, because the next ones may be rows.
        let length = outcome
            .unwrap_or_else(|_| count_while(&rest[..rest.len().min(MAX_ROW_TEXT_BYTES)], |byte| !is_line_end(byte)));
        self.is_skipping = outcome.is_err();
        let (line, text) = (self.line, self.input.take(length));
        self.line += count_line_ends(text);
        let fields = outcome.and_then(|_| {
            let joined = &self.unquoted[..self.bounds.last().map_or(0, |(_, end)| *end)];
            // Halves of a character on both sides of a separator would be whole in the joined fields.
            let text = simdutf8::basic::from_utf8(text).and_then(|_| simdutf8::basic::from_utf8(joined));
            Ok(Fields { text: text.map_err(|_| Defect::NotUnicode)?, bounds: &self.bounds })
        });
        Some(Record { line, last_line: self.line, text, fields })
    }

    /// Whether all that would be kept of a refused line has arrived.
    fn has_line(&self) -> bool {
        let rest = self.input.rest();
        self.input.has_ended || rest.len() > MAX_ROW_TEXT_BYTES || rest.iter().copied().any(is_line_end)
    }

    fn skip_to_record(&mut self) -> Option<()> {
        if self.is_skipping {
            self.input.advance(count_while(self.input.rest(), |byte| !is_line_end(byte)));
            self.is_skipping = self.input.rest().is_empty();
        }
        loop {
            let (bytes, lines) = match self.input.rest() {
                [] | [b'\r'] => return None,
                [b'\r', b'\n', ..] => (2, 1),
                [b'\r' | b'\n', ..] => (1, 1),
                // Each of several joined files may have a mark.
                rest if rest.starts_with(BYTE_ORDER_MARK) => (BYTE_ORDER_MARK.len(), 0),
                _ => return Some(()),
            };
            self.input.advance(bytes);
            self.line += lines;
        }
    }

    /// Gives the length of the record's text.
    fn parse(&mut self) -> Option<Result<usize, Defect>> {
        let (rest, Dialect { has_quotes, is_padded, separator }) = (self.input.rest(), self.dialect);
        let text = &rest[..rest.len().min(MAX_ROW_TEXT_BYTES)];
        self.unquoted.resize(self.unquoted.len().max(text.len() + 1), 0);
        self.parser.reset();
        self.bounds.clear();
        let (mut at, mut start) = (0, 0);
        while self.bounds.len() < MAX_FIELDS {
            let spaces = count_while(&text[at..], |byte| byte == b' ' && byte != separator);
            let is_quoted = has_quotes && text.get(at + spaces) == Some(&b'"');
            at += if is_quoted { spaces } else { 0 };
            // The parser would take an empty slice for the end of the file.
            let field = (at < text.len()).then(|| self.parser.read_field(&text[at..], &mut self.unquoted[start..]));
            let Some((ReadFieldResult::Field { record_end }, read, written)) = field else {
                let is_over = self.input.has_ended || text.len() < rest.len();
                let has_line_end = || text.iter().copied().any(is_line_end);
                return is_over.then(|| Err(if has_line_end() { Defect::BadQuotes } else { Defect::TooLarge }));
            };
            let value = &self.unquoted[start..start + written];
            // Lines such as `1,12","a` would each start a record that runs on through all the others.
            if self.bounds.len() >= self.most_fields_with_breaks && value.iter().copied().any(is_line_end) {
                return Some(Err(Defect::BadQuotes));
            }
            let (skipped, length) = if is_quoted {
                let Some(length) = quoted_length(&text[at..at + read - 1], value) else {
                    return Some(Err(Defect::BadQuotes));
                };
                (0, length)
            } else if is_padded {
                (value.len() - value.trim_ascii_start().len(), value.trim_ascii().len())
            } else {
                (0, written)
            };
            self.bounds.push((start + skipped, start + skipped + length));
            (at, start) = (at + read, start + skipped + length);
            if record_end {
                return Some(Ok(at - 1));
            }
        }
        Some(Err(Defect::TooLarge))
    }
}

/// The value's length, if the field is the value in quotes with its own quotes doubled, and perhaps spaces after that.
fn quoted_length(field: &[u8], value: &[u8]) -> Option<usize> {
    let quoted = field.trim_ascii_end();
    let length = value.len().checked_sub(field.len() - quoted.len())?;
    let quotes = value.iter().filter(|byte| **byte == b'"').count();
    (quoted.ends_with(b"\"") && quoted.len() == length + quotes + 2).then_some(length)
}

/// One of a file's first records, from which the command tells its separator and its header.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct HeadRecord {
    line: u64,
    last_line: u64,
    /// There are none if it cannot be read.
    fields: Option<Vec<String>>,
}

/// Gives up to `count` records that are not blank, from `first_line` on.
pub fn head_records(text: &str, is_whole: bool, dialect: Dialect, first_line: u64, count: usize) -> Vec<HeadRecord> {
    let (mut records, mut head) = (Records::new(dialect, MAX_FIELDS), Vec::new());
    records.push(Some(text.as_bytes()));
    if is_whole {
        records.push(None);
    }
    while let Some(Record { line, last_line, fields, .. }) = records.read().filter(|_| head.len() < count) {
        if line >= first_line && !fields.is_ok_and(Fields::are_blank) {
            let fields = fields.ok().map(|fields| fields.iter().map(str::to_owned).collect());
            head.push(HeadRecord { line, last_line, fields });
        }
    }
    head
}
