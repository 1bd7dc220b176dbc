//! Accumulators as expressions, over an array or a list of arguments.

use crate::expression::Operator;

pub const FAMILIES: &[&[Operator]] = &[];
