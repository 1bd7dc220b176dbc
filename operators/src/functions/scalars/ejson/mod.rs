//! Turns values into the documents that Extended JSON writes them as, and back.

mod deserialize;
mod serialize;

use aggrow_document::column::Builder;
use aggrow_document::{Column, Kind, Result, Value, code, ensure, fail, write};

use super::convert::{MAX_DEPTH, recover};
use super::rows::{self, Row};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Expr, Scope};

const INPUT: (&str, Absent) = ("input", Absent::Fails(code::FAILED_TO_PARSE));
const ON_ERROR: (&str, Absent) = ("onError", Absent::Omitted);

pub const OPERATORS: &[Operator] = &[
    Operator::new(
        "$serializeEJSON",
        Signature::Named(&named(&[INPUT, ("relaxed", Absent::Means(Value::Bool(true))), ON_ERROR])),
        Kernel::Lazy(|arguments, scope| rewrite(&arguments[..2], arguments.get(2), scope, serialize_row)),
    )
    .unfolded(),
    Operator::new(
        "$deserializeEJSON",
        Signature::Named(&named(&[INPUT, ON_ERROR])),
        Kernel::Lazy(|arguments, scope| {
            rewrite(&arguments[..1], arguments.get(1), scope, |row, out| {
                deserialize::value(row.get(0).or_null(), 0, out)
            })
        }),
    )
    .unfolded(),
];

const fn named(parameters: &'static [(&'static str, Absent)]) -> Named {
    Named { parameters, not_a_document: code::FAILED_TO_PARSE, unknown: code::FAILED_TO_PARSE }
}

fn serialize_row(row: Row, out: &mut Vec<u8>) -> Result<Kind> {
    let Value::Bool(relaxed) = row.get(1) else {
        fail!(code::BAD_VALUE, "relaxed must be a boolean, not {}", row.get(1).kind());
    };
    serialize::value(row.get(0).or_null(), relaxed, 0, out)
}

/// Runs a function that appends each row's result as a BSON payload.
fn rewrite(
    arguments: &[Expr],
    on_error: Option<&Expr>,
    scope: &Scope,
    function: fn(Row, &mut Vec<u8>) -> Result<Kind>,
) -> Result<Column> {
    let columns: Vec<Column> = arguments.iter().map(|argument| argument.evaluate(scope)).collect::<Result<_>>()?;
    let mut results = Builder::with_capacity(scope.len());
    rows::each(&columns, |row| {
        results.try_push_with(|out| {
            let start = out.len();
            match function(row, out) {
                Err(error) if error.code() == code::CONVERSION_FAILURE && on_error.is_some() => {
                    out.truncate(start);
                    Ok(Kind::Missing)
                }
                result => result,
            }
        })
    })?;
    recover(results.finish(), on_error, scope)
}

fn emit(value: Value, out: &mut Vec<u8>) -> Kind {
    value.encode(out);
    value.kind()
}

/// Appends a document or array that lies inside `depth` others, with each field's value as `convert` writes it.
fn nest<T>(
    kind: Kind,
    fields: impl IntoIterator<Item = (impl AsRef<[u8]>, T)>,
    depth: usize,
    out: &mut Vec<u8>,
    mut convert: impl FnMut(T, &mut Vec<u8>) -> Result<Kind>,
) -> Result<Kind> {
    ensure!(depth + 1 < MAX_DEPTH, code::CONVERSION_FAILURE, "Extended JSON must be less than {MAX_DEPTH} levels deep");
    let start = write::begin(out);
    for (name, field) in fields {
        let mut result = Ok(kind);
        write::field_with(out, name.as_ref(), |out| {
            result = convert(field, out);
            *result.as_ref().unwrap_or(&Kind::Missing)
        });
        result?;
    }
    write::end(out, start);
    Ok(kind)
}
