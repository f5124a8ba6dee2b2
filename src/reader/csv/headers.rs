//! Looks among a table's rows for the header of another table, as joined exports and stacked reports have.

use std::collections::HashSet;

use super::column::{ColumnSurvey, is_missing};
use super::records::{Fields, Record};

#[derive(Default)]
pub struct HeaderSearch {
    /// Where the previous record ended.
    last_line: Option<u64>,
    /// That record's line and its number of fields, if it is a header provided that values follow.
    candidate: Option<(u64, usize)>,
}

/// A name such as `Q1` has its digits after a letter.
fn starts_as_value(field: &str) -> bool {
    field.chars().find(|character| character.is_alphanumeric()).is_some_and(|first| first.is_ascii_digit())
}

fn could_be_names(fields: Fields) -> bool {
    let mut names = HashSet::new();
    fields.iter().len() > 1
        && fields.iter().map(str::trim).all(|it| !it.is_empty() && !is_missing(it) && names.insert(it))
}

impl HeaderSearch {
    /// Takes each record that is not blank, and gives the line of a header once it is sure of one.
    pub fn add(&mut self, record: &Record, names: &[String], columns: &[ColumnSurvey]) -> Option<u64> {
        let is_apart = self.last_line.replace(record.last_line).is_some_and(|last| record.line > last + 1);
        let (candidate, fields) = (self.candidate.take(), record.fields.ok()?);
        let is_name = |field: &str| names.iter().any(|name| name == field.trim());
        let starts_with_name = fields.iter().next().is_some_and(is_name);
        if starts_with_name && could_be_names(fields) && fields.iter().all(is_name) {
            return Some(record.line);
        }
        if fields.iter().any(starts_as_value) {
            return candidate.filter(|(_, width)| *width == fields.iter().len()).map(|(line, _)| line);
        }
        let has_values = || columns.iter().any(ColumnSurvey::is_mostly_numbers_or_dates);
        if (is_apart || starts_with_name) && has_values() && could_be_names(fields) {
            self.candidate = Some((record.line, fields.iter().len()));
        }
        None
    }
}
