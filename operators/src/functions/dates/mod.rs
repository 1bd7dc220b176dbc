//! Operators on dates.

mod format;
mod parts;

use crate::expression::Operator;

pub const FAMILIES: &[&[Operator]] = &[format::OPERATORS, parts::OPERATORS];
