//! Operators on numbers, strings and bytes.

pub mod arithmetic;
mod bitwise;
pub mod constants;
mod convert;
mod ejson;
mod hash;
mod parts;
mod powers;
mod random;
mod rounding;
mod rows;
mod similarity;
pub mod stringify;
mod strings;
mod trigonometry;
pub mod units;
mod vector;

use crate::expression::Operator;

pub const FAMILIES: &[&[Operator]] = &[
    arithmetic::OPERATORS,
    bitwise::OPERATORS,
    convert::OPERATORS,
    convert::shorthands::OPERATORS,
    ejson::OPERATORS,
    hash::OPERATORS,
    parts::OPERATORS,
    powers::OPERATORS,
    random::OPERATORS,
    rounding::OPERATORS,
    similarity::OPERATORS,
    strings::OPERATORS,
    strings::positions::OPERATORS,
    strings::regex::OPERATORS,
    strings::separate::OPERATORS,
    trigonometry::OPERATORS,
];
