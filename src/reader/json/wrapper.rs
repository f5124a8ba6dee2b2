//! Leaves only the arrays at one path, such as `data.items`, by blanking the text around them. Lines keep their numbers.

use super::recovery::Brackets;
use super::{END_OF_FILE, RECORD_SEPARATOR};
use crate::reader::block::{Blocks, Defect, Problem};
use crate::reader::pending::BYTE_ORDER_MARK;

/// A longer key is on no path that a command line names.
const MAX_KEY_BYTES: usize = 4096;

/// An open bracket around the rows.
struct Level {
    /// How much of the path leads to it, if it is on the path at all.
    matched: Option<usize>,
    is_array: bool,
    /// The line on which it began, until rows have been found in it or their lack has been reported.
    rowless_since: Option<u64>,
}

pub struct Wrapper {
    path: String,
    brackets: Brackets,
    levels: Vec<Level>,
    /// How much of the path leads to the value that comes next.
    next_matched: Option<usize>,
    /// The key that is being read, from its opening quote.
    key: Option<Vec<u8>>,
    is_in_rows: bool,
    line: u64,
    is_broken: bool,
}

impl Wrapper {
    pub fn new(path: String) -> Self {
        Self {
            path: path + ".",
            brackets: Brackets::default(),
            levels: Vec::new(),
            next_matched: Some(0),
            key: None,
            is_in_rows: false,
            line: 1,
            is_broken: false,
        }
    }

    pub fn blank_out(&mut self, text: &mut [u8], blocks: &mut Blocks) {
        for byte in text {
            let was_in_rows = self.is_in_rows;
            if !self.is_broken && !self.read(*byte, blocks) {
                (self.is_broken, self.is_in_rows) = (true, false);
                blocks.refuse(Problem::new(Defect::BrokenWrapper, self.line), &[]);
            }
            if *byte == b'\n' {
                self.line += 1;
            } else if !was_in_rows && !self.is_in_rows {
                *byte = b' ';
            }
        }
    }

    /// An end within the rows is the splitter's to report.
    pub fn end(&self, blocks: &mut Blocks) {
        if !self.is_broken && !self.is_in_rows && !self.levels.is_empty() {
            blocks.refuse(Problem::new(Defect::BrokenWrapper, self.line), &[]);
        }
    }

    /// Gives false where the structure is lost. A stray bracket in a row would otherwise hide the later rows.
    #[inline]
    fn read(&mut self, byte: u8, blocks: &mut Blocks) -> bool {
        if self.is_in_rows {
            self.brackets.read(byte);
            self.is_in_rows = self.brackets.depth() > self.levels.len();
            return self.brackets.defect.is_none();
        }
        let Brackets { is_in_string, .. } = self.brackets;
        let (expects_key, expects_value) = (self.brackets.expects_key(), self.brackets.expects_value());
        self.brackets.read(byte);
        match byte {
            b'\n' if is_in_string => return false,
            _ if is_in_string => self.read_string(byte),
            b' ' | b'\t' | b'\n' => {}
            b'{' | b'[' if self.levels.is_empty() => {
                self.next_matched = Some(0);
                self.open(byte);
            }
            _ if self.levels.is_empty() => {
                return matches!(byte, b',' | END_OF_FILE | RECORD_SEPARATOR) || BYTE_ORDER_MARK.contains(&byte);
            }
            b'"' if expects_key => self.key = Some(vec![byte]),
            b'{' | b'[' if !expects_value => return false,
            b'[' if self.next_matched == Some(self.path.len()) => {
                self.is_in_rows = true;
                self.settle_levels();
            }
            // An array on the way counts as each of its items.
            b'{' | b'[' => self.open(byte),
            b'}' | b']' => self.close(blocks),
            _ if expects_key => return false,
            _ => {}
        }
        self.brackets.defect.is_none()
    }

    fn open(&mut self, bracket: u8) {
        self.levels.push(Level {
            matched: self.next_matched,
            is_array: bracket == b'[',
            rowless_since: Some(self.line),
        });
    }

    /// Each top-level value must lead to rows, and so must each item of an array on the way.
    fn close(&mut self, blocks: &mut Blocks) {
        let closed = self.levels.pop();
        self.next_matched = self.matched();
        let must_have_rows = self.levels.last().is_none_or(|outer| outer.is_array && outer.matched.is_some());
        if let Some(line) = closed.and_then(|level| level.rowless_since).filter(|_| must_have_rows) {
            blocks.refuse(Problem::new(Defect::NoRowsAtPath, line), &[]);
            self.settle_levels();
        }
    }

    fn settle_levels(&mut self) {
        self.levels.iter_mut().for_each(|level| level.rowless_since = None);
    }

    fn matched(&self) -> Option<usize> {
        self.levels.last()?.matched
    }

    fn read_string(&mut self, byte: u8) {
        if let Some(key) = self.key.as_mut().filter(|key| key.len() < MAX_KEY_BYTES) {
            key.push(byte);
        }
        if let Some(key) = self.key.take_if(|_| !self.brackets.is_in_string) {
            let name = serde_json::from_slice::<String>(&key).ok();
            self.next_matched = name.zip(self.matched()).and_then(|(name, matched)| {
                let rest = self.path[matched..].strip_prefix(&name)?.strip_prefix('.')?;
                Some(self.path.len() - rest.len())
            });
        }
    }
}
