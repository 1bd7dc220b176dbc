//! `$dateFromString`.

mod fields;
mod formatted;
mod free;
mod words;

use aggrow_document::{Result, Value, code, error, fail};

use super::UTC;
use super::options::{check_constants, guard, guard_on_null, readable};
use super::template::{Piece, pieces};
use super::zone::Zone;
use crate::expression::operator::{Absent, Kernel, Named, Operator, Prepared, Signature};
use crate::expression::{Context, Expr};

pub const OPERATORS: &[Operator] =
    &[Operator::new("$dateFromString", Signature::Custom(parse_arguments), Kernel::Prepared(prepare))];

/// The kernel gets the string, `onNull`, `onError`, whether that was given, the zone, and the format if there is one.
fn parse_arguments(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    const NAMED: Named = Named {
        parameters: &[
            ("dateString", Absent::Fails(40542)),
            ("onNull", Absent::Means(Value::Null)),
            ("onError", Absent::Means(Value::Missing)),
            ("timezone", Absent::Means(UTC)),
            ("format", Absent::Omitted),
        ],
        not_a_document: 40540,
        unknown: 40541,
    };
    let mut arguments = Signature::Named(&NAMED).parse(name, operand, context)?;
    let forgives = matches!(operand, Value::Document(given) if !given.get("onError").is_missing());
    arguments.insert(3, Expr::constant(Value::Bool(forgives)));
    if arguments[2].can_fail() {
        let mut trial = arguments.clone();
        trial[1..3].clone_from_slice(&[Value::Null, Value::Bool(false)].map(Expr::constant));
        guard(&mut arguments[2], (Expr::call_of(name, trial, context)?, "$eq", Value::Bool(false)), context)?;
    }
    guard_on_null(&mut arguments, context)?;
    Ok(arguments)
}

/// Reads a date in any of the forms that `$toDate` accepts.
pub fn parse_date(text: &[u8]) -> Result<i64> {
    parse(text, None, Zone::UTC)
}

fn parse(text: &[u8], format: Option<&[Piece]>, zone: Zone) -> Result<i64> {
    let fields = format.map_or_else(|| free::read(text), |format| formatted::read(text, format));
    let instant = fields.and_then(|fields| fields.instant(zone));
    instant.map_err(|why| error!(code::CONVERSION_FAILURE, "cannot read {} as a date: {why}", Value::String(text)))
}

struct Reader {
    format: Option<Vec<Piece>>,
    /// `None` if the zone or the format is null.
    zone: Option<Zone>,
}

fn prepare(arguments: &[Expr], context: &Context) -> Result<Prepared> {
    check_constants(arguments, &[readable!(4, Zone::read)], context)?;
    let options: Option<Vec<Value>> = arguments[4..].iter().map(Expr::as_constant).collect();
    Ok(match options.and_then(|options| Reader::new(&options).ok()) {
        Some(reader) => Prepared::rows(move |row, _| reader.read(row)),
        None => Prepared::rows(|row, _| Reader::new(&row[4..])?.read(row)),
    })
}

impl Reader {
    fn new(options: &[Value]) -> Result<Self> {
        let format = match options.get(1) {
            Some(&Value::String(format)) => Some(pieces(format, b"YmdHMSLjGVuzZbB")?),
            Some(format) if !format.is_nullish() => {
                fail!(40684, "the format of $dateFromString must be a string, not {}", format.kind())
            }
            _ => None,
        };
        Ok(Self { zone: Zone::read(options[0])?.filter(|_| format.is_some() || options.len() == 1), format })
    }

    fn read<'a>(&self, row: &[Value<'a>]) -> Result<Value<'a>> {
        let (on_null, on_error, forgives) = (row[1], row[2], row[3].is_truthy());
        let date = match (row[0], self.zone) {
            (Value::String(text), Some(zone)) => parse(text, self.format.as_deref(), zone).map(Value::Date),
            (Value::String(_), None) => Ok(Value::Null),
            (text, _) if text.is_nullish() => Ok(on_null),
            (text, _) => Err(error!(code::CONVERSION_FAILURE, "dateString must be a string, not {}", text.kind())),
        };
        if forgives { date.or(Ok(on_error)) } else { date }
    }
}
