//! What a reader gives: runs of good rows, and the problems among them.

use std::collections::VecDeque;

use serde::Serialize;

use crate::pipeline::compress::{Body, Compression};
use crate::snowflake::pipe::MAX_BODY_BYTES;

/// A block stays in the CPU's cache on its way to a batch.
const BLOCK_BYTES: usize = 160 << 10;
const MOST_PROBLEMS: usize = 1000;
/// Such a row gets a block of its own. A Named channel cannot divide a block, so each must fit a request.
const LARGE_ROW_BYTES: usize = 1 << 20;
const MAX_ROW_BYTES: usize = 15 << 20;

/// The command puts it into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Defect {
    NotUnicode,
    TooLarge,
    TooDeep,
    NotAnObject,
    /// Its quotes or brackets do not balance.
    Unbalanced,
    /// They balance, and something else is wrong.
    NotJson,
    CutShort,
    OpenArray,
    NoRowsAtPath,
    BrokenWrapper,
    BadQuotes,
    WrongLength {
        fields: usize,
    },
    Totals,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "RowProblem"))]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    pub defect: Defect,
    pub line: u64,
    /// The last line that was skipped with it.
    pub last_line: u64,
    /// Where the skipping began, counted from 1, if it took the rest of an array's only line.
    pub from_byte: Option<usize>,
    /// How much of the block's `refused` is this row's.
    pub text_bytes: usize,
}

impl Problem {
    pub fn new(defect: Defect, line: u64) -> Self {
        Self { defect, line, last_line: line, from_byte: None, text_bytes: 0 }
    }
}

#[derive(Debug, Default)]
pub struct Block {
    /// One compact object on each line.
    pub text: Vec<u8>,
    /// For each row, the line of the file on which it starts, counted from 1.
    pub lines: Vec<u64>,
    pub problems: Vec<Problem>,
    /// The text of the problems' rows, end to end.
    pub refused: Vec<u8>,
}

pub struct Blocks {
    pub kept_bytes: usize,
    open: Block,
    ready: VecDeque<Block>,
}

impl Blocks {
    pub fn new(kept_bytes: usize) -> Self {
        Self { kept_bytes, open: Block::default(), ready: VecDeque::new() }
    }

    /// Where to write a row, before `end_row`.
    pub fn text(&mut self) -> &mut Vec<u8> {
        if self.open.text.capacity() == 0 {
            self.open.text.reserve(BLOCK_BYTES + BLOCK_BYTES / 8);
        }
        &mut self.open.text
    }

    pub fn end_row(&mut self, start: usize, line: u64) {
        self.open.text.push(b'\n');
        if self.open.text.len() - start < LARGE_ROW_BYTES {
            return self.open.lines.push(line);
        }
        let text = self.open.text.split_off(start);
        let row = &text[..text.len() - 1];
        if row.len() > MAX_ROW_BYTES || Body::compress(&text, Compression::Zstd).bytes.len() > MAX_BODY_BYTES {
            return self.refuse(Problem::new(Defect::TooLarge, line), row);
        }
        let earlier = self.take_open();
        self.ready.extend(earlier.into_iter().chain([Block { text, lines: vec![line], ..Block::default() }]));
    }

    pub fn refuse(&mut self, problem: Problem, text: &[u8]) {
        let text_bytes = text.len().min(self.kept_bytes);
        self.open.refused.extend_from_slice(&text[..text_bytes]);
        self.open.problems.push(Problem { text_bytes, ..problem });
    }

    pub fn is_full(&self) -> bool {
        let Block { text, problems, refused, .. } = &self.open;
        text.len() + refused.len() >= BLOCK_BYTES || problems.len() >= MOST_PROBLEMS || !self.ready.is_empty()
    }

    pub fn take(&mut self) -> Option<Block> {
        self.ready.pop_front().or_else(|| self.take_open())
    }

    fn take_open(&mut self) -> Option<Block> {
        (!self.open.lines.is_empty() || !self.open.problems.is_empty()).then(|| std::mem::take(&mut self.open))
    }
}
