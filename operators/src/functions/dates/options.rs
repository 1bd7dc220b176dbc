//! Runs an operator whose arguments are one or two values and some options, such as a unit and a zone.

use aggrow_document::{Column, Result, Value};

use crate::expression::operator::{Kernel, Operator, Prepared, Signature};
use crate::expression::{Context, Expr, drivers};

/// An operator's options, once they are read.
pub trait Options: Copy + Send + Sync + 'static {
    /// How many arguments come before the options.
    const OPERANDS: usize;
    /// What the constant options must pass before any document is read, in MongoDB's order.
    const CHECKS: &[Check];
    /// An argument that is evaluated only where the unit, which is the third, compares in this way with this value.
    const GUARDED: (usize, &str, Value<'static>);

    /// Reads all the arguments in MongoDB's order, and gives `None` at the first null.
    fn read(arguments: &[Value]) -> Result<Option<Self>>;

    /// An operator with one operand gets it twice.
    fn apply(self, first: Value, last: Value) -> Result<Value<'static>>;
}

/// An argument's position, and its test.
pub type Check = (usize, fn(Value) -> Result<()>);

/// The check that an option can be read.
macro_rules! readable {
    ($position:expr, $read:expr) => {
        ($position, |value| $read(value).map(drop))
    };
}

/// The option that was read, or else the end of a function that returns `Ok(None)` for null.
macro_rules! or_null {
    ($option:expr) => {
        match $option {
            Some(option) => option,
            None => return Ok(None),
        }
    };
}
pub(super) use {or_null, readable};

/// Checks constant options up to the first that is null, and tells whether one is.
///
/// MongoDB's optimizer does so, but for a call that is all constants, which it simply evaluates.
pub fn check_constants(arguments: &[Expr], checks: &[Check], context: &Context) -> Result<bool> {
    if !context.is_optimized() || arguments.iter().all(|argument| argument.as_constant().is_some()) {
        return Ok(false);
    }
    for &(position, check) in checks {
        match arguments.get(position).and_then(Expr::as_constant) {
            Some(option) if option.is_nullish() => return Ok(true),
            option => option.map_or(Ok(()), check)?,
        }
    }
    Ok(false)
}

/// Like [`check_constants`], for a call that a null option makes a constant null.
pub fn fold_on_null(arguments: &mut [Expr], checks: &[Check], context: &Context) -> Result<()> {
    if check_constants(arguments, checks, context)? {
        arguments.fill(Expr::constant(Value::Null));
    }
    Ok(())
}

pub const fn operator<O: Options>(name: &'static str, signature: Signature) -> Operator {
    Operator::new(name, signature, Kernel::Prepared(prepare::<O>))
        .rewriting(|arguments, context| {
            fold_on_null(arguments, O::CHECKS, context)?;
            let ((position, compare, value), unit) = (O::GUARDED, arguments[2].clone());
            guard(&mut arguments[position], (unit, compare, value), context)
        })
        .stopping_at_null()
}

/// Reads constant options once and gives the operands to a typed loop. Other options are read row by row.
fn prepare<O: Options>(arguments: &[Expr], _: &Context) -> Result<Prepared> {
    let operands = std::iter::repeat_n(Some(Value::Date(0)), O::OPERANDS);
    let constants: Option<Vec<_>> = operands.chain(arguments[O::OPERANDS..].iter().map(Expr::as_constant)).collect();
    Ok(match constants.and_then(|constants| O::read(&constants).ok()?) {
        Some(options) => with_all(arguments, move |columns, _| {
            if const { O::OPERANDS == 1 } {
                drivers::unary(
                    &columns[0],
                    #[inline(always)]
                    move |only| apply(options, only, only),
                )
            } else {
                drivers::binary(
                    &columns[0],
                    &columns[1],
                    #[inline(always)]
                    move |first, last| apply(options, first, last),
                )
            }
        }),
        None => with_all(arguments, |columns, len| {
            drivers::rows(columns, len, |row, _| {
                O::read(row)?.map_or(Ok(Value::Null), |options| options.apply(row[0], row[O::OPERANDS - 1]))
            })
        }),
    })
}

/// The kernel of an operator that stops at null, and that finds no fault until it has all of its arguments.
pub fn with_all(
    arguments: &[Expr],
    kernel: impl Fn(&[Column], usize) -> Result<Column> + Send + Sync + 'static,
) -> Prepared {
    let count = arguments.len();
    Prepared::columns(
        move |columns, len| if columns.len() < count { Ok(Column::missing(len)) } else { kernel(columns, len) },
    )
}

/// Makes a fallback that can fail run only in the rows where `compare` holds of the expression and the value.
pub fn guard(fallback: &mut Expr, (left, compare, right): (Expr, &str, Value), context: &Context) -> Result<()> {
    if !fallback.can_fail() {
        return Ok(());
    }
    let is_needed = Expr::call_of(compare, vec![left, Expr::constant(right)], context)?;
    let guarded = Expr::call_of("$cond", vec![is_needed, fallback.clone(), Expr::constant(Value::Null)], context)?;
    // A fallback that is never needed still keeps its operator from being folded.
    *fallback = if guarded.as_constant().is_some() { Expr::lambda(Vec::new(), guarded) } else { guarded };
    Ok(())
}

/// Guards `onNull`, which is the second argument, by the first.
pub fn guard_on_null(arguments: &mut [Expr], context: &Context) -> Result<()> {
    let [input, on_null, ..] = arguments else { return Ok(()) };
    guard(on_null, (input.clone(), "$lte", Value::Null), context)
}

#[inline(always)]
fn apply(options: impl Options, first: Value, last: Value) -> Result<Value<'static>> {
    if first.is_nullish() || last.is_nullish() { Ok(Value::Null) } else { options.apply(first, last) }
}

pub fn present(value: Value) -> Option<()> {
    (!value.is_nullish()).then_some(())
}
