//! Strings and numbers in `JSON.stringify`'s spelling.

pub fn write_number(value: f64, out: &mut Vec<u8>) {
    if value.is_finite() {
        out.extend_from_slice(ryu_js::Buffer::new().format_finite(value).as_bytes());
    } else {
        out.extend_from_slice(b"null");
    }
}

/// `text` is UTF-8, so only ASCII bytes can need an escape.
#[inline]
pub fn write_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(index) = find_escape(text) {
        out.extend_from_slice(&text[..index]);
        write_escape(text[index], out);
        text = &text[index + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

#[inline]
fn find_escape(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the top bit of the first byte below `limit`. A borrow can only mark later bytes as well.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);

    let (words, tail) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let hits = below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5C), 1);
        if hits != 0 {
            return Some(index * 8 + hits.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\')).map(|index| words.len() * 8 + index)
}

fn write_escape(byte: u8, out: &mut Vec<u8>) {
    let letter = match byte {
        b'"' | b'\\' => byte,
        0x08 => b'b',
        0x0C => b'f',
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        _ => {
            let digits = [b'0' + (byte >> 4), b"0123456789abcdef"[usize::from(byte & 15)]];
            out.extend_from_slice(b"\\u00");
            return out.extend_from_slice(&digits);
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn strings_are_escaped_as_serde_json_escapes_them(text in "[\\x00-\\x23\\[-\\]a-z\\x7f-\\xa2€😀]{0,70}") {
            let mut out = Vec::new();
            super::write_string(text.as_bytes(), &mut out);
            prop_assert_eq!(out, serde_json::to_vec(&text).unwrap());
        }
    }
}
