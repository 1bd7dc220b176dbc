//! Checks a query.

use aggrow_document::code::{BAD_VALUE, FAILED_TO_PARSE, TYPE_MISMATCH};
use aggrow_document::column::Mask;
use aggrow_document::{Column, Document, Kind, OwnedValue, Path, Result, Value, ensure, error, fail};

use super::bits::Bits;
use super::{Predicate, Test, schema};
use crate::Family;
use crate::comparison::Comparison;
use crate::expression::{Context, Expr};
use crate::pattern::Pattern;

const TOP_LEVEL: [&str; 9] =
    ["$and", "$or", "$nor", "$expr", "$comment", "$alwaysTrue", "$alwaysFalse", "$jsonSchema", "$sampleRate"];
#[rustfmt::skip]
const ON_FIELDS: [&str; 21] = [
    "$eq", "$ne", "$lt", "$lte", "$gt", "$gte", "$in", "$nin", "$all", "$not", "$exists", "$type", "$size", "$mod",
    "$regex", "$options", "$elemMatch", "$bitsAllSet", "$bitsAllClear", "$bitsAnySet", "$bitsAnyClear",
];

impl Predicate {
    pub fn parse(query: Document, context: &Context) -> Result<Self> {
        let mut predicate = parse_query(query, Some(context))?;
        predicate.collate(context.collation());
        Ok(predicate)
    }
}

/// The names of the query operators.
pub fn operators() -> impl Iterator<Item = &'static str> {
    TOP_LEVEL.into_iter().chain(ON_FIELDS)
}

/// There is no context inside `$elemMatch`, where expressions are not allowed.
fn parse_query(query: Document, context: Option<&Context>) -> Result<Predicate> {
    let term = |(name, operand): (&str, Value)| {
        if name.starts_with('$') && !is_reference_field(name) {
            return parse_top_level(name, operand, context);
        }
        parse_field(&Path::parse_lenient(name)?, operand).map_err(|error| error.in_field(name))
    };
    Ok(Predicate::all(query.entries().map(term).collect::<Result<Vec<_>>>()?))
}

fn parse_top_level(name: &str, operand: Value, context: Option<&Context>) -> Result<Predicate> {
    let terms = || {
        let queries = array(name, operand)?;
        ensure!(!queries.is_empty(), BAD_VALUE, "{name} needs at least one query");
        queries.values().map(|query| parse_query(document(name, query)?, context)).collect::<Result<Vec<_>>>()
    };
    Ok(match (name, context) {
        ("$and", _) => Predicate::all(terms()?),
        ("$or", _) => Predicate::any(terms()?),
        ("$nor", _) => Predicate::any(terms()?).negate(),
        ("$expr", Some(context)) => Predicate::Expr(Expr::parse(operand, context)?),
        ("$sampleRate", Some(context)) => parse_sample_rate(operand, context)?,
        ("$expr" | "$sampleRate", None) => fail!(BAD_VALUE, "{name} cannot stand inside $elemMatch"),
        ("$jsonSchema", _) => schema::parse(operand).map_err(|error| error.within(name))?,
        ("$alwaysTrue" | "$alwaysFalse", _) if operand.as_whole() != Some(1) => {
            fail!(FAILED_TO_PARSE, "{name} must be 1")
        }
        ("$alwaysTrue" | "$comment", _) => Predicate::ALWAYS,
        ("$alwaysFalse", _) => Predicate::NEVER,
        _ if ON_FIELDS.contains(&name) => fail!(BAD_VALUE, "{name} needs a field, as in {{field: {{{name}: ...}}}}"),
        _ => return Err(Family::Query.unknown(name, BAD_VALUE, TOP_LEVEL)),
    })
}

fn parse_sample_rate(rate: Value, context: &Context) -> Result<Predicate> {
    let Some(rate @ 0.0..=1.0) = rate.as_f64() else {
        fail!(BAD_VALUE, "$sampleRate needs a number from 0 to 1, not {rate}")
    };
    let call = |name, arguments| Expr::call_of(name, arguments, context);
    Ok(Predicate::Expr(call("$lt", vec![call("$rand", Vec::new())?, Expr::constant(Value::Double(rate))])?))
}

fn parse_field(path: &Path, operand: Value) -> Result<Predicate> {
    match operand {
        Value::Document(conditions) if holds_operators(conditions, true) => parse_conditions(path, conditions),
        _ => equals_or_matches(path, operand),
    }
}

/// The rows that a query would take for operators, and not for a value.
pub fn read_as_operators(values: &Column) -> Mask {
    values.test_whole(&|value| matches!(value, Value::Document(document) if holds_operators(document, true)))
}

fn is_reference_field(name: &str) -> bool {
    matches!(name, "$ref" | "$id" | "$db")
}

/// A document that starts with a `$` name holds operators, unless it is a DBRef.
fn holds_operators(document: Document, needs_whole_reference: bool) -> bool {
    let has = |name| !document.get(name).is_missing();
    let is_reference =
        if needs_whole_reference { has("$ref") && has("$id") } else { has("$ref") || has("$id") || has("$db") };
    document.entries().next().is_some_and(|(first, _)| first.starts_with('$')) && !is_reference
}

fn parse_conditions(path: &Path, conditions: Document) -> Result<Predicate> {
    let term = |(name, operand)| parse_condition(path, name, operand, conditions);
    Ok(Predicate::all(conditions.entries().map(term).collect::<Result<Vec<_>>>()?))
}

fn parse_condition(path: &Path, name: &str, operand: Value, siblings: Document) -> Result<Predicate> {
    let field = |test| Predicate::field(path, test);
    let ordered = |comparison| {
        ensure!(operand.kind() != Kind::Regex, BAD_VALUE, "{name} cannot take a regular expression");
        comparing(path, comparison, operand)
    };
    Ok(match name {
        "$eq" => comparing(path, Comparison::EQ, operand)?,
        "$ne" => ordered(Comparison::EQ)?.negate(),
        "$lt" => ordered(Comparison::LT)?,
        "$lte" => ordered(Comparison::LTE)?,
        "$gt" => ordered(Comparison::GT)?,
        "$gte" => ordered(Comparison::GTE)?,
        "$in" => parse_in(path, array(name, operand)?)?,
        "$nin" => parse_in(path, array(name, operand)?)?.negate(),
        "$all" => parse_all(path, array(name, operand)?)?,
        "$not" => match operand {
            Value::Regex(_) => equals_or_matches(path, operand)?.negate(),
            Value::Document(conditions) if !conditions.is_empty() => parse_conditions(path, conditions)?.negate(),
            _ => fail!(BAD_VALUE, "$not needs a regular expression or a document of operators"),
        },
        "$exists" if operand.is_truthy() => field(Test::Exists),
        "$exists" => field(Test::Exists).negate(),
        "$type" => field(Test::Type(parse_types(operand)?)),
        "$size" => {
            let size = operand.as_whole().and_then(|size| i32::try_from(size).ok()).filter(|&size| size >= 0);
            field(Test::Size(
                size.ok_or_else(|| error!(BAD_VALUE, "$size needs a whole number from 0, not {operand}"))? as usize,
            ))
        }
        "$bitsAllSet" | "$bitsAllClear" | "$bitsAnySet" | "$bitsAnyClear" => {
            field(Test::Bits(Bits::parse(name, operand)?))
        }
        "$mod" => field(parse_mod(array(name, operand)?)?),
        "$regex" => field(Test::Regex(parse_regex(operand, siblings.get("$options"))?)),
        "$options" if siblings.get("$regex").is_missing() => fail!(BAD_VALUE, "$options needs a $regex"),
        "$options" => Predicate::ALWAYS,
        "$elemMatch" => field(parse_element_match(document(name, operand)?)?),
        _ => return Err(Family::Query.unknown(name, BAD_VALUE, ON_FIELDS)),
    })
}

fn array<'a>(operator: &str, operand: Value<'a>) -> Result<Document<'a>> {
    let Value::Array(array) = operand else { fail!(BAD_VALUE, "{operator} needs an array, not {}", operand.kind()) };
    Ok(array)
}

fn document<'a>(operator: &str, operand: Value<'a>) -> Result<Document<'a>> {
    let Value::Document(query) = operand else {
        fail!(BAD_VALUE, "{operator} needs a document, not {}", operand.kind())
    };
    Ok(query)
}

fn comparable(operand: Value) -> Result<OwnedValue> {
    ensure!(operand.kind() != Kind::Undefined, BAD_VALUE, "cannot compare to undefined");
    Ok(operand.into())
}

fn comparing(path: &Path, comparison: Comparison, operand: Value) -> Result<Predicate> {
    Ok(Predicate::field(path, Test::Compare(comparison, comparable(operand)?)))
}

fn equals_or_matches(path: &Path, operand: Value) -> Result<Predicate> {
    match operand {
        Value::Regex(_) => Ok(Predicate::field(path, Test::Regex(parse_regex(operand, Value::Missing)?))),
        _ => comparing(path, Comparison::EQ, operand),
    }
}

fn parse_in(path: &Path, choices: Document) -> Result<Predicate> {
    let (mut values, mut terms) = (Vec::new(), Vec::new());
    for choice in choices.values() {
        match choice {
            Value::Regex(_) => terms.push(equals_or_matches(path, choice)?),
            Value::Document(inner) if holds_operators(inner, true) => fail!(BAD_VALUE, "$in cannot hold an operator"),
            _ => values.push(comparable(choice)?),
        }
    }

    if !values.is_empty() {
        terms.insert(0, Predicate::field(path, Test::one_of(values)));
    }
    Ok(Predicate::any(terms))
}

fn parse_all(path: &Path, members: Document) -> Result<Predicate> {
    fn first_entry(member: Value<'_>) -> Option<(&str, Value<'_>)> {
        let Value::Document(member) = member else { return None };
        member.entries().next()
    }
    let Some(first) = members.values().next() else { return Ok(Predicate::NEVER) };
    let has_element_matches = matches!(first_entry(first), Some(("$elemMatch", _)));
    let term = |member| match first_entry(member) {
        Some(("$elemMatch", query)) if has_element_matches => {
            parse_condition(path, "$elemMatch", query, Document::EMPTY)
        }
        _ if has_element_matches => fail!(BAD_VALUE, "$all cannot mix $elemMatch with values"),
        Some((name, _)) if ON_FIELDS.contains(&name) => fail!(BAD_VALUE, "$all cannot hold the operator {name}"),
        _ => equals_or_matches(path, member),
    };
    Ok(Predicate::all(members.values().map(term).collect::<Result<Vec<_>>>()?))
}

fn parse_types(operand: Value) -> Result<Vec<Kind>> {
    let names: Vec<Value> = match operand {
        Value::Array(names) => names.values().collect(),
        _ => vec![operand],
    };
    ensure!(!names.is_empty(), FAILED_TO_PARSE, "$type needs at least one type");
    let mut kinds = Vec::new();
    for name in names {
        ensure!(
            name.is_number() || name.kind() == Kind::String,
            TYPE_MISMATCH,
            "a type is a name or a number, not {name}"
        );
        let is_named = |kind: &Kind| match name.as_str() {
            Some("number") => kind.is_number(),
            Some(text) => kind.name() == text,
            None => name.as_whole() == Some((*kind as i8).into()),
        };
        let before = kinds.len();
        kinds.extend(Kind::ALL[1..].iter().copied().filter(is_named));
        ensure!(kinds.len() > before, BAD_VALUE, "{name} is not a BSON type");
    }
    Ok(kinds)
}

fn parse_mod(operands: Document) -> Result<Test> {
    let [Some(divisor), Some(remainder)] = operands.values().map(Value::truncated).collect::<Vec<_>>()[..] else {
        fail!(BAD_VALUE, "$mod needs two numbers: a divisor and a remainder");
    };
    ensure!(divisor != 0, BAD_VALUE, "the divisor of $mod cannot be 0");
    Ok(Test::Mod { divisor, remainder })
}

fn parse_regex(regex: Value, options: Value) -> Result<Pattern> {
    let options = match options {
        Value::String(options) => options,
        Value::Missing => b"",
        _ => fail!(BAD_VALUE, "$options must be a string"),
    };
    match regex {
        Value::String(source) => Pattern::new(source, options),
        Value::Regex(regex) if regex.options().is_empty() => Pattern::new(regex.pattern(), options),
        Value::Regex(regex) if options.is_empty() => Pattern::new(regex.pattern(), regex.options()),
        Value::Regex(_) => fail!(51075, "options are set in both $regex and $options"),
        _ => fail!(BAD_VALUE, "$regex must be a string or a regular expression"),
    }
}

fn parse_element_match(query: Document) -> Result<Test> {
    let starts_at_top_level = query.entries().next().is_some_and(|(first, _)| TOP_LEVEL.contains(&first));
    if holds_operators(query, false) && !starts_at_top_level {
        return Ok(Test::ElementPasses(Box::new(parse_conditions(&Path::default(), query)?)));
    }
    Ok(Test::ElementMatches(Box::new(parse_query(query, None)?)))
}
