//! Bitwise operators on ints and longs.

use aggrow_document::Value::{Int, Long};
use aggrow_document::{Result, Value, code, fail};

use super::arithmetic::{fold, not_a_number, null_or_mismatch};
use super::constants::gather_constants;
use crate::expression::drivers::{run_binary, unary_kernel};
use crate::expression::operator::{Kernel, Operator, Signature};

macro_rules! variadic {
    ($name:literal, $identity:literal, $operation:tt) => {
        Operator::new(
            $name,
            Signature::ANY,
            Kernel::Columns(|operands| {
                fold(operands, $identity, |a, b| {
                    run_binary!(a, b, |a, b| combine(concat!($name, " takes ints and longs"), a, b, |a, b| a $operation b))
                })
                        }),
        )
        .stopping_at_null()
        .rewriting(|operands, context| gather_constants($name, operands, context))
    };
}

pub const OPERATORS: &[Operator] = &[
    variadic!("$bitAnd", -1, &),
    variadic!("$bitOr", 0, |),
    variadic!("$bitXor", 0, ^),
    Operator::new("$bitNot", Signature::exactly(1), unary_kernel!(not)),
];

#[inline(always)]
fn combine<'a>(rule: &str, a: Value<'a>, b: Value<'a>, operation: fn(i64, i64) -> i64) -> Result<Value<'a>> {
    match (a.as_integer().zip(b.as_integer()), a, b) {
        (Some((a, b)), Int(_), Int(_)) => Ok(Int(operation(a, b) as i32)),
        (Some((a, b)), ..) => Ok(Long(operation(a, b))),
        _ => null_or_mismatch(rule, a, b, |value| value.as_integer().is_some()),
    }
}

#[inline(always)]
fn not(number: Value) -> Result<Value> {
    match number {
        Int(number) => Ok(Int(!number)),
        Long(number) => Ok(Long(!number)),
        _ if number.is_number() => fail!(code::TYPE_MISMATCH, "$bitNot takes an int or a long, not {}", number.kind()),
        _ => not_a_number("$bitNot", number),
    }
}
