//! Finds where a broken row ends, so that it costs only itself and none of its nested objects passes for a row.

use crate::reader::block::{Defect, Problem};
use crate::reader::pending::{MAX_ROW_TEXT_BYTES, Pending};

/// Brackets are followed this deep, which bounds memory. It is far beyond what a row may have.
pub const MAX_FOLLOWED_DEPTH: usize = 10_000;
/// This many whole lines after a broken row are taken for NDJSON, whatever follows them.
const MOST_LINES_AHEAD: usize = 100;

pub enum Extent {
    Ends(usize),
    Incomplete,
    Broken(Defect),
}

/// Follows strings and brackets through text that may be broken.
#[derive(Default)]
pub struct Brackets {
    open: Vec<u8>,
    /// The last byte that is not white space.
    last: u8,
    pub is_in_string: bool,
    is_escaped: bool,
    pub defect: Option<Defect>,
}

impl Brackets {
    /// A string ends with its line at the latest.
    #[inline]
    pub fn read(&mut self, byte: u8) {
        if byte > b' ' {
            self.last = byte;
        }
        let was_escaped = std::mem::take(&mut self.is_escaped);
        match byte {
            b'\n' => self.is_in_string = false,
            _ if was_escaped => {}
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => self.is_escaped = byte == b'\\',
            _ if self.defect.is_some() => {}
            b'{' | b'[' if self.open.len() == MAX_FOLLOWED_DEPTH => self.defect = Some(Defect::TooDeep),
            b'{' | b'[' => self.open.push(byte),
            b'}' | b']' => {
                let opener = if byte == b'}' { b'{' } else { b'[' };
                self.defect = (self.open.pop() != Some(opener)).then_some(Defect::Unbalanced);
            }
            _ => {}
        }
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Whether an object could be nested here.
    pub fn expects_value(&self) -> bool {
        matches!((self.last, self.open.last()), (b'[' | b':', _) | (b',', Some(b'[')))
    }

    pub fn expects_key(&self) -> bool {
        matches!((self.last, self.open.last()), (b'{' | b',', Some(b'{')))
    }

    fn are_balanced(&self) -> bool {
        self.open.is_empty() && self.defect.is_none() && self.last != b':'
    }
}

/// It checks only enough grammar to notice that a row was cut short and that the next one has begun.
pub fn extent_of_value(text: &[u8]) -> Extent {
    let (mut brackets, mut has_left_first_line) = (Brackets::default(), false);
    for (at, &byte) in text.iter().enumerate() {
        let was_in_string = brackets.is_in_string;
        match byte {
            b'\n' if was_in_string => return Extent::Broken(Defect::Unbalanced),
            _ if was_in_string => {}
            b',' | b']' | b'\n' if brackets.depth() == 0 && at > 0 => return Extent::Ends(at),
            b'{' | b'[' if has_left_first_line && !brackets.expects_value() => {
                return Extent::Broken(Defect::Unbalanced);
            }
            b'\n' => has_left_first_line = true,
            _ => {}
        }
        brackets.read(byte);
        if let Some(defect) = brackets.defect {
            return Extent::Broken(defect);
        } else if !was_in_string && matches!(byte, b'}' | b']') && brackets.depth() == 0 {
            return Extent::Ends(at + 1);
        }
    }
    Extent::Incomplete
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Indented,
    /// It has several lines and no indentation.
    Flat,
}

/// A broken row whose end is still being looked for.
pub struct BadRow {
    pub problem: Problem,
    pub column: usize,
    pub text: Vec<u8>,
    pub is_at_line_start: bool,
    /// Whether it is laid out over several lines, so that a deeper line belongs to it.
    is_block: bool,
    /// This is unknown until a second line shows it.
    layout: Option<Layout>,
    brackets: Brackets,
}

impl BadRow {
    pub fn new(problem: Problem, column: usize, is_indented: bool) -> Self {
        let (layout, brackets) = (is_indented.then_some(Layout::Indented), Brackets::default());
        Self { problem, column, text: Vec::new(), is_at_line_start: false, is_block: false, layout, brackets }
    }

    /// Takes one of its lines, or a part of one.
    pub fn read(&mut self, part: &[u8], kept_bytes: usize) {
        if let Some(last) = part.trim_ascii_end().last().filter(|_| self.problem.last_line == self.problem.line) {
            self.is_block = matches!(last, b'{' | b'[');
        }
        self.is_at_line_start = part.ends_with(b"\n");
        if self.layout != Some(Layout::Indented) {
            part.iter().for_each(|byte| self.brackets.read(*byte));
        }
        self.keep(part, kept_bytes);
    }

    pub fn keep(&mut self, part: &[u8], kept_bytes: usize) {
        self.text.extend_from_slice(&part[..part.len().min(kept_bytes - self.text.len())]);
    }

    /// Whether the line that the input is at belongs to the row, or `None` if that needs more text. Indentation tells,
    /// or else the brackets. In doubt it belongs.
    pub fn goes_on(&mut self, input: &Pending, line: u64, column: usize, is_live: bool) -> Option<bool> {
        let Some(&first) = input.rest().first() else { return input.has_ended.then_some(false) };
        let is_nested = self.is_block && column > self.column;
        if self.layout.is_none() && is_nested {
            self.layout = Some(Layout::Indented);
        } else if self.layout.is_none() {
            let is_key = self.brackets.expects_key() && !b"{[]".contains(&first);
            let is_flat = is_key || (self.brackets.expects_value() && !is_at_ndjson(input, is_live)?);
            self.layout = is_flat.then_some(Layout::Flat);
        }
        let is_unfinished = self.layout == Some(Layout::Flat) && !self.brackets.are_balanced();
        let goes_on = is_unfinished || is_nested || matches!(first, b'"' | b'}');
        if goes_on {
            (self.is_block, self.is_at_line_start, self.problem.last_line) = (true, false, line);
        }
        Some(goes_on)
    }
}

/// Tells the rows after a line that was cut short from the items of a nested array, which have commas and an end.
fn is_at_ndjson(input: &Pending, is_live: bool) -> Option<bool> {
    let rest = input.rest();
    let text = &rest[..rest.len().min(MAX_ROW_TEXT_BYTES)];
    let whole_lines = &text[..memchr::memrchr(b'\n', text).unwrap_or(0)];
    let mut lone_lines = 0;
    for line in whole_lines.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()) {
        match line {
            [b']' | b'}' | b'"' | b',', ..] | [b'{', .., b'}', b','] => return Some(false),
            [b'{', .., last] if !b",:[{".contains(last) && lone_lines < MOST_LINES_AHEAD => lone_lines += 1,
            _ => return Some(lone_lines > 0),
        }
    }
    (input.has_ended || text.len() < rest.len() || (is_live && lone_lines >= 2)).then_some(lone_lines > 0)
}
