//! Numbers as locales write them: `1,234.5`, `1.234,5`, `1 234,5`, `1'234.5` and `1,23,456`.

use serde::Deserialize;

const MINUS_SIGN: &str = "\u{2212}";
const OTHER_GROUP_MARKS: [char; 6] = [' ', '\u{A0}', '\u{202F}', '\u{2009}', '\'', '\u{2019}'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }
}

pub struct Number<'a> {
    sign: &'a str,
    whole: &'a str,
    /// What stands between its thousands.
    pub group_mark: Option<char>,
    pub fraction: Option<&'a str>,
    exponent: &'a str,
}

pub fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

impl<'a> Number<'a> {
    pub fn read(text: &'a str, mark: DecimalMark) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).or_else(|| text.strip_prefix(MINUS_SIGN)).unwrap_or(text);
        let (first_group, mut rest) = split_digits(unsigned);
        let is_group_mark = |next: &char| *next == mark.other().character() || OTHER_GROUP_MARKS.contains(next);
        let group_mark = rest.chars().next().filter(is_group_mark);
        if let Some(group_mark) = group_mark {
            rest = after_groups(first_group, rest, group_mark)?;
        }
        let whole = &unsigned[..unsigned.len() - rest.len()];
        let (fraction, exponent) = match rest.strip_prefix(mark.character()).map(split_digits) {
            Some((fraction, exponent)) => (Some(fraction), exponent),
            None => (None, rest),
        };
        let is_exponent = |text: &str| {
            let (digits, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
            !digits.is_empty() && rest.is_empty()
        };
        // With a leading zero, `01,02` is a list of codes.
        let has_digits =
            fraction.map_or(!whole.is_empty(), |it| !it.is_empty() && !matches!(whole.as_bytes(), [b'0', _, ..]));
        (has_digits && (exponent.is_empty() || exponent.strip_prefix(['e', 'E']).is_some_and(is_exponent)))
            .then_some(Self { sign: &text[..text.len() - unsigned.len()], whole, group_mark, fraction, exponent })
    }

    /// Whether Snowflake would not read it as it is, even with the right decimal mark.
    pub fn is_decorated(&self) -> bool {
        self.group_mark.is_some() || self.sign == MINUS_SIGN
    }

    pub fn whole_digits(&self) -> usize {
        self.whole.bytes().filter(u8::is_ascii_digit).count()
    }

    /// Whether it has only digits and its decimal mark, and at most this many digits before and after the mark.
    pub fn is_plain_within(&self, before: usize, after: usize) -> bool {
        (1..=before).contains(&self.whole.len())
            && !self.whole.starts_with('0')
            && self.fraction.is_some_and(|fraction| fraction.len() <= after)
            && self.exponent.is_empty()
    }

    /// Lists are mostly in order, as in `2,4`.
    pub fn could_be_list(&self) -> bool {
        let ascends =
            |second: &str| !second.starts_with('0') && (self.whole.len(), self.whole) < (second.len(), second);
        self.sign.is_empty() && self.is_plain_within(2, 2) && self.fraction.is_some_and(ascends)
    }

    pub fn could_be_ip_address(&self) -> bool {
        let is_address = || self.whole.parse::<std::net::Ipv4Addr>().is_ok();
        self.group_mark == Some('.') && self.fraction.is_none() && is_address()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.sign == MINUS_SIGN { b"-" } else { self.sign.as_bytes() });
        out.extend(self.whole.bytes().filter(u8::is_ascii_digit));
        if let Some(fraction) = self.fraction {
            out.push(b'.');
            out.extend_from_slice(fraction.as_bytes());
        }
        out.extend_from_slice(self.exponent.as_bytes());
    }
}

/// Groups have three digits. In India, all but the last have two.
fn after_groups<'a>(first: &str, mut rest: &'a str, mark: char) -> Option<&'a str> {
    let (mut inner, mut last) = (None, None);
    while let Some((group, after)) = rest.strip_prefix(mark).map(split_digits) {
        if last.is_some_and(|length| *inner.get_or_insert(length) != length) {
            return None;
        }
        (last, rest) = (Some(group.len()), after);
    }
    let inner = inner.unwrap_or(3);
    let are_sizes_usual = last == Some(3) && (inner == 3 || (inner == 2 && mark == ','));
    (are_sizes_usual && (1..=inner).contains(&first.len()) && !first.starts_with('0')).then_some(rest)
}
