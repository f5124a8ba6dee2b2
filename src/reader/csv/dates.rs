//! Dates as spreadsheets write them, such as `31/01/2026`, `1/31/26 1:45 PM`, `31.01.2026` and `31 Jan 2026`.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::numbers::split_digits;

const MONTHS: &str = "january february march april may june july august september october november december";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

pub const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

pub type Day = (u32, u32, u32);

#[derive(Clone, Copy)]
struct Part {
    value: u32,
    /// It is zero for a month's name.
    digits: usize,
}

pub struct Date<'a> {
    parts: [Part; 3],
    pub has_dots: bool,
    /// `2024.1.2` is a date in China, and the version of many a program.
    pub could_be_version: bool,
    /// What follows the day.
    rest: &'a str,
    clock: Option<Clock<'a>>,
}

/// Snowflake reads such a date as it is meant, so it is left alone.
pub fn is_iso(text: &str) -> bool {
    let is_day = |day: &[u8]| day.iter().enumerate().all(|(at, byte)| byte.is_ascii_digit() != matches!(at, 4 | 7));
    matches!(text.as_bytes().split_first_chunk::<10>(), Some((day @ [_, _, _, _, b'-', _, _, b'-', ..], [] | [b'T' | b' ', ..])) if is_day(day))
}

fn read_part(text: &str) -> Option<(Part, &str)> {
    let (digits, rest) = split_digits(text);
    if !digits.is_empty() {
        let value = digits.parse().ok().filter(|_| matches!(digits.len(), 1 | 2 | 4))?;
        return Some((Part { value, digits: digits.len() }, rest));
    }
    let (word, rest) = text.split_at(text.bytes().position(|byte| !byte.is_ascii_alphabetic())?);
    let is_named = |month: &str| month.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let month = (word.len() >= 3).then(|| MONTHS.split(' ').position(is_named))??;
    Some((Part { value: month as u32 + 1, digits: 0 }, rest))
}

fn read_separator(text: &str) -> Option<(&str, &str)> {
    [". ", ", ", "/", "-", ".", "  ", " "].into_iter().find_map(|mark| Some((mark, text.strip_prefix(mark)?)))
}

impl<'a> Date<'a> {
    /// Reads the date that a text starts with.
    pub fn read(text: &'a str) -> Option<Self> {
        let (first, rest) = read_part(text)?;
        let (mark, rest) = read_separator(rest)?;
        let (second, rest) = read_part(rest)?;
        let (second_mark, rest) = read_separator(rest)?;
        let (third, rest) = read_part(rest)?;
        let (parts, has_dots) = ([first, second, third], mark.starts_with('.'));
        let is_named = parts.iter().any(|part| part.digits == 0);
        // `1.2.10` is a version.
        let is_version = has_dots && parts.iter().all(|part| part.digits < 4) && first.digits + second.digits < 4;
        if !is_named && (mark != second_mark || matches!(mark, " " | "  " | ", ") || is_version) {
            return None;
        }
        let rest = rest.strip_prefix('.').filter(|_| has_dots).unwrap_or(rest);
        let is_padded = |part: Part| part.digits == 2 && part.value < 10;
        let could_be_version =
            mark == "." && first.digits == 4 && rest.is_empty() && !is_padded(second) && !is_padded(third);
        Some(Self { parts, has_dots, could_be_version, rest, clock: Clock::read(rest) })
    }

    /// Whether more than a time follows it.
    pub fn has_other_text(&self) -> bool {
        !self.rest.is_empty() && self.clock.is_none()
    }

    /// A code such as `1001-1-2` starts with four digits too. The years 1 and 9999 stand for a date that is open.
    pub fn starts_with_unlikely_year(&self) -> bool {
        self.parts[0].digits == 4 && !matches!(self.parts[0].value, 1 | 1700..2200 | 9999)
    }

    /// Whether its form shows the order of its parts, so that it says nothing about the dates around it.
    pub fn shows_order(&self) -> bool {
        self.parts[0].digits == 4 || self.parts.iter().any(|part| part.digits == 0)
    }

    pub fn has_short_year(&self) -> bool {
        self.parts.iter().all(|part| part.digits < 4)
    }

    /// A year of two digits is one of the hundred from `first_year` on.
    pub fn day(&self, order: DateOrder, first_year: u32) -> Option<Day> {
        let [year, month, day] = match (order, self.parts) {
            (DateOrder::Dmy, [day, month, year]) | (DateOrder::Mdy, [month, day, year]) => [year, month, day],
            (DateOrder::Ymd, parts) if parts[0].digits == 4 || !self.shows_order() => parts,
            (DateOrder::Ymd, _) => return None,
        };
        let full_year = match year.digits {
            4 => year.value,
            2 => first_year + (year.value + 100 - first_year % 100) % 100,
            _ => return None,
        };
        let is_leap = full_year % 4 == 0 && (full_year % 100 != 0 || full_year % 400 == 0);
        let days = match month.value {
            2 => 28 + u32::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => return None,
        };
        (month.digits <= 2 && matches!(day.digits, 1 | 2) && (1..=days).contains(&day.value)).then_some((
            full_year,
            month.value,
            day.value,
        ))
    }

    /// The day in `order`, or else the one day that it can be.
    pub fn resolve(&self, order: Option<DateOrder>, first_year: u32) -> Option<Day> {
        order.and_then(|order| self.day(order, first_year)).or_else(|| {
            let mut days = ORDERS.into_iter().filter_map(|order| self.day(order, first_year));
            days.next().filter(|first| days.all(|other| other == *first))
        })
    }

    /// Writes ISO 8601. None of it needs an escape in JSON.
    pub fn write(&self, (year, month, day): Day, out: &mut Vec<u8>) {
        let _ = write!(out, "{year:04}-{month:02}-{day:02}");
        if let Some(clock) = &self.clock {
            clock.write(out);
        }
    }
}
