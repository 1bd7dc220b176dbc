//! Operators on numbers, strings and bytes.

mod arithmetic;
mod convert;
mod rounding;
pub mod stringify;
mod strings;

use crate::expression::Operator;

pub const FAMILIES: &[&[Operator]] =
    &[arithmetic::OPERATORS, convert::OPERATORS, rounding::OPERATORS, strings::OPERATORS];
