//! A JavaScript `Date` travels as a timestamp, which ClickHouse refuses for a `Date` column. This cuts it to its day.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::types::{Field, Type};
use crate::core::fault::{Fault, Reaction};

/// A `0` stands for any digit, and the `T` for a space too.
const TIMESTAMP_START: &[u8] = b"\"0000-00-00T00:00";
const DAY_END: usize = "\"0000-00-00".len();

/// A table's columns, as far as they say where a row has dates.
#[derive(Default)]
pub struct DateColumns(Vec<Field>);

#[derive(Deserialize)]
struct Column {
    name: String,
    r#type: String,
}

/// ClickHouse reads the day and then complains of what follows it, or within a JSON column, of the whole value.
pub fn is_about_a_time(fault: &Fault) -> bool {
    const SIGNS: [&str; 3] = ["expected '\"' before: 'T", "expected '\"' before: ' ", "cannot parse Date"];
    let text = fault.error.server_message.as_deref().unwrap_or_default();
    fault.reaction == Reaction::Split && SIGNS.iter().any(|sign| text.contains(sign))
}

impl DateColumns {
    pub fn described_by(description: &[u8]) -> Option<Self> {
        let field = |Column { name, r#type }| Field { name, r#type: Type::parse(&r#type) };
        let columns = serde_json::Deserializer::from_slice(description).into_iter();
        columns.map(|column| column.ok().map(field)).collect::<Option<_>>().map(Self)
    }

    pub fn has_dates(&self) -> bool {
        self.0.iter().any(|column| column.r#type != Type::Other)
    }

    /// It gives nothing if the rows need no change.
    pub fn cut_times(&self, ndjson: &[u8]) -> Option<Vec<u8>> {
        let mut timestamps = Vec::new();
        for row in serde_json::Deserializer::from_slice(ndjson).into_iter().map_while(Result::ok) {
            find_in_fields(row, &self.0, "", &mut timestamps);
        }
        // Each is a slice of `ndjson`, so its address gives its place.
        timestamps.sort_unstable_by_key(|timestamp| timestamp.as_ptr());
        let (mut text, mut from) = (Vec::with_capacity(ndjson.len()), 0);
        for timestamp in &timestamps {
            let start = timestamp.as_ptr() as usize - ndjson.as_ptr() as usize;
            text.extend_from_slice(&ndjson[from..start + DAY_END]);
            from = start + timestamp.len() - 1;
        }
        text.extend_from_slice(&ndjson[from..]);
        (!timestamps.is_empty()).then_some(text)
    }
}

fn find<'a>(value: &'a RawValue, r#type: &Type, found: &mut Vec<&'a str>) {
    match r#type {
        // A day that the column cannot hold keeps its time, so that its row fails rather than lands on another day.
        Type::Date(days) => {
            found.extend(Some(value.get()).filter(|json| is_timestamp(json) && days.contains(&&json[1..DAY_END])));
        }
        Type::Array(inner) => items_of(value).into_iter().for_each(|item| find(item, inner, found)),
        Type::Map(inner) => members_of(value).into_values().for_each(|member| find(member, inner, found)),
        Type::Tuple(fields) if value.get().starts_with('{') => find_in_fields(value, fields, "", found),
        Type::Tuple(fields) => {
            items_of(value).into_iter().zip(fields).for_each(|(item, field)| find(item, &field.r#type, found));
        }
        Type::Other => {}
    }
}

/// A field named `visit.day` may also be given as `day` within `visit`. Newer servers match names in any case.
fn find_in_fields<'a>(object: &'a RawValue, fields: &[Field], prefix: &str, found: &mut Vec<&'a str>) {
    for (key, member) in members_of(object) {
        let name = format!("{prefix}{key}");
        let in_any_case = || fields.iter().find(|field| field.name.eq_ignore_ascii_case(&name));
        let is_within = |field: &Field| field.name.strip_prefix(&name).is_some_and(|rest| rest.starts_with('.'));
        match fields.iter().find(|field| field.name == name).or_else(in_any_case) {
            Some(field) => find(member, &field.r#type, found),
            None if fields.iter().any(is_within) => find_in_fields(member, fields, &format!("{name}."), found),
            None => {}
        }
    }
}

fn items_of(value: &RawValue) -> Vec<&RawValue> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

fn members_of(value: &RawValue) -> HashMap<String, &RawValue> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

fn is_timestamp(json: &str) -> bool {
    let fits = |(byte, wanted): (u8, &u8)| match wanted {
        b'0' => byte.is_ascii_digit(),
        b'T' => matches!(byte, b'T' | b' '),
        _ => byte == *wanted,
    };
    let rest = json.get(TIMESTAMP_START.len()..).and_then(|rest| rest.strip_suffix('"'));
    json.bytes().zip(TIMESTAMP_START).all(fits)
        && rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit() || b":.Z+-".contains(&byte)))
}
