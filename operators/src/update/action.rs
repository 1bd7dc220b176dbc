//! What each operator makes of one value.

use std::ops::{Add, Mul};

use aggrow_document::{Kind, OwnedValue, Result, Value, code, ensure, error, order};

use super::Occasion;
use super::arrays::{AddToSet, Push};
use super::rules::depth;
use crate::collation::Collation;

pub enum Action<'a> {
    Set(Value<'a>),
    SetOnInsert(Value<'a>),
    Unset,
    Calculate(Arithmetic, Value<'a>),
    Min(Value<'a>),
    Max(Value<'a>),
    Push(Box<Push<'a>>),
    AddToSet(Box<AddToSet<'a>>),
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add,
    Multiply,
}

impl Action<'_> {
    /// Whether it adds the field, and those that lead to it, where they are missing.
    pub fn creates(&self, occasion: Occasion) -> bool {
        match self {
            Self::Unset => false,
            Self::SetOnInsert(_) => occasion == Occasion::Insert,
            _ => true,
        }
    }

    pub fn makes_array(&self) -> bool {
        matches!(self, Self::Push(_) | Self::AddToSet(_))
    }

    /// How many levels of documents and arrays it writes.
    pub fn depth(&self) -> usize {
        match self {
            Self::Set(value) | Self::SetOnInsert(value) | Self::Min(value) | Self::Max(value) => depth([*value]),
            Self::Unset | Self::Calculate(..) => 0,
            Self::Push(push) => 1 + depth(push.items.iter().copied()),
            Self::AddToSet(addition) => 1 + depth(addition.items.iter().copied()),
        }
    }

    /// Appends the new value's payload and tells its type, unless the old value stays.
    #[inline]
    pub fn apply(
        &self,
        old: Value,
        occasion: Occasion,
        collation: &Collation,
        out: &mut Vec<u8>,
    ) -> Result<Option<Kind>> {
        let new = match self {
            Self::Calculate(arithmetic, operand) => arithmetic.apply(old, *operand)?,
            Self::SetOnInsert(_) if occasion == Occasion::Match => None,
            Self::Set(new) | Self::SetOnInsert(new) => Some(*new).filter(|&new| !is_identical(old, new)),
            Self::Unset => Some(Value::Missing),
            Self::Min(new) => Some(*new).filter(|&new| old.is_missing() || collation.compare(new, old).is_lt()),
            Self::Max(new) => Some(*new).filter(|&new| old.is_missing() || collation.compare(new, old).is_gt()),
            Self::Push(push) => return Ok(push.apply(old, collation, out)?.then_some(Kind::Array)),
            Self::AddToSet(addition) => return Ok(addition.apply(old, collation, out)?.then_some(Kind::Array)),
        };
        Ok(new.inspect(|new| new.encode(out)).map(Value::kind))
    }
}

fn is_identical(a: Value, b: Value) -> bool {
    a.kind() == b.kind() && OwnedValue::from(a) == OwnedValue::from(b)
}

impl Arithmetic {
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "$inc",
            Self::Multiply => "$mul",
        }
    }

    /// The new number, unless it has the type and the value of the old one.
    #[inline]
    fn apply<'a>(self, old: Value<'a>, operand: Value<'a>) -> Result<Option<Value<'a>>> {
        let start = match (old, self) {
            (Value::Missing, Self::Add) => return Ok(Some(operand)),
            (Value::Missing, Self::Multiply) => Value::Int(0),
            _ => old,
        };
        ensure!(start.is_number(), code::TYPE_MISMATCH, "{} needs a number, but found {}", self.name(), old.kind());
        let overflow = || error!(code::BAD_VALUE, "{} of {old} by {operand} overflows a long", self.name());
        let new = self.calculate(start, operand).ok_or_else(overflow)?;
        Ok(Some(new).filter(|&new| new.kind() != old.kind() || new.is_nan() || !order::equal(new, old)))
    }

    /// Unlike in an expression, a long does not overflow to a double.
    #[inline]
    fn calculate(self, a: Value, b: Value) -> Option<Value<'static>> {
        let integer = || self.of::<i128>(a.as_integer()?.into(), b.as_integer()?.into()).try_into().ok();
        Some(match (a, b) {
            (Value::Int(_), Value::Int(_)) => Value::integer(integer()?),
            (Value::Decimal(_), _) | (_, Value::Decimal(_)) => {
                Value::Decimal(self.of(a.as_decimal()?, b.as_decimal()?))
            }
            (Value::Double(_), _) | (_, Value::Double(_)) => Value::Double(self.of(a.as_f64()?, b.as_f64()?)),
            _ => Value::Long(integer()?),
        })
    }

    fn of<T: Add<Output = T> + Mul<Output = T>>(self, a: T, b: T) -> T {
        match self {
            Self::Add => a + b,
            Self::Multiply => a * b,
        }
    }
}
