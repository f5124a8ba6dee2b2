//! Counts what each column of a file holds. From that the command settles how to read it, or asks.

use serde::Serialize;

use super::dates::{self, Date, DateOrder, ORDERS};
use super::numbers::{DecimalMark, Number};
use super::records::{Fields, Records};
use super::{Layout, Line};
use crate::reader::block::Defect;

/// What exports write for a missing value. Such a field says nothing about its column.
const MISSING: [&str; 11] = ["null", "\\n", "na", "n/a", "#n/a", "nan", "none", "nil", "-", "--", "?"];
const TOTALS: [&str; 8] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"];
/// Any century would do. In this one, the year 00 is a leap year.
const SOME_FIRST_YEAR: u32 = 2000;

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    pub rows: u64,
    pub wrong_lengths: u64,
    pub bad_quotes: u64,
    pub repeated_headers: u64,
    /// The last row, if it alone is labelled as a total and has nothing but numbers besides.
    pub totals_line: Option<u64>,
    pub columns: Vec<ColumnSurvey>,
}

/// Each count is of fields, and each line is the first with such a field.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ColumnSurvey {
    pub filled: u64,
    /// Words such as `n/a`.
    pub missing: u64,
    pub with_digits: u64,

    pub numbers: u64,
    /// Whole numbers in groups with plain spaces, which may as well be phone numbers.
    pub spaced: u64,
    pub decorated: u64,
    /// Numbers that can be read with only this decimal mark.
    pub with_point: u64,
    pub with_comma: u64,
    /// A number such as `1.234`, which can be read with either.
    pub doubtful_number_line: Option<u64>,

    pub dates: u64,
    /// Dates that are not in the form of ISO 8601.
    pub local_dates: u64,
    pub dotted_dates: u64,
    /// The orders in which some date cannot be read.
    pub wrong_orders: Vec<DateOrder>,
    pub doubtful_date_line: Option<u64>,
    pub short_year_line: Option<u64>,
}

impl ColumnSurvey {
    fn add(&mut self, field: &str, line: u64) {
        if field.is_empty() {
            return;
        }
        self.filled += 1;
        if !field.bytes().any(|byte| byte.is_ascii_digit()) {
            self.missing += u64::from(MISSING.iter().any(|word| word.eq_ignore_ascii_case(field)));
            return;
        }
        self.with_digits += 1;
        if dates::is_iso(field) {
            self.dates += 1;
        } else if !self.add_number(field, line) {
            Date::read(field).inspect(|date| self.add_date(date, line));
        }
    }

    fn add_number(&mut self, field: &str, line: u64) -> bool {
        let number = match (Number::read(field, DecimalMark::Point), Number::read(field, DecimalMark::Comma)) {
            (Some(number), Some(other)) => {
                if number.fraction.is_some() || other.fraction.is_some() {
                    self.doubtful_number_line.get_or_insert(line);
                }
                self.spaced += u64::from(number.group_mark == Some(' '));
                number
            }
            (Some(number), None) => {
                self.with_point += 1;
                number
            }
            (None, Some(number)) if !number.could_be_ip_address() => {
                self.with_comma += 1;
                number
            }
            _ => return false,
        };
        self.numbers += 1;
        self.decorated += u64::from(number.is_decorated());
        true
    }

    fn add_date(&mut self, date: &Date, line: u64) {
        let days = ORDERS.map(|order| date.day(order, SOME_FIRST_YEAR));
        if days.iter().all(Option::is_none) {
            return;
        }
        self.dates += 1;
        self.local_dates += 1;
        self.dotted_dates += u64::from(date.has_dots);
        if date.has_short_year() {
            self.short_year_line.get_or_insert(line);
        }
        if date.resolve(None, SOME_FIRST_YEAR).is_none() {
            self.doubtful_date_line.get_or_insert(line);
        }
        for (order, day) in ORDERS.into_iter().zip(days) {
            if day.is_none() && !date.shows_order() && !self.wrong_orders.contains(&order) {
                self.wrong_orders.push(order);
            }
        }
    }
}

pub struct Surveyor {
    records: Records,
    layout: Layout,
    totals: u64,
    pub survey: Survey,
}

impl Surveyor {
    pub fn new(layout: Layout) -> Self {
        let survey = Survey { columns: vec![ColumnSurvey::default(); layout.width], ..Survey::default() };
        Self { records: Records::new(layout.dialect), layout, totals: 0, survey }
    }

    pub fn push(&mut self, piece: Option<&[u8]>) {
        self.records.push(piece);
        let survey = &mut self.survey;
        while let Some(record) = self.records.read() {
            match self.layout.line_of(&record) {
                Line::Header => survey.repeated_headers += 1,
                Line::Bad(Defect::BadQuotes) => survey.bad_quotes += 1,
                Line::Bad(Defect::WrongLength { .. }) => survey.wrong_lengths += 1,
                Line::Skipped | Line::Bad(_) => {}
                Line::Row(fields) => {
                    survey.rows += 1;
                    let is_totals = is_totals(fields);
                    self.totals += u64::from(is_totals);
                    survey.totals_line = Some(record.line).filter(|_| is_totals && self.totals == 1 && survey.rows > 2);
                    for (column, field) in survey.columns.iter_mut().zip(fields.iter()) {
                        column.add(field.trim(), record.line);
                    }
                }
            }
        }
    }
}

fn is_totals(fields: Fields) -> bool {
    let mut filled = fields.iter().map(str::trim).filter(|field| !field.is_empty()).peekable();
    let is_label = |field: &str| TOTALS.iter().any(|word| word.eq_ignore_ascii_case(field.trim_end_matches(':')));
    let is_number =
        |field| [DecimalMark::Point, DecimalMark::Comma].iter().any(|it| Number::read(field, *it).is_some());
    filled.next().is_some_and(is_label) && filled.peek().is_some() && filled.all(is_number)
}
