//! Reads a column's type as `DESCRIBE TABLE` writes it, and keeps only the parts that lead to a date.

use std::ops::RangeInclusive;

#[derive(PartialEq)]
pub enum Type {
    /// The days that it can hold. ClickHouse moves any other to the nearer end, without an error.
    Date(RangeInclusive<&'static str>),
    Array(Box<Type>),
    /// The type of its values.
    Map(Box<Type>),
    Tuple(Vec<Field>),
    /// It has no date in it.
    Other,
}

#[derive(PartialEq)]
pub struct Field {
    /// It is empty in a tuple that has no names.
    pub name: String,
    pub r#type: Type,
}

/// Types nest a few levels, and a strange answer must not overflow the stack.
const MAX_DEPTH: usize = 32;

impl Type {
    pub fn parse(text: &str) -> Self {
        Self::parse_at(text, 0)
    }

    fn parse_at(text: &str, depth: usize) -> Self {
        let (name, rest) = text.trim().split_once('(').unwrap_or((text.trim(), ""));
        let arguments = split_outside_brackets(rest.strip_suffix(')').unwrap_or_default(), ',');
        let last = || Self::parse_at(arguments.last().unwrap_or(&""), depth + 1);
        let around =
            |wrap: fn(Box<Self>) -> Self, inner| if inner == Self::Other { inner } else { wrap(Box::new(inner)) };
        let tuple = || {
            let fields: Vec<_> = arguments.iter().map(|argument| Field::parse_at(argument, depth + 1)).collect();
            if fields.iter().all(|field| field.r#type == Self::Other) { Self::Other } else { Self::Tuple(fields) }
        };
        match name {
            _ if depth == MAX_DEPTH => Self::Other,
            "Date" => Self::Date("1970-01-01"..="2149-06-06"),
            "Date32" => Self::Date("1900-01-01"..="2299-12-31"),
            "Nullable" | "LowCardinality" | "SimpleAggregateFunction" => last(),
            "Array" => around(Self::Array, last()),
            "Map" => around(Self::Map, last()),
            "Tuple" | "JSON" => tuple(),
            "Nested" => around(Self::Array, tuple()),
            _ => Self::Other,
        }
    }
}

impl Field {
    fn parse_at(text: &str, depth: usize) -> Self {
        let (name, r#type) = match split_outside_brackets(text.trim(), ' ')[..] {
            [name, r#type] => (name, r#type),
            _ => ("", text),
        };
        let name = name.strip_prefix('`').and_then(|quoted| quoted.strip_suffix('`')).unwrap_or(name);
        Self { name: name.replace("\\`", "`").replace("\\\\", "\\"), r#type: Type::parse_at(r#type, depth) }
    }
}

/// Quotes hide a separator too, as in `Enum8('a, b' = 1)`.
fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut quote, mut is_escaped) = (0, None, false);
    let is_separator = |character| {
        match (quote, character) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = Some(open).filter(|open| *open != character),
            (None, '\'' | '`') => quote = Some(character),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            (None, _) => return depth == 0 && character == separator,
        }
        false
    };
    text.split(is_separator).collect()
}
