//! Powers, roots and logarithms. A decimal operand gives a decimal.

use aggrow_document::Value::{Double, Int, Long, Null};
use aggrow_document::{Decimal, Result, Value, code, ensure};

use super::arithmetic::{add, divide, multiply, real};
use crate::expression::drivers::{run_binary, unary_kernel};
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::expression::{Context, Expr};

pub const OPERATORS: &[Operator] = &[
    function("$pow", Signature::exactly(2), Kernel::Columns(|pair| run_binary!(&pair[0], &pair[1], pow))),
    function("$sqrt", Signature::exactly(1), unary_kernel!(sqrt)),
    function("$exp", Signature::exactly(1), unary_kernel!(exp)),
    function("$ln", Signature::exactly(1), unary_kernel!(|x| logarithm("$ln", 28766, x, f64::ln, Decimal::ln))),
    function(
        "$log10",
        Signature::exactly(1),
        unary_kernel!(|x| logarithm("$log10", 28761, x, f64::log10, Decimal::log10)),
    ),
    function("$log", Signature::exactly(2), Kernel::Columns(|pair| run_binary!(&pair[0], &pair[1], log))),
    function("$sigmoid", Signature::Custom(parse_sigmoid), unary_kernel!(sigmoid)),
];

const fn function(name: &'static str, signature: Signature, kernel: Kernel) -> Operator {
    Operator::new(name, signature, kernel).inexact()
}

#[inline(always)]
fn is_below_zero(number: Value) -> bool {
    match number {
        Value::Decimal(number) => number < Decimal::ZERO,
        _ => number.as_f64().is_some_and(|number| number < 0.0),
    }
}

/// Whether a number is in a logarithm's domain, or NaN.
#[inline(always)]
fn has_logarithm(number: Value) -> bool {
    number.is_truthy() && !is_below_zero(number)
}

#[inline(always)]
fn as_decimals(a: Value, b: Value) -> Option<(Decimal, Decimal)> {
    match (a, b) {
        (Value::Decimal(_), _) | (_, Value::Decimal(_)) => a.as_decimal().zip(b.as_decimal()),
        _ => None,
    }
}

#[inline(always)]
fn double(number: Value) -> f64 {
    number.as_f64().unwrap_or(f64::NAN)
}

#[inline(always)]
fn pow<'a>(base: Value<'a>, exponent: Value<'a>) -> Result<Value<'a>> {
    if base.is_nullish() || exponent.is_nullish() {
        return Ok(Null);
    }
    ensure!(base.is_number(), 28762, "the base of $pow must be a number, not {}", base.kind());
    ensure!(exponent.is_number(), 28763, "the exponent of $pow must be a number, not {}", exponent.kind());
    let decimals = as_decimals(base, exponent);
    let is_negative = decimals.map_or(is_below_zero(exponent), |(_, exponent)| exponent.is_negative());
    ensure!(base.is_truthy() || !is_negative, 28764, "$pow cannot raise zero to a negative exponent");
    if let Some((base, exponent)) = decimals {
        return Ok(Value::Decimal(base.pow(exponent)));
    }
    let whole = match (base.as_integer(), exponent.as_integer()) {
        (Some(base @ -1..=1), Some(exponent)) if exponent != 0 => {
            Some(if exponent % 2 == 0 { base * base } else { base })
        }
        (Some(base), Some(exponent)) => u32::try_from(exponent).ok().and_then(|exponent| base.checked_pow(exponent)),
        _ => None,
    };
    Ok(match (whole, base, exponent) {
        (Some(power), Int(_), Int(_)) => Value::integer(power),
        (Some(power), ..) => Long(power),
        _ => Double(double(base).powf(double(exponent))),
    })
}

#[inline(always)]
fn sqrt(number: Value) -> Result<Value> {
    ensure!(!is_below_zero(number), 28714, "$sqrt cannot take the negative number {number}");
    real("$sqrt", number, f64::sqrt, Decimal::sqrt)
}

#[inline(always)]
fn exp(number: Value) -> Result<Value> {
    real("$exp", number, f64::exp, Decimal::exp)
}

#[inline(always)]
fn logarithm<'a>(
    operator: &str,
    code: i32,
    number: Value<'a>,
    binary: fn(f64) -> f64,
    decimal: fn(Decimal) -> Decimal,
) -> Result<Value<'a>> {
    ensure!(!number.is_number() || has_logarithm(number), code, "{operator} takes a positive number, not {number}");
    if number.is_nan() { Ok(Double(f64::NAN)) } else { real(operator, number, binary, decimal) }
}

#[inline(always)]
fn log<'a>(number: Value<'a>, base: Value<'a>) -> Result<Value<'a>> {
    if number.is_nullish() || base.is_nullish() {
        return Ok(Null);
    }
    ensure!(number.is_number(), 28756, "$log takes a number, not {}", number.kind());
    ensure!(base.is_number(), 28757, "the base of $log must be a number, not {}", base.kind());
    if let Some((number, base)) = as_decimals(number, base)
        && number > Decimal::ZERO
        && base > Decimal::ZERO
        && base != Decimal::from(1)
    {
        return Ok(Value::Decimal(number.ln() / base.ln()));
    }
    let (x, radix) = (double(number), double(base));
    ensure!(has_logarithm(Double(x)), 28758, "$log takes a positive number, not {number}");
    ensure!(has_logarithm(Double(radix)) && radix != 1.0, 28759, "the base of $log must be positive and not 1: {base}");
    Ok(Double(x.ln() / radix.ln()))
}

fn parse_sigmoid(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    ensure!(!matches!(operand, Value::Array(_)), code::TYPE_MISMATCH, "{name} takes a number, not an array");
    Ok(vec![Expr::parse_operand(operand, context)?])
}

#[inline(always)]
fn sigmoid(number: Value) -> Result<Value> {
    let is_valid = number.is_number() || number.is_nullish();
    ensure!(is_valid, code::TYPE_MISMATCH, "$sigmoid takes a number, not {}", number.kind());
    divide(Int(1), add(Int(1), exp(multiply(Int(-1), number)?)?)?)
}
