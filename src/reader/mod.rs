//! Turns the text of a user's file into blocks of checked NDJSON, for `snowfeed send` and `init`.
//!
//! It does no I/O: the command pushes UTF-8 in pieces and takes blocks. Where a piece ends never changes what is found,
//! which is what lets a load resume at a row.

pub mod block;
pub mod csv;
pub mod decompress;
pub mod json;
mod pending;

use serde::Deserialize;

use block::{Block, Blocks};

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Format {
    Json {
        /// The path to the array of rows within each top-level value.
        rows_at: Option<String>,
        /// A pipe may fall silent, so its rows are not held back to look far past a broken one.
        is_live: bool,
    },
    Csv {
        layout: csv::Layout,
        readings: Vec<csv::Reading>,
    },
    /// Gives no rows, and gathers what the columns hold.
    CsvSurvey {
        layout: csv::Layout,
    },
}

enum Parser {
    Json(json::Splitter),
    Csv(csv::Converter),
    CsvSurvey(csv::Surveyor),
}

pub struct Reader {
    parser: Parser,
    blocks: Blocks,
}

impl Reader {
    /// It keeps up to `kept_bytes` of the text of each refused row.
    pub fn new(format: Format, kept_bytes: usize) -> Self {
        let parser = match format {
            Format::Json { rows_at, is_live } => Parser::Json(json::Splitter::new(rows_at, is_live)),
            Format::Csv { layout, readings } => Parser::Csv(csv::Converter::new(layout, readings)),
            Format::CsvSurvey { layout } => Parser::CsvSurvey(csv::Surveyor::new(layout)),
        };
        Self { parser, blocks: Blocks::new(kept_bytes) }
    }

    /// `None` ends the input.
    pub fn push(&mut self, piece: Option<&[u8]>) {
        match &mut self.parser {
            Parser::Json(splitter) => splitter.push(piece, &mut self.blocks),
            Parser::Csv(converter) => converter.push(piece),
            Parser::CsvSurvey(surveyor) => surveyor.push(piece),
        }
    }

    /// `None` means that it needs more text, or has read all.
    pub fn next_block(&mut self) -> Option<Block> {
        let blocks = &mut self.blocks;
        match &mut self.parser {
            Parser::Json(splitter) => while !blocks.is_full() && splitter.step(blocks) {},
            Parser::Csv(converter) => while !blocks.is_full() && converter.step(blocks) {},
            Parser::CsvSurvey(_) => {}
        }
        blocks.take()
    }

    pub fn survey(&self) -> Option<&csv::Survey> {
        if let Parser::CsvSurvey(surveyor) = &self.parser { Some(&surveyor.survey) } else { None }
    }

    /// The line on which the text of a JSON file has ended.
    pub fn last_line(&self) -> Option<u64> {
        if let Parser::Json(splitter) = &self.parser { Some(splitter.last_line()) } else { None }
    }
}
