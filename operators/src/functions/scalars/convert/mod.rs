//! `$convert`, and which types convert to which.

pub mod binary;
mod json;
pub mod numbers;
mod options;
pub mod shorthands;

use aggrow_document::column::{Builder, Mask};
use aggrow_document::{Column, Error, Kind, Result, Value, code, error};
use bumpalo::Bump;

pub use self::json::MAX_DEPTH;
use self::options::{Options, Target};
use super::rows::{self, Row};
use super::{stringify, vector};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Expr, Scope};
use crate::functions::new_array;

pub const OPERATORS: &[Operator] = &[Operator::new("$convert", CONVERT, Kernel::Lazy(convert_rows))];

const CONVERT: Signature = Signature::Named(&Named {
    parameters: &[
        ("input", Absent::Fails(code::FAILED_TO_PARSE)),
        ("to", Absent::Fails(code::FAILED_TO_PARSE)),
        ("base", Absent::Means(Value::Null)),
        ("format", Absent::Means(Value::Null)),
        ("byteOrder", Absent::Means(Value::Null)),
        ("onNull", Absent::Means(Value::Null)),
        ("onError", Absent::Omitted),
    ],
    not_a_document: code::FAILED_TO_PARSE,
    unknown: code::FAILED_TO_PARSE,
});

fn convert_rows(arguments: &[Expr], scope: &Scope) -> Result<Column> {
    let (on_null, on_error) = (&arguments[5], arguments.get(6));
    let columns: Vec<Column> = arguments[..5].iter().map(|argument| argument.evaluate(scope)).collect::<Result<_>>()?;
    let is_fixed = columns[1..].iter().all(|column| column.as_constant().is_some());
    let (mut results, mut arena, mut fixed) = (Builder::with_capacity(scope.len()), Bump::new(), None);
    rows::each(&columns, |row| {
        let input = row.get(0);
        let conversion = if fixed.is_some() { fixed } else { read_conversion(row)? };
        fixed = conversion.filter(|_| is_fixed);
        arena.reset();
        results.push(match conversion {
            Some((target, options)) if !input.is_nullish() => match convert(input, target, options, &arena)? {
                Some(converted) => converted,
                None if on_error.is_some() => Value::Missing,
                None => return Err(failure(input, target.kind)),
            },
            _ => Value::Null,
        });
        Ok(())
    })?;
    let results = recover(results.finish(), on_error, scope)?;
    if matches!(on_null.as_constant(), Some(Value::Null)) {
        return Ok(results);
    }
    replace(results, &columns[0].has_kind(Kind::is_nullish), on_null, scope)
}

/// `None` if the row has nothing to convert, or no type to convert to.
fn read_conversion(row: Row) -> Result<Option<(Target, Options)>> {
    let Some(target) = Target::parse(row.get(1))?.filter(|_| !row.get(0).is_nullish()) else { return Ok(None) };
    Ok(Some((target, Options::parse(row.get(2), row.get(3), row.get(4))?)))
}

/// Evaluates `onError` for the rows that failed, which are those whose result is missing.
pub fn recover(results: Column, on_error: Option<&Expr>, scope: &Scope) -> Result<Column> {
    let Some(on_error) = on_error else { return Ok(results) };
    let failed = results.has_kind(|kind| kind == Kind::Missing);
    replace(results, &failed, on_error, scope)
}

fn replace(results: Column, marked: &Mask, substitute: &Expr, scope: &Scope) -> Result<Column> {
    if !marked.has_true() {
        return Ok(results);
    }
    Ok(Column::merge(marked, &substitute.evaluate(&scope.filter(marked))?, &results.filter(&!marked)))
}

#[cold]
fn failure(value: Value, target: Kind) -> Error {
    match value {
        Value::String(_) | Value::Long(_) | Value::Double(_) | Value::Decimal(_) => {
            error!(code::CONVERSION_FAILURE, "cannot convert {value} to {target}")
        }
        _ => error!(code::CONVERSION_FAILURE, "cannot convert {} to {target}", value.kind()),
    }
}

/// Converts a value that is not null. `None` is a failure that `onError` can catch, and an error is one that it cannot.
fn convert<'a>(value: Value<'a>, target: Target, options: Options, arena: &'a Bump) -> Result<Option<Value<'a>>> {
    let Options { base, format, byte_order } = options;
    let keep = |bytes: &[u8]| &*arena.alloc_slice_copy(bytes);
    let format = || format.ok_or_else(|| error!(4341115, "converting between binary data and strings needs a format"));
    Ok(match (value, target.kind, base) {
        (_, Kind::Bool, _) => Some(Value::Bool(value.is_truthy())),
        (Value::Binary(own, _), Kind::Binary, _) => (own == target.subtype()?).then_some(value),
        (Value::String(text), Kind::Binary, _) => {
            let (format, subtype) = (format()?, target.subtype()?);
            format.decode(text, subtype).map(|bytes| Value::Binary(subtype, keep(&bytes)))
        }
        (Value::Array(items), Kind::Binary, _) => {
            vector::pack(items, byte_order)?.map(|bytes| Value::Binary(vector::SUBTYPE, keep(&bytes)))
        }
        (_, Kind::Binary, _) => byte_order
            .write(value, arena)
            .map(|bytes| target.subtype().map(|subtype| Value::Binary(subtype, bytes)))
            .transpose()?,
        (Value::Binary(subtype, bytes), Kind::String, _) => {
            format()?.encode(subtype, bytes).map(|text| Value::String(keep(&text)))
        }
        (Value::Binary(vector::SUBTYPE, bytes), Kind::Array, _) => {
            Some(new_array(vector::unpack(bytes, byte_order)?, arena))
        }
        (Value::Binary(_, bytes), kind, _) => byte_order.read(bytes, kind),
        (Value::String(_), Kind::String, _) | (Value::ObjectId(_), Kind::ObjectId, _) => Some(value),
        (_, Kind::String, Some(base)) if value.is_number() => {
            numbers::in_base(value, base).map(|text| Value::String(keep(&text)))
        }
        (_, Kind::String, _) => {
            let mut text = Vec::new();
            stringify::write(value, &mut text)?;
            Some(Value::String(keep(&text)))
        }
        (Value::String(_), kind, Some(base)) if kind.is_number() => {
            let whole = value.as_str().and_then(|text| i64::from_str_radix(text, base).ok());
            whole.and_then(|whole| numbers::convert(Value::Long(whole), kind))
        }
        (Value::String(text), Kind::ObjectId, _) => binary::object_id(text),
        (Value::String(_), kind @ (Kind::Array | Kind::Document), _) => {
            let parsed = value.as_str().and_then(json::parse).filter(|(found, _)| *found == kind);
            parsed.map(|(_, payload)| Value::decode(kind, keep(&payload)))
        }
        (_, kind, _) => numbers::convert(value, kind),
    })
}
