//! Circular and hyperbolic functions, and the units of angles.

use std::f64::consts::PI;

use aggrow_document::{Decimal, Result, Value, ensure};

use super::arithmetic::real;
use crate::expression::drivers::{run_binary, unary_kernel};
use crate::expression::operator::{Kernel, Operator, Signature};

macro_rules! function {
    ($name:literal, $domain:ident, $method:ident) => {
        function!($name, $domain, f64::$method, Decimal::$method)
    };
    ($name:literal, $domain:ident, $binary:expr, $decimal:expr) => {
        Operator::new(
            $name,
            Signature::exactly(1),
            unary_kernel!(|number| real($name, Domain::$domain.check($name, number)?, $binary, $decimal)),
        )
        .inexact()
    };
}

pub const OPERATORS: &[Operator] = &[
    function!("$sin", Finite, sin),
    function!("$cos", Finite, cos),
    function!("$tan", Finite, tan),
    function!("$asin", WithinOne, asin),
    function!("$acos", WithinOne, acos),
    function!("$atan", All, atan),
    function!("$sinh", All, sinh),
    function!("$cosh", All, cosh),
    function!("$tanh", All, tanh),
    function!("$asinh", All, |x| asinh(x), Decimal::asinh),
    function!("$acosh", FromOne, |x| acosh(x), Decimal::acosh),
    function!("$atanh", WithinOne, |x| atanh(x), Decimal::atanh),
    function!("$degreesToRadians", All, |degrees| degrees * (PI / 180.0), |degrees| degrees * RADIANS_PER_DEGREE),
    function!("$radiansToDegrees", All, |radians| radians * (180.0 / PI), |radians| radians * DEGREES_PER_RADIAN),
    Operator::new("$atan2", Signature::exactly(2), Kernel::Columns(|pair| run_binary!(&pair[0], &pair[1], atan2)))
        .guarded_by(1)
        .inexact(),
];

const RADIANS_PER_DEGREE: Decimal = Decimal::from_parts(false, 1745329251994329576923690768488613, -35);
const DEGREES_PER_RADIAN: Decimal = Decimal::from_parts(false, 5729577951308232087679815481410517, -32);

// The C library's versions, since Rust's own lose digits near the ends of their domains and overflow early.
unsafe extern "C" {
    safe fn asinh(x: f64) -> f64;
    safe fn acosh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

#[derive(Clone, Copy)]
enum Domain {
    All,
    Finite,
    WithinOne,
    FromOne,
}

impl Domain {
    /// Lets through NaN and whatever is not a number.
    #[inline(always)]
    fn check<'a>(self, operator: &str, number: Value<'a>) -> Result<Value<'a>> {
        let is_outside = match number {
            Value::Decimal(x) => self.excludes(x, x.abs(), Decimal::from(1), !x.is_finite() && !x.is_nan()),
            _ => number.as_f64().is_some_and(|x| self.excludes(x, x.abs(), 1.0, x.is_infinite())),
        };
        ensure!(!is_outside, 50989, "{operator} is not defined for {number}");
        Ok(number)
    }

    #[inline(always)]
    fn excludes<T: PartialOrd>(self, number: T, magnitude: T, one: T, is_infinite: bool) -> bool {
        match self {
            Self::All => false,
            Self::Finite => is_infinite,
            Self::WithinOne => magnitude > one,
            Self::FromOne => number < one,
        }
    }
}

#[inline(always)]
fn atan2<'a>(y: Value<'a>, x: Value<'a>) -> Result<Value<'a>> {
    for (operand, code) in [(y, 51044), (x, 51045)] {
        if operand.is_nullish() {
            return Ok(Value::Null);
        }
        ensure!(operand.is_number(), code, "$atan2 takes numbers, not {}", operand.kind());
    }
    let angle = match (y, x) {
        (Value::Decimal(_), _) | (_, Value::Decimal(_)) => {
            y.as_decimal().zip(x.as_decimal()).map(|(y, x)| Value::Decimal(y.atan2(x)))
        }
        _ => y.as_f64().zip(x.as_f64()).map(|(y, x)| Value::Double(y.atan2(x))),
    };
    Ok(angle.unwrap_or(Value::Null))
}
