//! A fixed list of values to look for, as `$in` has it.

use std::ops::Deref;

use aggrow_document::column::{Mask, uniform};
use aggrow_document::order::{compare, equal};
use aggrow_document::{Column, Kind, OwnedValue, Value};

use crate::comparison::{Comparison, compare_each};
use crate::group::{WordTable, first_rows, hashes};

/// Comparing with each of this many is quicker than hashing.
const FEW: usize = 4;

/// It reads as the values in sort order.
#[derive(Clone, Debug)]
pub struct Choices {
    sorted: Vec<OwnedValue>,
    hashes: WordTable,
    /// The position of the first value that has each hash.
    firsts: Vec<u32>,
    has_containers: bool,
}

impl Choices {
    pub fn new(mut values: Vec<OwnedValue>) -> Self {
        values.sort_by(|a, b| compare(a.get(), b.get()));
        let mut table = WordTable::with_capacity(values.len());
        let firsts = first_rows(&table.numbers(&hashes(&[values.iter().map(OwnedValue::get).collect()])), 0);
        let has_containers = values.iter().any(|value| matches!(value.kind(), Kind::Document | Kind::Array));
        Self { sorted: values, hashes: table, firsts, has_containers }
    }

    /// The rows that equal one of the values.
    pub fn find(&self, column: &Column) -> Mask {
        if self.sorted.len() <= FEW {
            let equals = self.sorted.iter().map(|choice| compare_each(column, Comparison::EQ, choice.get()));
            return equals.fold(uniform(false, column.len()), |found, more| &found | &more);
        }
        let column = if self.has_containers { column.values().into_column() } else { column.outline() };
        let (numbers, values) = (self.hashes.find(&hashes(std::slice::from_ref(&column))), column.values());
        Mask::collect_bool(numbers.len(), |row| {
            self.firsts.get(numbers[row] as usize).is_some_and(|&first| self.confirms(first, values.get(row)))
        })
    }

    fn confirms(&self, first: u32, value: Value) -> bool {
        equal(self.sorted[first as usize].get(), value)
            || self.sorted.binary_search_by(|choice| compare(choice.get(), value)).is_ok()
    }
}

impl Deref for Choices {
    type Target = [OwnedValue];

    fn deref(&self) -> &[OwnedValue] {
        &self.sorted
    }
}

#[cfg(test)]
mod tests {
    use aggrow_document::{Decimal, Document};

    use super::*;

    #[test]
    fn it_finds_what_comparing_with_each_does() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..1000 {
            let (kinds, count) = (random.usize(1..=8), random.usize(..12));
            let mut value = || {
                let number = random.i32(-4..4);
                [
                    Value::Decimal(Decimal::from_scaled(i128::from(number) * 50, 2)),
                    Value::Int(number),
                    Value::Double(f64::from(number) / 2.0),
                    Value::Date(number.into()),
                    Value::text(["a", "b"][usize::from(number > 0)]),
                    Value::Null,
                    Value::Missing,
                    Value::Array(Document::EMPTY),
                ][random.usize(..kinds)]
            };
            let choices: Vec<OwnedValue> = (0..count).map(|_| value().into()).collect();
            let column: Column = (0..20).map(|_| value()).collect();
            let expected = column.test_whole(&|value| choices.iter().any(|choice| equal(choice.get(), value)));
            assert_eq!(Choices::new(choices).find(&column), expected);
        }
    }
}
