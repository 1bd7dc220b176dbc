//! `$toInt` and its kin, which are `$convert` with a fixed type and no way to catch a failure.

use aggrow_document::{Column, Kind, Result, Value, ensure};
use bumpalo::Bump;

use super::binary::{Format, UUID};
use super::options::{Options, Target};
use super::{convert, failure, numbers};
use crate::expression::drivers::unary_kernel;
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::expression::{Context, Expr};
use crate::functions::scalars::rows::{self, Wrote};
use crate::functions::scalars::stringify;

pub const OPERATORS: &[Operator] = &[
    shorthand("$toInt", unary_kernel!(|value| to_number(value, Kind::Int))),
    shorthand("$toLong", unary_kernel!(|value| to_number(value, Kind::Long))),
    shorthand("$toDouble", unary_kernel!(|value| to_number(value, Kind::Double))),
    shorthand("$toDate", unary_kernel!(|value| to_number(value, Kind::Date))),
    shorthand("$toBool", unary_kernel!(to_bool)).infallible(),
    shorthand("$toString", Kernel::Columns(to_string)),
    shorthand("$toDecimal", Kernel::Rows(|row, arena| to(Kind::Decimal, row[0], arena))),
    shorthand("$toObjectId", Kernel::Rows(|row, arena| to(Kind::ObjectId, row[0], arena))),
    shorthand("$toUUID", Kernel::Rows(|row, arena| to(Kind::Binary, row[0], arena))),
    shorthand("$toArray", Kernel::Rows(|row, arena| to(Kind::Array, row[0], arena))),
    shorthand("$toObject", Kernel::Rows(|row, arena| to(Kind::Document, row[0], arena))),
];

const fn shorthand(name: &'static str, kernel: Kernel) -> Operator {
    Operator::new(name, Signature::Custom(parse), kernel)
}

fn parse(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    let arguments = Signature::ANY.parse(name, operand, context)?;
    ensure!(arguments.len() == 1, 50723, "{name} takes exactly 1 argument, not {}", arguments.len());
    Ok(arguments)
}

fn to<'a>(kind: Kind, value: Value<'a>, arena: &'a Bump) -> Result<Value<'a>> {
    if value.is_nullish() {
        return Ok(Value::Null);
    }
    let options = Options { format: Some(Format::Uuid), ..Options::default() };
    convert(value, Target { kind, subtype: Ok(UUID) }, options, arena)?.ok_or_else(|| failure(value, kind))
}

#[inline(always)]
fn to_number(value: Value, kind: Kind) -> Result<Value> {
    let number = match value {
        _ if value.is_nullish() => Some(Value::Null),
        Value::Binary(_, bytes) => Options::default().byte_order.read(bytes, kind),
        _ => numbers::convert(value, kind),
    };
    number.ok_or_else(|| failure(value, kind))
}

#[inline(always)]
fn to_bool(value: Value) -> Result<Value> {
    Ok(if value.is_nullish() { Value::Null } else { Value::Bool(value.is_truthy()) })
}

fn to_string(only: &[Column]) -> Result<Column> {
    if only[0].kind() == Some(Kind::String) {
        return Ok(only[0].or_null());
    }
    rows::strings(only, |row, out| match row.get(0) {
        value if value.is_nullish() => Ok(Wrote::Null),
        value => stringify::write(value, out).map(|()| Wrote::String),
    })
}
