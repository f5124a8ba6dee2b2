//! Turns the records of a CSV or TSV file into rows whose values are text.

mod clock;
mod column;
mod dates;
mod headers;
mod numbers;
mod records;
mod survey;

use serde::Deserialize;

use super::block::{Blocks, Defect, Problem};
use crate::pipeline::raw_json;
use dates::Date;
pub use dates::DateOrder;
pub use numbers::DecimalMark;
use numbers::Number;
pub use records::{Dialect, HeadRecord, head_records};
use records::{Fields, Record, Records};
pub use survey::{Survey, Surveyor};

/// Where the table is in its file.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    pub dialect: Dialect,
    /// A column with an empty name, or beyond the last, is left out.
    pub names: Vec<String>,
    /// How many fields a row has.
    pub width: usize,
    /// The first line after the header.
    pub first_line: u64,
    pub totals_line: Option<u64>,
}

enum Line<'a> {
    Row(Fields<'a>),
    /// It is blank, or above the rows.
    Skipped,
    /// Joined files repeat their header.
    Header,
    Bad(Defect),
}

impl Layout {
    fn line_of<'a>(&self, record: &Record<'a>) -> Line<'a> {
        match record.fields {
            _ if record.line < self.first_line => Line::Skipped,
            Err(defect) => Line::Bad(defect),
            Ok(fields) if fields.are_blank() => Line::Skipped,
            Ok(fields) if self.names.len() > 1 && fields.iter().map(str::trim).eq(&self.names) => Line::Header,
            Ok(fields) if fields.iter().len() != self.width => {
                Line::Bad(Defect::WrongLength { fields: fields.iter().len() })
            }
            Ok(_) if self.totals_line.is_some_and(|line| record.line >= line) => Line::Bad(Defect::Totals),
            Ok(fields) => Line::Row(fields),
        }
    }
}

/// How to read one column. A field that does not fit is sent as it is.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reading {
    Text,
    /// The mark decides only for a number that can be read with either.
    Number {
        mark: DecimalMark,
    },
    /// The order decides only for a date that can be read in several.
    Date {
        order: Option<DateOrder>,
        first_year: u16,
    },
    /// The text of an object or an array is sent as that.
    Json,
}

impl Reading {
    fn write(self, field: &str, out: &mut Vec<u8>) {
        let field = if matches!(self, Self::Number { .. } | Self::Date { .. }) { field.trim() } else { field };
        if field.is_empty() {
            out.extend_from_slice(b"null");
        } else if self.write_converted(field, out).is_none() {
            write_text(field, out);
        }
    }

    fn write_converted(self, field: &str, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Text => return None,
            Self::Number { mark } => {
                let number = Number::read(field, mark).or_else(|| Number::read(field, mark.other()))?;
                out.push(b'"');
                number.write(out);
                out.push(b'"');
            }
            Self::Date { order, first_year } => {
                let date = Date::read(Some(field).filter(|field| !dates::is_iso(field))?)?;
                let day = date.resolve(order, first_year.into()).filter(|_| !date.has_other_text())?;
                out.push(b'"');
                date.write(day, out);
                out.push(b'"');
            }
            Self::Json => {
                const ROW_START: &[u8] = br#"{"":"#;
                // Alone it must be one value, and within a row it must not be too deep.
                serde_json::from_str::<serde::de::IgnoredAny>(field).ok().filter(|_| field.starts_with(['{', '[']))?;
                let mut row = [ROW_START, field.as_bytes(), b"}"].concat();
                let length = raw_json::compact(&mut row).ok()?;
                out.extend_from_slice(&row[ROW_START.len()..length - 1]);
            }
        }
        Some(())
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing into memory cannot fail");
}

pub struct Converter {
    records: Records,
    layout: Layout,
    /// By field: `"name":` and its reading, unless it is left out.
    columns: Vec<Option<(Vec<u8>, Reading)>>,
}

impl Converter {
    pub fn new(layout: Layout, readings: Vec<Reading>) -> Self {
        let columns = layout.names.iter().zip(readings).map(|(name, reading)| {
            let mut key = Vec::new();
            write_text(name, &mut key);
            key.push(b':');
            (!name.is_empty()).then_some((key, reading))
        });
        Self { records: Records::new(layout.dialect, layout.width), columns: columns.collect(), layout }
    }

    pub fn push(&mut self, piece: Option<&[u8]>) {
        self.records.push(piece);
    }

    /// Takes one record. It gives false if that needs more text.
    pub fn step(&mut self, blocks: &mut Blocks) -> bool {
        let Some(record) = self.records.read() else { return false };
        match self.layout.line_of(&record) {
            Line::Row(fields) => {
                let out = blocks.text();
                let start = out.len();
                out.push(b'{');
                for (column, field) in self.columns.iter().zip(fields.iter()) {
                    let Some((key, reading)) = column else { continue };
                    out.extend((out.len() > start + 1).then_some(b','));
                    out.extend_from_slice(key);
                    reading.write(field, out);
                }
                out.push(b'}');
                blocks.end_row(start, record.line);
            }
            Line::Bad(defect) => {
                blocks
                    .refuse(Problem { last_line: record.last_line, ..Problem::new(defect, record.line) }, record.text);
            }
            Line::Skipped | Line::Header => {}
        }
        true
    }
}
