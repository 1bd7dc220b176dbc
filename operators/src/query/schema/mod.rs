//! `$jsonSchema`. Most keywords become ordinary tests of a value; these are the rest.

mod parse;

use std::fmt;

use aggrow_document::column::{Mask, uniform};
use aggrow_document::text::join;
use aggrow_document::{Column, Decimal, Kind, Name, Need, Result, Value, sort_key};
use hashbrown::HashSet;
pub(super) use parse::parse;

use super::Predicate;
use crate::comparison::Comparison;
use crate::functions::structure::split_fields;
use crate::pattern::Pattern;

#[derive(Clone, Debug)]
pub(super) enum Keyword {
    /// The value is there and passes as a whole, even if it is an array.
    Satisfies(Predicate),
    OneOf(Vec<Predicate>),
    MultipleOf(Decimal),
    /// Compares the number of characters, elements or fields.
    Length(Comparison, i64),
    /// The value has one of these canonical forms.
    Enum(HashSet<Vec<u8>>),
    UniqueItems,
    /// Each element passes the schema for its position, or else the other one.
    Items(Vec<Predicate>, Predicate),
    /// Each field passes the schemas of the patterns that its name matches. One that has none passes `others`.
    Properties {
        named: Vec<Name>,
        patterns: Vec<(Pattern, Predicate)>,
        others: Predicate,
    },
}

impl Keyword {
    pub fn need(&self) -> Need {
        let union = |schemas: Vec<&Predicate>| {
            let mut need = Need::OUTLINE;
            schemas.iter().for_each(|schema| need.add(&[], &schema.need()));
            need
        };
        match self {
            Self::Satisfies(schema) => schema.need(),
            Self::OneOf(schemas) => union(schemas.iter().collect()),
            Self::Items(first, others) => union(first.iter().chain([others]).collect()),
            _ => Need::Whole,
        }
    }

    pub fn apply(&self, column: &Column) -> Result<Mask> {
        let none = uniform(false, column.len());
        Ok(match self {
            Self::Satisfies(schema) => &schema.evaluate(column)? & &column.has_kind(|kind| kind != Kind::Missing),
            Self::OneOf(schemas) => {
                let (mut any, mut several) = (none.clone(), none);
                for schema in schemas {
                    let passes = schema.evaluate(column)?;
                    (several, any) = (&several | &(&any & &passes), &any | &passes);
                }
                &any & &!&several
            }
            Self::MultipleOf(divisor) => {
                column.test(|value| value.as_decimal().is_some_and(|number| (number % *divisor).is_zero()))
            }
            Self::Length(comparison, bound) => {
                column.test_whole(&|value| comparison.accepts((length(value) as i64).cmp(bound)))
            }
            Self::Enum(choices) => column.test_whole(&|value| choices.contains(&canonical(value))),
            Self::UniqueItems => column.test_whole(&|value| {
                let mut seen = HashSet::new();
                matches!(value, Value::Array(items) if items.values().all(|item| seen.insert(canonical(item))))
            }),
            Self::Items(first, others) => {
                let Some(lists) = column.arrays() else { return Ok(none) };
                let is_later: Mask =
                    lists.ranges().flat_map(|range| 0..range.len()).map(|at| at >= first.len()).collect();
                let mut fails = lists.any(&(&is_later & &!&others.evaluate(lists.elements())?));
                for (position, schema) in first.iter().enumerate() {
                    let items = lists.pick(|_, _| Some(position));
                    fails |= &(&items.has_kind(|kind| kind != Kind::Missing) & &!&schema.evaluate(&items)?);
                }
                !&fails
            }
            Self::Properties { named, patterns, others } => {
                let fields = split_fields(column);
                let (names, values) = (fields.elements().field("k"), fields.elements().field("v"));
                let mut is_known =
                    names.test(|name| name.as_str().is_some_and(|name| named.iter().any(|known| **known == *name)));
                let mut fails = uniform(false, names.len());
                for (pattern, schema) in patterns {
                    let matches = super::evaluate::matches(pattern, &names)?;
                    fails |= &(&matches & &!&schema.evaluate(&values)?);
                    is_known |= &matches;
                }
                fails |= &!&(&is_known | &others.evaluate(&values)?);
                !&fields.any(&fails)
            }
        })
    }
}

fn length(value: Value) -> usize {
    match value {
        Value::String(text) => text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count(),
        Value::Document(items) | Value::Array(items) => items.len(),
        _ => 0,
    }
}

/// Bytes that are the same for values that are equal but for the order of their fields.
fn canonical(value: Value) -> Vec<u8> {
    fn append(value: Value, out: &mut Vec<u8>) {
        let (Value::Document(inner) | Value::Array(inner)) = value else { return sort_key::append(out, value, false) };
        let mut fields: Vec<_> = inner.fields().collect();
        fields.sort_by_key(|(name, _)| *name);
        out.push(value.kind().rank());
        for (name, value) in fields {
            sort_key::append(out, Value::String(name), false);
            append(value, out);
        }
        out.push(0);
    }
    let mut bytes = Vec::new();
    append(value, &mut bytes);
    bytes
}

impl fmt::Display for Keyword {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Satisfies(schema) => write!(f, "$jsonSchema: {schema}"),
            Self::OneOf(schemas) => write!(f, "oneOf: [{}]", join(schemas)),
            Self::MultipleOf(divisor) => write!(f, "multipleOf: {}", Value::Decimal(*divisor)),
            Self::Length(comparison, bound) => write!(f, "length: {{{}: {bound}}}", comparison.name()),
            Self::Enum(choices) => write!(f, "enum: {} values", choices.len()),
            Self::UniqueItems => f.write_str("uniqueItems: true"),
            Self::Items(first, others) => write!(f, "items: [{}], additionalItems: {others}", join(first)),
            Self::Properties { patterns, others, .. } => {
                let patterns = join(patterns.iter().map(|(pattern, schema)| format!("{pattern}: {schema}")));
                write!(f, "patternProperties: {{{patterns}}}, additionalProperties: {others}")
            }
        }
    }
}
