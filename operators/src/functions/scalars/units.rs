//! Arithmetic on columns of decimals that are counts of a unit. `None` leaves it to the general function.

use aggrow_document::column::{Data, Mask, ScalarBuffer, Spans};
use aggrow_document::cpu::{extremes, vectorized};
use aggrow_document::{Column, Decimal, Kind, Rounding, Scale, Value};

use crate::comparison::Comparison;

struct Counts {
    units: ScalarBuffer<i64>,
    scale: Scale,
    /// The greatest distance from zero.
    size: u128,
}

impl Counts {
    fn of(column: &Column) -> Option<Self> {
        let (units, scale): (ScalarBuffer<i64>, _) = match column.data() {
            Data::Decimal(units, scale) => (units.clone(), *scale),
            Data::Long(wholes) => (wholes.clone(), Scale::default()),
            Data::Int(wholes) => (wholes.iter().map(|&whole| whole.into()).collect(), Scale::default()),
            _ => {
                let (units, scale) = column.as_constant()?.as_decimal()?.to_units()?;
                (vec![units; column.len()].into(), scale)
            }
        };
        let (low, high) = extremes(&units)?;
        Some(Self { units, scale, size: low.unsigned_abs().max(high.unsigned_abs()).into() })
    }

    /// `size` bounds the results.
    #[inline(always)]
    fn zip(&self, other: &Self, size: u128, combine: impl Fn(i64, i64) -> i64) -> Option<Vec<i64>> {
        let mut results = vec![0; i64::try_from(size).map(|_| self.units.len()).ok()?];
        let rows = results.iter_mut().zip(self.units.iter().zip(&other.units));
        vectorized(
            #[inline(always)]
            || rows.for_each(|(result, (&a, &b))| *result = combine(a, b)),
        );
        Some(results)
    }
}

/// Adds the second operand `SIGN` times.
pub fn sum<const SIGN: i64>([a, b]: &[Column; 2]) -> Option<Column> {
    let (a, b) = (Counts::of(a)?, Counts::of(b)?);
    let scale = a.scale.max(b.scale);
    let (first, second) = (scale.per(a.scale), scale.per(b.scale));
    let size = a.size * first as u128 + b.size * second as u128;
    Some(Column::decimals(a.zip(&b, size, |a, b| a * first + b * (SIGN * second))?, scale))
}

pub fn product([a, b]: &[Column; 2]) -> Option<Column> {
    let (a, b) = (Counts::of(a)?, Counts::of(b)?);
    let as_counts = || {
        let scale = Scale::new(a.scale.digits() + b.scale.digits())?;
        let is_negative = |counts: &Counts| Column::pack(&counts.units, |units| units < 0);
        with_signs(a.zip(&b, a.size * b.size, |a, b| a * b)?, &(&is_negative(&a) ^ &is_negative(&b)), scale)
    };
    // A factor that is written as a double brings 15 digits, so products often outgrow a count.
    Some(as_counts().unwrap_or_else(|| {
        let product = |(&x, &y)| (a.scale.of(x) * b.scale.of(y)).to_bytes();
        let products: Vec<_> = a.units.iter().zip(&b.units).map(product).collect();
        let bytes = ScalarBuffer::from(products.into_flattened()).into_inner();
        Column::payloads(Kind::Decimal, Spans::fixed(bytes, size_of::<Decimal>(), a.units.len()))
    }))
}

pub fn holds(pair: &[Column; 2], comparison: Comparison) -> Option<Column> {
    // A double is not rounded to be compared, as it is to be subtracted.
    let differences = sum::<-1>(pair).filter(|_| pair.iter().all(|column| column.kind() != Some(Kind::Double)))?;
    Some(Column::bools(Column::pack(differences.units()?.0, |units| comparison.accepts(units.cmp(&0)))))
}

pub fn rounded([numbers, places]: &[Column; 2], rounding: Rounding) -> Option<Column> {
    let (Data::Decimal(units, scale), Value::Int(places)) = (numbers.data(), places.as_constant()?) else {
        return None;
    };
    let coarser = Scale::new(places).filter(|coarser| coarser <= scale)?;
    let results = units.iter().map(|&units| scale.round(units, coarser, rounding)).collect();
    with_signs(results, &Column::pack(units, |units| units < 0), coarser)
}

/// A count cannot be the negative zero that a decimal can.
fn with_signs(units: Vec<i64>, is_negative: &Mask, scale: Scale) -> Option<Column> {
    let loses_sign = is_negative.has_true() && (is_negative & &Column::pack(&units, |units| units == 0)).has_true();
    (!loses_sign).then(|| Column::decimals(units, scale))
}
