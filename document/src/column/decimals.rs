//! Decimals of one scale, held as counts of its unit.

use arrow_buffer::ScalarBuffer;

use super::{Column, Data, Mask, Spans};
use crate::order::{compare, count_until};
use crate::{Decimal, Kind, Scale, Value};

impl Column {
    pub fn decimals(units: impl Into<ScalarBuffer<i64>>, scale: Scale) -> Self {
        let units = units.into();
        Self::new(units.len(), Data::Decimal(units, scale))
    }

    /// The decimals among some payloads, with zero in the other rows, if they all count the same unit.
    pub(super) fn decimals_among(kinds: &[u8], payloads: &Spans) -> Option<Self> {
        let (mut shared, mut all) = (None, vec![0; kinds.len()]);
        for (row, payload) in payloads.iter().enumerate().filter(|&(row, _)| kinds[row] == Kind::Decimal as u8) {
            let (units, scale) = Decimal::from_bytes(*payload.first_chunk()?).to_units()?;
            all[row] = (*shared.get_or_insert(scale) == scale).then_some(units)?;
        }
        Some(Self::decimals(all, shared?))
    }

    pub fn units(&self) -> Option<(&ScalarBuffer<i64>, Scale)> {
        if let Data::Decimal(units, scale) = &self.data { Some((units, *scale)) } else { None }
    }

    /// Whether it or its dictionary has this layout.
    pub fn has_units(&self) -> bool {
        match &self.data {
            Data::Dictionary(dictionary) => dictionary.entries().column().has_units(),
            data => matches!(data, Data::Decimal(..)),
        }
    }

    /// Like [`Column::test`], for a test that treats all decimals below the pivot alike, and all above it.
    pub fn test_around(&self, pivot: Value, test: &dyn Fn(Value) -> bool) -> Mask {
        let column = self.flatten();
        let Some((units, scale)) = column.units() else { return column.test(test) };
        let value = |units: i64| Value::Decimal(scale.of(units));
        let nth = |place: usize| i64::MIN.wrapping_add_unsigned(place as u64);
        let edge = nth(count_until(usize::MAX, |place| compare(value(nth(place)), pivot).is_ge()));
        let [below, at, above] = [-1, 0, 1].map(|step| test(value(edge.saturating_add(step))));
        let results = Self::pack(units, |units| below & (units < edge) | at & (units == edge) | above & (units > edge));
        column.patch_gaps(results, test)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_pass_a_comparison_as_their_values_do() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let [scale, other] = [(); 2].map(|()| Scale::new(random.i32(0..3)).unwrap());
            let units = (0..20).map(|_| random.i64(-30..30)).chain([i64::MIN, i64::MAX]);
            let column = Column::decimals(units.collect::<Vec<_>>(), scale);
            let pivots = [
                Value::Decimal(other.of(random.i64(-30..30))),
                Value::Double(f64::from(random.i32(-30..30)) / 20.0),
                Value::Long(random.i64(-3..3)),
                Value::Long(i64::MAX),
                Value::Double([f64::NAN, f64::INFINITY, -1e30][random.usize(..3)]),
                Value::text("after all numbers"),
            ];
            let (pivot, wanted) = (pivots[random.usize(..pivots.len())], random.i8(-1..2));
            let test = |value: Value| compare(value, pivot) as i8 == wanted;
            assert_eq!(column.test_around(pivot, &test), column.values().iter().map(test).collect(), "{pivot}");
        }
    }
}
