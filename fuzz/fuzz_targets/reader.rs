//! For any text, the reader gives only valid rows, and the same rows and problems however the text is cut into pieces.
//! It loses no row of a valid JSON file, and no field of a valid CSV file.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use snowfeed::pipeline::raw_json::compact;
use snowfeed::reader::block::Problem;
use snowfeed::reader::csv::{DateOrder, DecimalMark, Dialect, Layout, Reading};
use snowfeed::reader::json::check::Checker;
use snowfeed::reader::{Format, Reader};

#[derive(Debug, Default, PartialEq)]
struct Found {
    rows: Vec<(u64, String)>,
    problems: Vec<Problem>,
    survey: String,
}

fn read(format: Format, text: &[u8], piece_bytes: usize) -> Found {
    let (mut reader, mut found) = (Reader::new(format, 64), Found::default());
    for piece in text.chunks(piece_bytes).map(Some).chain([None]) {
        reader.push(piece);
        while let Some(block) = reader.next_block() {
            let rows: Vec<_> = str::from_utf8(&block.text).expect("UTF-8").split_terminator('\n').collect();
            assert_eq!(rows.len(), block.lines.len());
            assert_eq!(block.refused.len(), block.problems.iter().map(|problem| problem.text_bytes).sum::<usize>());
            found.rows.extend(block.lines.into_iter().zip(rows.into_iter().map(str::to_owned)));
            found.problems.extend(block.problems);
        }
    }
    // A wrapper's problems are found as the text is pushed, and so ahead of those of its rows.
    found.problems.sort_by_key(|problem| format!("{problem:?}"));
    found.survey = format!("{:?}", reader.survey());
    found
}

fn read_both_ways(format: impl Fn() -> Format, text: &[u8], piece_bytes: usize) -> Found {
    let found = read(format(), text, usize::MAX);
    assert_eq!(found, read(format(), text, piece_bytes));
    assert!(found.rows.is_sorted_by_key(|(line, _)| line));
    for (_, row) in &found.rows {
        assert_eq!(compacted(row.as_bytes()).as_deref(), Some(row.as_bytes()));
    }
    found
}

fn compacted(json: &[u8]) -> Option<Vec<u8>> {
    let mut row = json.to_vec();
    compact(&mut row).ok().map(|length| row[..length].to_vec())
}

fn values_of(found: &Found) -> Vec<Value> {
    found.rows.iter().map(|(_, row)| serde_json::from_str(row).expect("JSON")).collect()
}

fn json(text: &[u8], piece_bytes: usize) {
    let mut copy = Vec::new();
    if let Some(end) = Checker::default().copy_object(text, &mut copy) {
        assert_eq!(compacted(&text[..end]), Some(copy));
    }
    let format = |path: Option<&str>| Format::Json { rows_at: path.map(str::to_owned), is_live: false };
    let plain = read_both_ways(|| format(None), text, piece_bytes);
    read_both_ways(|| format(Some("a.b")), text, piece_bytes);

    let rows = match serde_json::from_slice(text) {
        Ok(row @ Value::Object(_)) => vec![row],
        Ok(Value::Array(rows)) if rows.iter().all(Value::is_object) => rows,
        _ => return,
    };
    assert_eq!((values_of(&plain), plain.problems), (rows.clone(), vec![]));
    let (start, end) = if text.trim_ascii().starts_with(b"[") { ("", "") } else { ("[", "]") };
    let wrapper = [br#"{"x":"#, text, br#","a":{"b":"#, start.as_bytes(), text, end.as_bytes(), b"}}"].concat();
    let wrapped = read(format(Some("a.b")), &wrapper, piece_bytes);
    assert_eq!((values_of(&wrapped), wrapped.problems), (rows, vec![]));
}

fn csv(text: &[u8], piece_bytes: usize, choice: u8) {
    let dialect = Dialect { separator: b',', has_quotes: choice & 1 == 0, is_padded: choice & 2 != 0 };
    let layout = Layout { dialect, names: vec!["a".into(), "b".into()], width: 2, first_line: 1, totals_line: None };
    let readings = match choice >> 2 & 3 {
        0 => vec![Reading::Number { mark: DecimalMark::Comma }, Reading::Json],
        1 => vec![Reading::Number { mark: DecimalMark::Point }, Reading::Text],
        _ => [None, Some(DateOrder::Mdy)].map(|order| Reading::Date { order, first_year: 1970 }).into(),
    };
    read_both_ways(|| Format::Csv { layout: layout.clone(), readings: readings.clone() }, text, piece_bytes);
    read_both_ways(|| Format::CsvSurvey { layout: layout.clone() }, text, piece_bytes);

    let Some(field) = str::from_utf8(text).ok().filter(|field| !field.is_empty()) else { return };
    let layout = Layout { dialect: Dialect { has_quotes: true, ..dialect }, ..layout };
    let file = format!("x,\"{}\"\r\n", field.replace('"', "\"\"")).repeat(2);
    let found = read(Format::Csv { layout, readings: vec![Reading::Text; 2] }, file.as_bytes(), piece_bytes);
    assert_eq!((values_of(&found), found.problems), (vec![serde_json::json!({ "a": "x", "b": field }); 2], vec![]));
}

fuzz_target!(|input: &[u8]| {
    let &[choice, piece_bytes, ref text @ ..] = input else { return };
    let piece_bytes = usize::from(piece_bytes % 32) + 1;
    if choice < 128 { json(text, piece_bytes) } else { csv(text, piece_bytes, choice) }
});
