//! The six comparisons, which expressions and queries share.

use std::cmp::Ordering;

use aggrow_document::column::Mask;
use aggrow_document::order::compare;
use aggrow_document::{Column, Value};

/// The orderings that count as true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
}

impl Comparison {
    pub const EQ: Self = Self { less: false, equal: true, greater: false };
    pub const NE: Self = Self { less: true, equal: false, greater: true };
    pub const LT: Self = Self { less: true, equal: false, greater: false };
    pub const LTE: Self = Self { less: true, equal: true, greater: false };
    pub const GT: Self = Self { less: false, equal: false, greater: true };
    pub const GTE: Self = Self { less: false, equal: true, greater: true };

    #[inline(always)]
    pub fn accepts(self, order: Ordering) -> bool {
        (self.less & order.is_lt()) | (self.equal & order.is_eq()) | (self.greater & order.is_gt())
    }

    #[inline(always)]
    pub fn holds(self, a: Value, b: Value) -> bool {
        match (a, b) {
            // Most strings that differ do so in length, which is quicker to tell than their order.
            (Value::String(a), Value::String(b)) if self.less == self.greater => {
                if a == b {
                    self.equal
                } else {
                    self.less
                }
            }
            _ => self.accepts(compare(a, b)),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::EQ => "$eq",
            Self::LT => "$lt",
            Self::LTE => "$lte",
            Self::GT => "$gt",
            Self::GTE => "$gte",
            _ => "$ne",
        }
    }
}

/// The rows for which the comparison holds in the order of all values.
pub fn compare_each(column: &Column, comparison: Comparison, operand: Value) -> Mask {
    test_against(
        column,
        operand,
        #[inline(always)]
        move |value, operand| comparison.holds(value, operand),
    )
}

/// Tests each row against one operand, in a loop that knows both of their types.
///
/// The test may depend only on their types and on how they compare.
#[inline]
pub fn test_against(column: &Column, operand: Value, test: impl Fn(Value, Value) -> bool + Copy) -> Mask {
    macro_rules! against {
        ($operand:expr) => {
            column.test(
                #[inline(always)]
                move |value| test(value, $operand),
            )
        };
    }
    match operand {
        _ if column.has_units() && operand.is_number() => column.test_around(operand, &|value| test(value, operand)),
        Value::Int(number) => against!(Value::Int(number)),
        Value::Long(number) => against!(Value::Long(number)),
        Value::Double(number) => against!(Value::Double(number)),
        Value::Date(millis) => against!(Value::Date(millis)),
        Value::String(text) => against!(Value::String(text)),
        Value::ObjectId(id) => against!(Value::ObjectId(id)),
        Value::Null => against!(Value::Null),
        Value::Document(_) | Value::Array(_) => column.test_whole(&|value| test(value, operand)),
        _ => against!(operand),
    }
}
