//! A run of consecutive rows as NDJSON text.

use std::ops::Range;
use std::sync::Arc;

use super::budget::Charge;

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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    pub start: Option<Arc<str>>,
    pub end: Option<Arc<str>>,
}

impl Rows {
    pub fn append(&mut self, next: Rows) {
        assert_eq!(self.range.end, next.range.start, "only neighbouring rows can be joined");
        self.range.end = next.range.end;
        self.text.extend_from_slice(&next.text);
        self.appends.extend(next.appends);
        self.charge.absorb(next.charge);
    }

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
        let count = Some(self.count()).filter(|count| *count > kept)?;
        let cut = memchr::memchr_iter(b'\n', &self.text).nth(kept.checked_sub(1)? as usize)? + 1;
        let overhead = self.charge.bytes().saturating_sub(self.text.len()) as u64;
        let text = self.text.split_off(cut);
        self.text.shrink_to_fit();
        let charge = self.charge.split_off(text.len() + (overhead * (count - kept) / count) as usize);
        let range = self.range.start + kept..self.range.end;
        self.range.end = range.start;
        Some(Rows { range, text, appends: Vec::new(), charge })
    }
}
