//! Counts the kinds of numbers and dates in one column.

use serde::Serialize;

use super::dates::{self, Date, DateOrder, ORDERS};
use super::numbers::{DecimalMark, Number};

/// What exports write for a missing value. Such a field says nothing about its column.
const MISSING: [&str; 11] = ["null", "\\n", "na", "n/a", "#n/a", "nan", "none", "nil", "-", "--", "?"];
/// Any century would do. In this one, the year 00 is a leap year.
const SOME_FIRST_YEAR: u32 = 2000;

/// Each count is of fields, and each line is the first with such a field.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ColumnSurvey {
    filled: u64,
    /// Words such as `n/a`.
    missing: u64,
    with_digits: u64,
    numbers: NumberSurvey,
    dates: DateSurvey,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct NumberSurvey {
    count: u64,
    /// Whole numbers in groups with plain spaces, which may as well be phone numbers.
    spaced: u64,
    decorated: u64,
    /// Numbers such as `1.234`, which can be read with either decimal mark.
    doubtful: u64,
    doubtful_line: Option<u64>,
    /// Digits and marks that make no number, such as `1,2,3`.
    malformed: u64,
    /// Whether a number has been seen whose first group of thousands has three digits, one, or two.
    first_groups: [bool; 3],
    point: MarkSurvey,
    comma: MarkSurvey,
}

/// What speaks for one decimal mark. The examples are for the comma.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct MarkSurvey {
    /// Numbers that can be read with only this mark. The next four counts are of those.
    proofs: u64,
    /// `1.234.567` may be a code.
    whole: u64,
    /// `1,23` may be `1,230` with a digit lost.
    short: u64,
    /// `1,2` may be a list or a version.
    single_digits: u64,
    /// `10,12` may be a list.
    ascending: u64,
    /// Doubtful numbers such as `1,230`, which as fractions show that the column always has three decimals.
    padded: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct DateSurvey {
    count: u64,
    /// Dates that are not in the form of ISO 8601.
    local: u64,
    dotted: u64,
    like_versions: u64,
    /// The orders in which some date cannot be read.
    wrong_orders: Vec<DateOrder>,
    doubtful_line: Option<u64>,
    short_year_line: Option<u64>,
    /// A date that is followed by more than a time. It is not counted.
    other_text_line: Option<u64>,
}

pub fn is_missing(field: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(field))
}

impl ColumnSurvey {
    pub fn is_mostly_numbers_or_dates(&self) -> bool {
        (self.numbers.count + self.dates.count) * 2 > self.filled - self.missing
    }

    pub fn add(&mut self, field: &str, line: u64) {
        if field.is_empty() {
            return;
        }
        self.filled += 1;
        if !field.bytes().any(|byte| byte.is_ascii_digit()) {
            self.missing += u64::from(is_missing(field));
            return;
        }
        self.with_digits += 1;
        if dates::is_iso(field) {
            self.dates.count += 1;
        } else if !self.numbers.add(field, line) {
            self.numbers.malformed += u64::from(field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')));
            Date::read(field).inspect(|date| self.dates.add(date, line));
        }
    }
}

impl NumberSurvey {
    fn add(&mut self, field: &str, line: u64) -> bool {
        let number = match (Number::read(field, DecimalMark::Point), Number::read(field, DecimalMark::Comma)) {
            (Some(number), Some(other)) => {
                if number.fraction.is_some() || other.fraction.is_some() {
                    self.doubtful += 1;
                    self.doubtful_line.get_or_insert(line);
                    let mark = if number.fraction.is_some() { &mut self.point } else { &mut self.comma };
                    mark.padded += u64::from(field.ends_with('0'));
                }
                self.spaced += u64::from(number.group_mark == Some(' '));
                number
            }
            (Some(number), None) => {
                self.point.add(&number);
                number
            }
            (None, Some(number)) if !number.could_be_ip_address() => {
                self.comma.add(&number);
                number
            }
            _ => return false,
        };
        self.count += 1;
        self.decorated += u64::from(number.is_decorated());
        self.first_groups[number.whole_digits() % 3] = true;
        true
    }
}

impl MarkSurvey {
    fn add(&mut self, proof: &Number) {
        self.proofs += 1;
        self.whole += u64::from(proof.fraction.is_none());
        self.short += u64::from(proof.is_plain_within(3, 2));
        self.single_digits += u64::from(proof.is_plain_within(1, 1));
        self.ascending += u64::from(proof.could_be_list());
    }
}

impl DateSurvey {
    fn add(&mut self, date: &Date, line: u64) {
        let days = ORDERS.map(|order| date.day(order, SOME_FIRST_YEAR));
        if days.iter().all(Option::is_none) || date.starts_with_unlikely_year() {
            return;
        }
        if date.has_other_text() {
            self.other_text_line.get_or_insert(line);
            return;
        }
        self.count += 1;
        self.local += 1;
        self.dotted += u64::from(date.has_dots);
        self.like_versions += u64::from(date.could_be_version);
        if date.has_short_year() {
            self.short_year_line.get_or_insert(line);
        }
        if date.resolve(None, SOME_FIRST_YEAR).is_none() {
            self.doubtful_line.get_or_insert(line);
        }
        for (order, day) in ORDERS.into_iter().zip(days) {
            if day.is_none() && !date.shows_order() && !self.wrong_orders.contains(&order) {
                self.wrong_orders.push(order);
            }
        }
    }
}
