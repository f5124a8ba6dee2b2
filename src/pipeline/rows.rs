//! A run of consecutive rows as NDJSON text.

use std::ops::Range;
use std::sync::Arc;

use crate::core::budget::Charge;

#[derive(Debug)]
pub struct Rows {
    /// A channel numbers its rows from zero. Outcomes are reported by these numbers.
    pub range: Range<u64>,
    /// One line per row, each ending in a newline.
    pub text: Vec<u8>,
    /// If there are any, they cover every row, and the rows may be divided only between them.
    pub appends: Vec<Append>,
    pub charge: Charge,
}

/// One call on a Named channel.
#[derive(Clone, Debug)]
pub struct Append {
    pub row_count: u64,
    pub offsets: Offsets,
}

impl Append {
    /// What its offsets take in memory. JavaScript keeps the end offset too, at up to two bytes a character.
    pub fn offset_bytes(&self) -> usize {
        let Offsets { start, end } = &self.offsets;
        let own_start = start.as_ref().filter(|start| !end.as_ref().is_some_and(|end| Arc::ptr_eq(start, end)));
        own_start.map_or(0, |start| start.len()) + end.as_ref().map_or(0, |end| 3 * end.len())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    pub start: Option<Arc<str>>,
    pub end: Option<Arc<str>>,
}

/// The rows of one batch. Their text stays in parts until it is compressed, because growing it would copy it many times.
#[derive(Debug)]
pub struct Gathered {
    /// They have only the first part of the text.
    pub rows: Rows,
    pub later_text: Vec<Vec<u8>>,
    pub bytes: usize,
}

impl Gathered {
    pub fn append(&mut self, next: Rows) {
        assert_eq!(self.rows.range.end, next.range.start, "only neighbouring rows can be joined");
        self.rows.range.end = next.range.end;
        self.rows.appends.extend(next.appends);
        self.rows.charge.absorb(next.charge);
        self.bytes += next.text.len();
        self.later_text.push(next.text);
    }
}

impl Rows {
    pub fn count(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Cuts off the second half of the rows. `None` if they cannot be divided.
    pub fn halve(&mut self) -> Option<Rows> {
        let kept_appends = self.appends.len() / 2;
        let kept = match &self.appends[..] {
            [] => self.count() / 2,
            appends => appends[..kept_appends].iter().map(|append| append.row_count).sum(),
        };
        self.split_off(kept).map(|second| Rows { appends: self.appends.split_off(kept_appends), ..second })
    }

    /// Cuts off all but the first `kept` rows, whatever appends they came in. `None` if either part would be empty.
    pub fn split_off(&mut self, kept: u64) -> Option<Rows> {
        let count = Some(self.count()).filter(|count| *count > kept && kept > 0)?;
        let count_off = |bytes: usize| (bytes as u64 * (count - kept) / count) as usize;
        let overhead = count_off(self.charge.bytes().saturating_sub(self.text.len()));
        let text = self.text.split_off(start_of_row(&self.text, kept));
        self.text.shrink_to_fit();
        let charge = self.charge.split_off(text.len() + overhead, count_off(self.charge.listener_bytes));
        let range = self.range.start + kept..self.range.end;
        self.range.end = range.start;
        Some(Rows { range, text, appends: Vec::new(), charge })
    }
}

/// The offset of a row in NDJSON text, or the text's length if it has no such row.
pub fn start_of_row(text: &[u8], row: u64) -> usize {
    let Some(before) = row.checked_sub(1) else { return 0 };
    memchr::memchr_iter(b'\n', text).nth(before as usize).map_or(text.len(), |newline| newline + 1)
}
