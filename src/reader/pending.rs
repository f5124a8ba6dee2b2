//! Text that has been pushed and not yet read.

/// The most text that one row may take in a file. It is above the limit on a row, because a file may add white space.
pub const MAX_ROW_TEXT_BYTES: usize = 32 << 20;
/// An unfinished row is scanned again from its start. Past this size, that waits until the text has doubled.
const LARGE_ROW_BYTES: usize = 256 << 10;
pub const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

#[derive(Default)]
pub struct Pending {
    text: Vec<u8>,
    at: usize,
    awaited_bytes: usize,
    pub has_ended: bool,
}

impl Pending {
    pub fn rest(&self) -> &[u8] {
        &self.text[self.at..]
    }

    pub fn advance(&mut self, bytes: usize) {
        self.at += bytes;
    }

    pub fn take(&mut self, bytes: usize) -> &[u8] {
        self.advance(bytes);
        &self.text[self.at - bytes..self.at]
    }

    /// Drops what has been read, and gives the rest to add to.
    pub fn refill(&mut self) -> &mut Vec<u8> {
        self.text.drain(..std::mem::take(&mut self.at));
        &mut self.text
    }

    /// A last line end spares the parsers a case of their own for the last row.
    pub fn end(&mut self) {
        self.refill().push(b'\n');
        self.has_ended = true;
    }

    /// Notes that the rest is too little to go on with.
    pub fn await_more(&mut self) {
        let bytes = self.rest().len();
        self.awaited_bytes = if bytes > LARGE_ROW_BYTES { (2 * bytes).min(MAX_ROW_TEXT_BYTES).max(bytes) } else { 0 };
    }

    pub fn is_worth_reading(&mut self) -> bool {
        if self.has_ended || self.rest().len() > self.awaited_bytes {
            self.awaited_bytes = 0;
        }
        self.awaited_bytes == 0
    }
}

/// How many bytes at the front of `text` pass the test.
#[inline(always)]
pub fn count_while(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|byte| !test(*byte)).unwrap_or(text.len())
}
