//! The six comparisons, which expressions and queries share.

use std::cmp::Ordering;

use aggrow_document::column::Mask;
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

/// Tests each row against one operand, in a loop that knows both of their types.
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
        Value::Int(number) => against!(Value::Int(number)),
        Value::Long(number) => against!(Value::Long(number)),
        Value::Double(number) => against!(Value::Double(number)),
        Value::Date(millis) => against!(Value::Date(millis)),
        Value::String(text) => against!(Value::String(text)),
        Value::Document(_) | Value::Array(_) => column.test_whole(&|value| test(value, operand)),
        _ => against!(operand),
    }
}
