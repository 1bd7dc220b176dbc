//! Checks a JSON Schema, and turns it into a predicate on one value.

use std::hash::Hash;

use aggrow_document::code::{BAD_VALUE, FAILED_TO_PARSE, NOT_SUPPORTED, TYPE_MISMATCH};
use aggrow_document::{Document, Kind, Name, Path, Result, Value, ensure, error, fail};
use hashbrown::HashSet;

use super::{Keyword, canonical};
use crate::comparison::Comparison;
use crate::pattern::Pattern;
use crate::query::{Predicate, Test};

const NUMBERS: &[Kind] = &[Kind::Int, Kind::Long, Kind::Double, Kind::Decimal];
const STRING: &[Kind] = &[Kind::String];
const ARRAY: &[Kind] = &[Kind::Array];
const DOCUMENT: &[Kind] = &[Kind::Document];

pub(in crate::query) fn parse(source: Value) -> Result<Predicate> {
    Ok(keyword(Keyword::Satisfies(schema(source)?)))
}

fn schema(source: Value) -> Result<Predicate> {
    let keywords = document(source)?;
    let mut seen = HashSet::new();
    for (name, _) in keywords.entries() {
        ensure!(seen.insert(name), FAILED_TO_PARSE, "a schema has the keyword '{name}' twice");
    }
    ensure!(
        !seen.contains("type") || !seen.contains("bsonType"),
        FAILED_TO_PARSE,
        "a schema has type or bsonType, not both"
    );
    let term = |(name, operand)| parse_keyword(name, operand, keywords).map_err(|error| error.in_field(name));
    Ok(Predicate::all(keywords.entries().map(term).collect::<Result<Vec<_>>>()?))
}

fn parse_keyword(name: &str, operand: Value, siblings: Document) -> Result<Predicate> {
    let schemas = || {
        let schemas = array(operand)?;
        ensure!(!schemas.is_empty(), BAD_VALUE, "there must be at least one schema");
        schemas.values().map(schema).collect::<Result<Vec<_>>>()
    };
    let bound = |exclusive: &str, [inclusively, exclusively]: [Comparison; 2]| {
        let comparison = if matches!(siblings.get(exclusive), Value::Bool(true)) { exclusively } else { inclusively };
        Result::<_>::Ok(restrict(NUMBERS, itself(Test::Compare(comparison, number(operand)?.into()))))
    };
    let length = |kinds| {
        let Some(bound @ 0..) = operand.as_whole() else { fail!(FAILED_TO_PARSE, "expected a whole number from 0") };
        let comparison = if name.starts_with("min") { Comparison::GTE } else { Comparison::LTE };
        Ok(restrict(kinds, keyword(Keyword::Length(comparison, bound))))
    };
    let is_absent = |name| siblings.get(name).is_missing();
    Ok(match name {
        "title" | "description" => text(operand).map(|_| Predicate::ALWAYS)?,
        "type" | "bsonType" => itself(Test::Type(types(operand, name == "type")?)),
        "allOf" => Predicate::all(schemas()?),
        "anyOf" => Predicate::any(schemas()?),
        "oneOf" => keyword(Keyword::OneOf(schemas()?)),
        "not" => schema(operand)?.negate(),
        "enum" => keyword(Keyword::Enum(distinct(array(operand)?.values().map(canonical).collect())?)),
        "minimum" => bound("exclusiveMinimum", [Comparison::GTE, Comparison::GT])?,
        "maximum" => bound("exclusiveMaximum", [Comparison::LTE, Comparison::LT])?,
        "exclusiveMinimum" if is_absent("minimum") => fail!(FAILED_TO_PARSE, "it needs a minimum"),
        "exclusiveMaximum" if is_absent("maximum") => fail!(FAILED_TO_PARSE, "it needs a maximum"),
        "exclusiveMinimum" | "exclusiveMaximum" => flag(operand).map(|_| Predicate::ALWAYS)?,
        "multipleOf" => {
            let divisor = number(operand)?.as_decimal().unwrap_or_default();
            ensure!(!divisor.is_zero() && !divisor.is_negative(), FAILED_TO_PARSE, "the divisor must be positive");
            ensure!((divisor % divisor).is_zero(), BAD_VALUE, "the divisor must be finite");
            restrict(NUMBERS, keyword(Keyword::MultipleOf(divisor)))
        }
        "minLength" | "maxLength" => length(STRING)?,
        "minItems" | "maxItems" => length(ARRAY)?,
        "minProperties" | "maxProperties" => length(DOCUMENT)?,
        "pattern" => restrict(STRING, itself(Test::Regex(Pattern::new(text(operand)?.as_bytes(), b"")?))),
        "uniqueItems" if flag(operand)? => restrict(ARRAY, keyword(Keyword::UniqueItems)),
        "uniqueItems" => Predicate::ALWAYS,
        "items" => restrict(ARRAY, keyword(items(operand, siblings.get("additionalItems"))?)),
        "additionalItems" => schema_or_flag(operand).map(|_| Predicate::ALWAYS)?,
        "required" => restrict(DOCUMENT, required(array(operand)?)?),
        "properties" => where_present(operand, |path, source| {
            Ok(Predicate::field(path, Test::Schema(Keyword::Satisfies(schema(source)?).into())))
        })?,
        "dependencies" => where_present(operand, |_, dependency| match dependency {
            Value::Array(names) => required(names),
            _ => schema(dependency),
        })?,
        "additionalProperties" if !is_absent("patternProperties") => Predicate::ALWAYS,
        "patternProperties" | "additionalProperties" => restrict(DOCUMENT, keyword(other_properties(siblings)?)),
        "encrypt" | "encryptMetadata" => fail!(NOT_SUPPORTED, "encrypted fields are not supported"),
        _ => fail!(FAILED_TO_PARSE, "$jsonSchema has no such keyword"),
    })
}

fn itself(test: Test) -> Predicate {
    Predicate::field(&Path::default(), test)
}

fn keyword(keyword: Keyword) -> Predicate {
    itself(Test::Schema(keyword.into()))
}

/// A keyword says nothing about values of other types than its own.
fn restrict(kinds: &[Kind], condition: Predicate) -> Predicate {
    Predicate::Or(vec![itself(Test::Type(kinds.to_vec())).negate(), condition])
}

fn types(operand: Value, is_json: bool) -> Result<Vec<Kind>> {
    let names = match operand {
        Value::Array(names) => names.values().map(text).collect::<Result<_>>()?,
        _ => vec![text(operand)?],
    };
    let mut kinds = Vec::new();
    for &name in &names {
        match (name, Kind::ALL[1..].iter().find(|kind| kind.name() == name)) {
            ("integer", _) => fail!(FAILED_TO_PARSE, "the type 'integer' is not supported; use a bsonType"),
            ("number", _) => kinds.extend(NUMBERS),
            ("boolean", _) if is_json => kinds.push(Kind::Bool),
            (_, Some(&kind)) if !is_json || matches!(name, "object" | "array" | "string" | "null") => kinds.push(kind),
            _ => fail!(BAD_VALUE, "'{name}' is not a type"),
        }
    }
    distinct(names).map(|_| kinds)
}

fn items(items: Value, additional: Value) -> Result<Keyword> {
    Ok(match items {
        Value::Array(first) => {
            Keyword::Items(first.values().map(schema).collect::<Result<_>>()?, schema_or_flag(additional)?)
        }
        _ => Keyword::Items(Vec::new(), schema(items)?),
    })
}

fn required(names: Document) -> Result<Predicate> {
    let names = names.values().map(text).collect::<Result<Vec<_>>>()?;
    ensure!(!names.iter().any(|name| name.contains('\0')), 9867600, "a field's name cannot hold a zero byte");
    let exists = |name: &&str| Ok(Predicate::field(&Path::parse_lenient(name)?, Test::Exists));
    let terms = names.iter().map(exists).collect::<Result<Vec<_>>>()?;
    distinct(names).map(|_| Predicate::all(terms))
}

/// Each field of the operand sets a condition for the documents that have that path.
fn where_present(operand: Value, condition: impl Fn(&Path, Value) -> Result<Predicate>) -> Result<Predicate> {
    let term = |(name, source)| {
        let path = Path::parse_lenient(name)?;
        let condition = condition(&path, source).map_err(|error| error.in_field(name))?;
        Ok(Predicate::Or(vec![Predicate::field(&path, Test::Exists).negate(), condition]))
    };
    Ok(restrict(DOCUMENT, Predicate::all(document(operand)?.entries().map(term).collect::<Result<Vec<_>>>()?)))
}

fn other_properties(keywords: Document) -> Result<Keyword> {
    let entries = |name| match keywords.get(name) {
        Value::Missing => Ok(Document::EMPTY.entries()),
        given => document(given).map(Document::entries),
    };
    let pattern = |(pattern, source): (&str, _)| {
        let pattern = Pattern::new(pattern.as_bytes(), b"").map_err(|error| error!(BAD_VALUE, "{error}"))?;
        Ok((pattern, schema(source)?))
    };
    Ok(Keyword::Properties {
        named: entries("properties")?.map(|(name, _)| Name::from(name)).collect(),
        patterns: entries("patternProperties")?.map(pattern).collect::<Result<_>>()?,
        others: schema_or_flag(keywords.get("additionalProperties"))?,
    })
}

fn schema_or_flag(source: Value) -> Result<Predicate> {
    match source {
        Value::Missing | Value::Bool(true) => Ok(Predicate::ALWAYS),
        Value::Bool(false) => Ok(Predicate::NEVER),
        _ => schema(source),
    }
}

fn distinct<T: Eq + Hash>(items: Vec<T>) -> Result<HashSet<T>> {
    let (count, set) = (items.len(), items.into_iter().collect::<HashSet<_>>());
    ensure!(count > 0 && count == set.len(), FAILED_TO_PARSE, "expected at least one value, and none twice");
    Ok(set)
}

fn expected<T>(found: Option<T>, wanted: &str, operand: Value) -> Result<T> {
    found.ok_or_else(|| error!(TYPE_MISMATCH, "expected {wanted}, not {}", operand.kind()))
}

fn document(operand: Value<'_>) -> Result<Document<'_>> {
    expected(if let Value::Document(document) = operand { Some(document) } else { None }, "a document", operand)
}

fn array(operand: Value<'_>) -> Result<Document<'_>> {
    expected(if let Value::Array(array) = operand { Some(array) } else { None }, "an array", operand)
}

fn text(operand: Value<'_>) -> Result<&str> {
    expected(operand.as_str(), "a string", operand)
}

fn number(operand: Value<'_>) -> Result<Value<'_>> {
    expected(operand.is_number().then_some(operand), "a number", operand)
}

fn flag(operand: Value) -> Result<bool> {
    expected((operand.kind() == Kind::Bool).then(|| operand.is_truthy()), "a boolean", operand)
}
