//! Looks among a table's rows for the header of another table, as joined exports and stacked reports have.

use std::collections::HashSet;
use std::ops::Range;

use super::column::{ColumnSurvey, is_missing};
use super::records::{Fields, Record};

#[derive(Default)]
pub struct HeaderSearch {
    /// Where the previous record ended.
    last_line: Option<u64>,
    /// Whether only titles have come since an empty line.
    is_below_title: bool,
    /// The previous record, if it is a header provided that values follow.
    candidate: Option<Candidate>,
}

struct Candidate {
    line: u64,
    width: usize,
    /// A spreadsheet pads a narrow table with empty fields.
    named: Range<usize>,
    has_years: bool,
}

/// A name such as `Q1` has its digits after a letter.
fn starts_as_value(field: &str) -> bool {
    field.chars().find(|character| character.is_alphanumeric()).is_some_and(|first| first.is_ascii_digit())
}

fn year_of(field: &str) -> Option<u16> {
    field.trim().parse().ok().filter(|year| (1900..2100).contains(year))
}

fn filled_columns(fields: Fields) -> impl Iterator<Item = usize> {
    fields.iter().enumerate().filter(|(_, field)| !field.trim().is_empty()).map(|(column, _)| column)
}

fn could_be_names<'a>(fields: impl ExactSizeIterator<Item = &'a str>) -> bool {
    let mut names = HashSet::new();
    fields.len() > 1 && fields.map(str::trim).all(|it| !it.is_empty() && !is_missing(it) && names.insert(it))
}

impl Candidate {
    /// Its names stand side by side and all differ. They are words, or else years in sequence.
    fn of(line: u64, fields: Fields) -> Option<Self> {
        let named = filled_columns(fields).next()?..filled_columns(fields).last()? + 1;
        let names = || fields.iter().take(named.end).skip(named.start);
        let years: Vec<u16> = names().filter(|name| starts_as_value(name)).map(year_of).collect::<Option<_>>()?;
        let is_sequence = years.len() != 1 && years.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1);
        let (width, has_years) = (fields.iter().len(), !years.is_empty());
        (is_sequence && could_be_names(names())).then_some(Self { line, width, named, has_years })
    }

    fn is_header_of(&self, fields: Fields, follows_gap: bool) -> bool {
        let under_names = || fields.iter().take(self.named.end).skip(self.named.start);
        // An ordinary row may have years or empty fields, so a plain number must stand directly below such a header.
        let is_weak = self.has_years || self.named.len() < self.width;
        let are_years_values = self.has_years && under_names().any(|field| year_of(field).is_some());
        fields.iter().len() == self.width
            && filled_columns(fields).all(|column| column < self.named.end)
            && under_names().any(|field| starts_as_value(field) && !(is_weak && field.contains(char::is_alphabetic)))
            && !are_years_values
            && !(is_weak && follows_gap)
    }
}

impl HeaderSearch {
    /// Takes each record that is not blank, and gives the line of a header once it is sure of one.
    pub fn add(&mut self, record: &Record, names: &[String], columns: &[ColumnSurvey]) -> Option<u64> {
        let follows_gap = self.last_line.replace(record.last_line).is_some_and(|last| record.line > last + 1);
        let is_apart = std::mem::take(&mut self.is_below_title) || follows_gap;
        let (candidate, fields) = (self.candidate.take(), record.fields.ok()?);
        if let Some(header) = candidate.filter(|header| header.is_header_of(fields, follows_gap)) {
            return Some(header.line);
        }
        let is_name = |field: &str| names.iter().any(|name| name == field.trim());
        if !is_apart && !fields.iter().next().is_some_and(|first| !first.is_empty() && is_name(first)) {
            return None;
        }
        self.is_below_title = is_apart && filled_columns(fields).count() == 1;
        if fields.iter().all(is_name) && could_be_names(fields.iter()) {
            return Some(record.line);
        }
        let has_values = |_: &Candidate| columns.iter().any(ColumnSurvey::is_mostly_numbers_or_dates);
        self.candidate = Candidate::of(record.line, fields).filter(has_values);
        None
    }
}
