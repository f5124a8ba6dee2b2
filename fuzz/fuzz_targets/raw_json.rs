//! `compact` admits every JSON object that an independent parse does, and changes nothing but its layout.
//! The quick checker gives the same, for one row and for several.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde::Deserialize;
use serde_json::Value;
use snowfeed::pipeline::raw_json::compact;
use snowfeed::reader::json::check::Checker;

fuzz_target!(|json: &[u8]| {
    let before = serde_json::from_slice::<Value>(json).ok();
    let mut buffer = json.to_vec();
    let mut twice = [json, b" ", json, b" "].concat();
    let quick = Checker::default().compact_lines(&mut twice, &[json.len() as u32; 2]).map(|length| &twice[..length]);
    let Ok(length) = compact(&mut buffer) else {
        assert!(quick.is_none(), "the quick checker took a bad row");
        return assert!(!before.is_some_and(|value| value.is_object()), "a valid object was refused");
    };
    let line = &buffer[..length];
    assert_eq!(quick, Some(&[line, b"\n", line, b"\n"].concat()[..]));
    assert!(line.starts_with(b"{") && !line.contains(&b'\n') && !line.contains(&b'\r'));

    let mut parser = serde_json::Deserializer::from_slice(line);
    parser.disable_recursion_limit();
    let after = Value::deserialize(&mut parser).expect("the result is JSON, with no lone surrogate left");
    parser.end().expect("and nothing follows it");
    assert!(before.is_none_or(|before| before == after));
});
