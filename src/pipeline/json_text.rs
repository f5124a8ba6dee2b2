//! Strings and numbers in `JSON.stringify`'s spelling.

use bytemuck::cast;
use wide::{i8x16, u8x16, u16x8};

const BLOCK: usize = 16;
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// A character of a JavaScript string: Latin-1, or a UTF-16 code unit.
pub trait Unit: Copy + Into<u16> {
    /// A unit beyond Latin-1 becomes some byte that is not plain ASCII.
    fn narrow(units: &[Self; BLOCK]) -> [u8; BLOCK];

    /// The text, if it needs no conversion to be UTF-8.
    fn as_ascii(_: &[Self]) -> Option<&str> {
        None
    }
}

impl Unit for u8 {
    #[inline(always)]
    fn narrow(units: &[u8; BLOCK]) -> [u8; BLOCK] {
        *units
    }

    fn as_ascii(text: &[u8]) -> Option<&str> {
        str::from_utf8(text).ok().filter(|text| text.is_ascii())
    }
}

impl Unit for u16 {
    #[inline(always)]
    fn narrow(units: &[u16; BLOCK]) -> [u8; BLOCK] {
        let [low, high]: [u16x8; 2] = cast(*units);
        cast(u8x16::narrow_i16x8(cast(low), cast(high)))
    }
}

#[inline]
pub fn write_number(value: f64, out: &mut Vec<u8>) {
    // Most measurements and prices have few decimals. Up to 15 digits, the decimal that converts back is the shortest.
    let size = value.abs();
    let millionths = (size * 1e6 + 0.5) as i64;
    if size < 1e9 && millionths > 0 && millionths as f64 / 1e6 == size {
        if value < 0.0 {
            out.push(b'-');
        }
        write_integer((millionths / 1_000_000) as u32, out);
        write_fraction((millionths % 1_000_000) as u32, out);
    } else if size < MAX_SAFE_INTEGER && value as i64 as f64 == value {
        // A time in milliseconds is such a number.
        write_integer(value as i64, out);
    } else if value.is_finite() {
        out.extend_from_slice(ryu_js::Buffer::new().format_finite(value).as_bytes());
    } else {
        out.extend_from_slice(b"null");
    }
}

#[inline]
pub fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn write_fraction(millionths: u32, out: &mut Vec<u8>) {
    if millionths > 0 {
        let digit = |place: u32| (millionths / place % 10) as u8;
        let word =
            u64::from_le_bytes([0, digit(100_000), digit(10_000), digit(1000), digit(100), digit(10), digit(1), 0]);
        let text = (word | u64::from_le_bytes(*b".0000000")).to_le_bytes();
        write_prefix(&text, 8 - word.leading_zeros() as usize / 8, out);
    }
}

/// Copying a fixed size and cutting back is much cheaper than a short copy of varying size.
#[inline(always)]
pub fn write_prefix<const N: usize>(block: &[u8; N], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend_from_slice(block);
    out.truncate(end);
}

/// Writes the first `length` units of `text` in quotes. It may look at what follows them, to work in whole blocks.
#[inline(always)]
pub fn write_string<U: Unit>(mut text: &[U], mut length: usize, out: &mut Vec<u8>) {
    out.push(b'"');
    // While all is plain, no length depends on the text, so the CPU can run ahead of the checks.
    while let Some((block, rest)) = text.split_first_chunk::<BLOCK>() {
        let block = U::narrow(block);
        let plain = plain_prefix(&block);
        if plain >= length {
            write_prefix(&block, length, out);
            return out.push(b'"');
        } else if plain < BLOCK {
            break;
        }
        out.extend_from_slice(&block);
        (text, length) = (rest, length - BLOCK);
    }
    write_escaped(text, length, out);
    out.push(b'"');
}

fn write_escaped<U: Unit>(mut text: &[U], mut length: usize, out: &mut Vec<u8>) {
    while length > 0 {
        let mut plain = 0;
        if let Some(block) = text.first_chunk::<BLOCK>() {
            let block = U::narrow(block);
            plain = plain_prefix(&block).min(length);
            write_prefix(&block, plain, out);
        }
        let mut taken = plain;
        if plain < BLOCK.min(length) {
            taken += write_character(&text[plain..length], out);
        }
        (text, length) = (&text[taken..], length - taken);
    }
}

/// How many bytes at the front are ASCII and need no escape. As signed bytes, all others are below a space.
#[inline(always)]
fn plain_prefix(block: &[u8; BLOCK]) -> usize {
    let bytes: i8x16 = cast(*block);
    let equal_to = |byte: u8| bytes.simd_eq(i8x16::splat(byte as i8));
    let special = bytes.simd_lt(i8x16::splat(0x20)) | equal_to(b'"') | equal_to(b'\\');
    (special.to_bitmask() | 1 << BLOCK).trailing_zeros() as usize
}

/// A lone surrogate becomes U+FFFD.
pub fn characters<U: Unit>(text: &[U]) -> impl Iterator<Item = char> {
    char::decode_utf16(text.iter().map(|unit| (*unit).into())).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Writes the first character of `text`, and gives the units that it took.
fn write_character<U: Unit>(text: &[U], out: &mut Vec<u8>) -> usize {
    let character = characters(text).next().expect("there is text left");
    match character {
        '"' | '\\' => out.extend_from_slice(&[b'\\', character as u8]),
        '\u{8}' => out.extend_from_slice(b"\\b"),
        '\u{C}' => out.extend_from_slice(b"\\f"),
        '\n' => out.extend_from_slice(b"\\n"),
        '\r' => out.extend_from_slice(b"\\r"),
        '\t' => out.extend_from_slice(b"\\t"),
        ..' ' => {
            let [high, low] =
                [character as usize >> 4, character as usize & 15].map(|digit| b"0123456789abcdef"[digit]);
            out.extend_from_slice(&[b'\\', b'u', b'0', b'0', high, low]);
        }
        _ => {
            let mut utf8 = [0; 4];
            character.encode_utf8(&mut utf8);
            write_prefix(&utf8, character.len_utf8(), out);
        }
    }
    character.len_utf16()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const TEXT: &str = "[\\x00-\\x23\\[-\\]a-z\\x7f-\\xa2€😀]{0,4}[a-z]{0,40}[\\x00-\\x23\\\\é€😀]{0,4}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 20_000, ..Default::default() })]

        #[test]
        fn strings_are_escaped_as_serde_json_escapes_them(text in TEXT, next in TEXT) {
            let units: Vec<u16> = text.encode_utf16().chain(next.encode_utf16()).collect();
            let mut out = Vec::new();
            super::write_string(&units, text.encode_utf16().count(), &mut out);
            prop_assert_eq!(out, serde_json::to_vec(&text).unwrap());
        }

        #[test]
        fn short_decimals_are_spelt_as_the_general_algorithm_spells_them(digits: i64, shift in 0..64, places in 0..9, nudge in -1i64..=1) {
            let value = (digits >> shift) as f64 / 10f64.powi(places);
            let value = f64::from_bits(value.to_bits().saturating_add_signed(nudge));
            let mut out = Vec::new();
            super::write_number(value, &mut out);
            prop_assert_eq!(String::from_utf8(out).unwrap(), ryu_js::Buffer::new().format(value).to_owned());
        }
    }
}
