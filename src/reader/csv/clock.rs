//! The time of day that follows a date, such as `13:45`, `1:45:30.25 PM +02:00` and `13h45`.

use std::io::Write;

use super::numbers::split_digits;

/// What follows the `a` or the `p` that names a half of the day.
const HALF_ENDINGS: [&str; 5] = ["m", ".m.", ". m.", ".\u{A0}m.", ".\u{202F}m."];
const MAX_OFFSET_HOURS: u32 = 14;

pub struct Clock<'a> {
    hour: u32,
    minute: u32,
    second: u32,
    fraction: &'a str,
    zone: &'a str,
}

/// Reads the two digits after one of the marks.
fn read_sixtieths<'a>(text: &'a str, marks: &[char]) -> Option<(u32, &'a str)> {
    let (digits, rest) = split_digits(text.strip_prefix(marks)?);
    Some((digits.parse().ok().filter(|value| digits.len() <= 2 && *value < 60)?, rest))
}

/// Gives the hour at which the named half of the day starts.
fn read_half(text: &str) -> Option<(u32, &str)> {
    let (hours, rest) =
        text.strip_prefix(['a', 'A']).map(|it| (0, it)).or(text.strip_prefix(['p', 'P']).map(|it| (12, it)))?;
    HALF_ENDINGS.into_iter().find_map(|ending| {
        let (word, zone) = rest.split_at_checked(ending.len())?;
        let is_word = word.eq_ignore_ascii_case(ending) && (zone.is_empty() || zone.starts_with(' '));
        is_word.then_some((hours, zone.trim_start()))
    })
}

fn is_offset(text: &str) -> bool {
    let Some((digits, rest)) = text.strip_prefix(['+', '-']).map(split_digits) else { return false };
    let hours = if digits.len() == 4 { &digits[..2] } else { digits };
    hours.parse().is_ok_and(|hours: u32| hours <= MAX_OFFSET_HOURS)
        && read_sixtieths(rest, &[':']).map_or(rest, |(_, rest)| rest).is_empty()
}

/// It takes forms such as `CEST`, `+02:00`, `GMT+2` and `Europe/Berlin`, and no zone at all.
fn is_zone(text: &str) -> bool {
    let offset = text.trim_start_matches(|letter: char| letter.is_ascii_uppercase());
    let is_place = || {
        text.starts_with(|letter: char| letter.is_ascii_uppercase())
            && text.contains('/')
            && text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"/_-".contains(&byte))
    };
    (text.len() - offset.len() <= 5 && (offset.is_empty() || is_offset(offset))) || is_place()
}

impl<'a> Clock<'a> {
    /// The text starts with what stands between the date and the time.
    pub fn read(text: &'a str) -> Option<Self> {
        let text = [", ", " - ", " at ", " ", "T"].into_iter().find_map(|mark| text.strip_prefix(mark))?;
        let (digits, rest) = split_digits(text.trim_start());
        let hour: u32 = digits.parse().ok().filter(|hour| digits.len() <= 2 && *hour < 24)?;
        let (minute, rest) = read_sixtieths(rest, &[':', '.', 'h']).map_or((None, rest), |(it, rest)| (Some(it), rest));
        let (second, rest) = read_sixtieths(rest, &[':', '.']).map_or((None, rest), |(it, rest)| (Some(it), rest));
        let (fraction, rest) =
            rest.strip_prefix(['.', ',']).filter(|_| second.is_some()).map_or(("", rest), split_digits);
        // `10:00-12:00` is more often a span of time than a time with its offset.
        if second.is_none() && rest.starts_with('-') {
            return None;
        }
        let rest = rest.trim_start();
        let (hour, minute, zone) = match read_half(rest) {
            Some((hours, zone)) if hour <= 12 || hours == 12 => (hour % 12 + hours, minute.unwrap_or(0), zone),
            Some(_) => return None,
            None => (hour, minute?, rest),
        };
        is_zone(zone).then_some(Self { hour, minute, second: second.unwrap_or(0), fraction, zone })
    }

    /// Writes ISO 8601. None of it needs an escape in JSON.
    pub fn write(&self, out: &mut Vec<u8>) {
        let Self { hour, minute, second, fraction, zone } = *self;
        let point = if fraction.is_empty() { "" } else { "." };
        let (space, zone) = match zone {
            "Z" | "UTC" | "GMT" => ("", "Z"),
            _ => (if zone.is_empty() || zone.starts_with(['+', '-']) { "" } else { " " }, zone),
        };
        let _ = write!(out, "T{hour:02}:{minute:02}:{second:02}{point}{fraction}{space}{zone}");
    }
}
