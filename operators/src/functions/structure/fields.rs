//! Operators on one field of a document, whose name may hold dots and dollars.

use aggrow_document::column::Field;
use aggrow_document::{Column, Kind, Name, Need, Result, Value, ensure, fail};

use super::lists::or_null;
use super::objects::check_documents;
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Needs, drivers};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$getField", Signature::Custom(parse_get), Kernel::Columns(get)).needing(needs_to_get).unoptimized(),
    setting("$setField", &SET),
    setting("$unsetField", &Named { parameters: &[FIELD, INPUT], ..SET }),
];

const FIELD: (&str, Absent) = ("field", Absent::Fails(4161102));
const INPUT: (&str, Absent) = ("input", Absent::Fails(4161109));
const SET: Named =
    Named { parameters: &[FIELD, ("value", Absent::Fails(4161103)), INPUT], not_a_document: 4161100, unknown: 4161101 };

const fn setting(name: &'static str, named: &'static Named) -> Operator {
    Operator::new(name, Signature::Written(named, parse_set), Kernel::Columns(set))
        .guarded_by(2)
        .needing(needs_to_set)
        .unoptimized()
}

fn parse_get(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    const NAMED: Named = Named {
        parameters: &[("field", Absent::Fails(3041702)), ("input", Absent::Fails(3041703))],
        not_a_document: 3041704,
        unknown: 3041701,
    };
    match operand {
        Value::Document(named) if !named.entries().next().is_some_and(|(first, _)| first.starts_with('$')) => {
            NAMED.parse(name, named, context)
        }
        _ => Ok(vec![Expr::parse_operand(operand, context)?, Expr::parse_operand(Value::text("$$CURRENT"), context)?]),
    }
}

fn needs_to_get(arguments: &[Expr], result: &Need, needs: &mut Needs) {
    match arguments[0].as_constant().and_then(Value::as_str) {
        Some(name) => needs.add(&arguments[1], &Need::Fields([(name.into(), result.clone())].into())),
        None => needs.add_all(arguments, &Need::Whole),
    }
}

fn get(arguments: &[Column]) -> Result<Column> {
    let inputs = &arguments[1];
    let values = match arguments[0].as_constant().and_then(Value::as_str) {
        Some(name) => inputs.field(name),
        None => drivers::rows(arguments, inputs.len(), |row, _| match (row[0].as_str(), row[1]) {
            (Some(name), Value::Document(input)) => Ok(input.get(name)),
            (Some(_), _) => Ok(Value::Missing),
            (None, _) => fail!(3041704, "the field of $getField must be a string, not {}", row[0].kind()),
        })?,
    };
    Ok(or_null(&inputs.has_kind(|kind| !matches!(kind, Kind::Null | Kind::Undefined)), &values))
}

/// Gives the field, the input and any value.
fn parse_set(given: &[Value], context: &Context) -> Result<Vec<Expr>> {
    let mut arguments = given.iter().map(|&source| Expr::parse_operand(source, context)).collect::<Result<Vec<_>>>()?;
    let name = match given[0] {
        Value::String([b'$', ..]) => fail!(4161108, "the field to set cannot be a path; $literal quotes a '$'"),
        Value::Document(call) if !call.is_empty() => {
            [call.get("$literal"), call.get("$const")].into_iter().find(|name| !name.is_missing())
        }
        Value::Array(_) => None,
        name => Some(name),
    };
    let Some(name) = name else { fail!(4161106, "the field to set must be a constant") };
    let Some(name) = name.as_str() else { fail!(4161107, "the field to set must be a string, not {}", name.kind()) };
    ensure!(!name.contains('\0'), 9534700, "the field to set cannot hold a zero byte");
    arguments[1..].reverse();
    Ok(arguments)
}

fn needs_to_set(arguments: &[Expr], result: &Need, needs: &mut Needs) {
    let name = arguments[0].as_constant().and_then(Value::as_str).unwrap_or_default();
    needs.add(&arguments[1], result);
    needs.add_all(&arguments[2..], result.field(name).unwrap_or(&Need::OUTLINE));
}

fn set(arguments: &[Column]) -> Result<Column> {
    let inputs = &arguments[1];
    check_documents(inputs, "$setField", 4161105)?;
    let name = Name::from(arguments[0].values().get(0).as_str().unwrap_or_default());
    let values = arguments.get(2).cloned().unwrap_or_else(|| Column::missing(inputs.len()));
    let changed = inputs.clone().with_field(Field::computed(name, values));
    Ok(or_null(&inputs.has_kind(|kind| kind == Kind::Document), &changed))
}
