//! NDJSON to CSV. Every string is quoted and a null is bare, which is what keeps null apart from the empty string.

use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

type Row<'a> = IndexMap<String, &'a RawValue>;

/// The header has `column_order` first, then every other key in the order in which it first appears.
pub fn from_ndjson(ndjson: &[u8], column_order: &[String]) -> serde_json::Result<Vec<u8>> {
    let rows = || serde_json::Deserializer::from_slice(ndjson).into_iter::<Row>();
    let mut columns: IndexSet<String> = column_order.iter().cloned().collect();
    for row in rows() {
        columns.extend(row?.into_keys());
    }

    let mut csv = Vec::with_capacity(ndjson.len());
    for column in &columns {
        write_quoted(column, &mut csv);
        csv.push(b',');
    }
    end_line(&mut csv);
    for row in rows() {
        let row = row?;
        for column in &columns {
            let json = row.get(column).map_or("null", |value| value.get());
            match json.as_bytes()[0] {
                b'n' => {}
                b'"' => write_quoted(&serde_json::from_str::<String>(json)?, &mut csv),
                b'{' | b'[' => write_quoted(json, &mut csv),
                _ => csv.extend_from_slice(json.as_bytes()),
            }
            csv.push(b',');
        }
        end_line(&mut csv);
    }
    Ok(csv)
}

fn write_quoted(text: &str, csv: &mut Vec<u8>) {
    csv.push(b'"');
    csv.extend_from_slice(text.replace('"', "\"\"").as_bytes());
    csv.push(b'"');
}

fn end_line(csv: &mut Vec<u8>) {
    csv.pop_if(|last| *last == b',');
    csv.push(b'\n');
}
