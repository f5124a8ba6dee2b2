//! Any chunk is either refused or rendered as one line of UTF-8 per row, the same from both widths of text.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use snowfeed::pipeline::render::{Encoded, Rendered, Slot, Text};

const LITERAL: u8 = 6;
const JSON: u8 = 7;
const LINES: u8 = 15;

fn render(words: &[u8], text: Text) -> Option<Vec<u8>> {
    let (mut slots, mut out) = (<[Slot; 4]>::default(), Vec::new());
    Encoded { words: words.to_vec(), text }.render(&mut slots).ok()?;
    for Rendered { text, rows, appends } in slots.iter_mut().map(Slot::take) {
        assert_eq!(text.iter().filter(|byte| **byte == b'\n').count() as u64, rows);
        assert!(appends.iter().map(|append| append.row_count).sum::<u64>() <= rows);
        out.extend(text);
    }
    // These tags pass their text through, and the encoder answers for it.
    if !words.iter().step_by(4).any(|byte| matches!(byte & 0xF, LITERAL | JSON | LINES)) {
        for line in str::from_utf8(&out).expect("UTF-8").split_terminator('\n') {
            serde_json::from_str::<IgnoredAny>(line).expect("JSON");
        }
    }
    Some(out)
}

fuzz_target!(|input: (&[u8], &[u8])| {
    let (words, text) = input;
    let widened = text.iter().map(|byte| u16::from(*byte)).collect();
    assert_eq!(render(words, Text::Latin1(text.to_vec())), render(words, Text::Utf16(widened)));
    render(words, Text::Utf16(text.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect()));
});
