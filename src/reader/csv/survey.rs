//! Counts what a file holds. From that the command settles how to read it, or asks.

use serde::Serialize;

use super::column::{ColumnSurvey, is_missing};
use super::headers::HeaderSearch;
use super::numbers::{DecimalMark, Number};
use super::records::{Fields, Record, Records};
use super::{Layout, Line};
use crate::reader::block::Defect;

const TOTALS: [&str; 11] = [
    "total",
    "totals",
    "grand total",
    "total general",
    "total général",
    "sum",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "totale",
    "totaal",
];

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    pub rows: u64,
    pub wrong_lengths: u64,
    pub bad_quotes: u64,
    pub repeated_headers: u64,
    /// The first of the last rows, if they alone are labelled as totals and have nothing but numbers besides.
    pub totals_line: Option<u64>,
    /// The first such row anywhere.
    pub first_totals_line: Option<u64>,
    /// The first line that looks like the header of another table.
    pub other_header_line: Option<u64>,
    /// The first row on several lines, each of which would be a whole row if quotes meant nothing.
    pub joined_rows_line: Option<u64>,
    pub columns: Vec<ColumnSurvey>,
}

pub struct Surveyor {
    records: Records,
    layout: Layout,
    headers: HeaderSearch,
    pub survey: Survey,
}

impl Surveyor {
    pub fn new(layout: Layout) -> Self {
        let survey = Survey { columns: vec![ColumnSurvey::default(); layout.width], ..Survey::default() };
        Self { records: Records::new(layout.dialect, layout.width), layout, headers: HeaderSearch::default(), survey }
    }

    pub fn push(&mut self, piece: Option<&[u8]>) {
        self.records.push(piece);
        let survey = &mut self.survey;
        while let Some(record) = self.records.read() {
            let line = self.layout.line_of(&record);
            if matches!(line, Line::Row(_) | Line::Bad(_)) && survey.other_header_line.is_none() {
                survey.other_header_line = self.headers.add(&record, &self.layout.names, &survey.columns);
            }
            match line {
                Line::Header => survey.repeated_headers += 1,
                Line::Bad(Defect::BadQuotes) => survey.bad_quotes += 1,
                Line::Bad(Defect::WrongLength { .. }) => survey.wrong_lengths += 1,
                Line::Skipped | Line::Bad(_) => {}
                Line::Row(fields) => {
                    survey.rows += 1;
                    let is_totals = is_totals(fields);
                    let is_first =
                        (is_totals && survey.first_totals_line.is_none() && survey.rows > 2).then_some(record.line);
                    survey.totals_line = survey.totals_line.filter(|_| is_totals).or(is_first);
                    survey.first_totals_line = survey.first_totals_line.or(is_totals.then_some(record.line));
                    if could_be_several_rows(&record, &self.layout) {
                        survey.joined_rows_line.get_or_insert(record.line);
                    }
                    for (column, field) in survey.columns.iter_mut().zip(fields.iter()) {
                        column.add(field.trim(), record.line);
                    }
                }
            }
        }
    }
}

fn could_be_several_rows(record: &Record, layout: &Layout) -> bool {
    let is_row = |line: &[u8]| line.split(|byte| *byte == layout.dialect.separator).count() == layout.width;
    record.last_line > record.line
        && record.text.split(|byte| matches!(byte, b'\r' | b'\n')).all(|line| line.is_empty() || is_row(line))
}

fn is_totals(fields: Fields) -> bool {
    let mut filled = fields.iter().map(str::trim).filter(|field| !field.is_empty()).peekable();
    let is_label = |field: &str| {
        let (label, rest) = field.split_once(": ").unwrap_or((field.trim_end_matches(':'), ""));
        // "Total: Search" says what is totalled, but "Sum: Forty Tales" is more likely a name.
        let is_name = !rest.is_empty() && label.eq_ignore_ascii_case("sum");
        !is_name && TOTALS.iter().any(|word| word.eq_ignore_ascii_case(label.trim_end()))
    };
    let is_number = |field: &str| {
        let digits = field.trim_matches(|it: char| "%$€£¥()".contains(it) || it.is_whitespace());
        is_missing(field)
            || [DecimalMark::Point, DecimalMark::Comma].iter().any(|it| Number::read(digits, *it).is_some())
    };
    filled.next().is_some_and(is_label) && filled.peek().is_some() && filled.all(is_number)
}
