//! Operators on arrays and documents, and those that compare, choose and bind.

mod arrays;
mod compare;
mod conditional;
mod fields;
mod heap;
mod iteration;
mod keys;
mod lists;
mod objects;
mod range;
mod reduce;
mod search;
mod sets;
mod sorting;
mod types;
mod variables;
mod zip;

pub use conditional::null_for_zero;
pub use objects::split_fields;
pub use zip::{DROP_MISSING, may_leave_missing};

use crate::expression::Operator;

pub const FAMILIES: &[&[Operator]] = &[
    arrays::OPERATORS,
    compare::OPERATORS,
    conditional::OPERATORS,
    fields::OPERATORS,
    iteration::OPERATORS,
    objects::OPERATORS,
    range::OPERATORS,
    reduce::OPERATORS,
    search::OPERATORS,
    sets::OPERATORS,
    sorting::OPERATORS,
    types::OPERATORS,
    variables::OPERATORS,
    zip::OPERATORS,
];
