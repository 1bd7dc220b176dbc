//! Operators on arrays and documents, and those that compare, choose and bind.

mod arrays;
mod compare;
mod conditional;
mod types;

use crate::expression::Operator;

pub const FAMILIES: &[&[Operator]] = &[arrays::OPERATORS, compare::OPERATORS, conditional::OPERATORS, types::OPERATORS];
