//! The series of preferred numbers that `$bucketAuto` can round its boundaries to.

use aggrow_document::order::compare;
use aggrow_document::{Column, Decimal, Kind, Result, Rounding, Value, ensure, error};

use crate::functions::scalars::arithmetic::{divide, multiply};

#[derive(Clone, Copy, Debug)]
pub struct Granularity {
    pub name: &'static str,
    series: Series,
}

#[derive(Clone, Copy, Debug)]
enum Series {
    PowersOfTwo,
    /// Every so many of one decade's numbers.
    Listed(&'static [u16], usize),
    /// So many numbers to a decade, evenly spaced on a logarithmic scale and rounded to three digits.
    Geometric(u16),
}

const R20: &[u16] =
    &[100, 112, 125, 140, 160, 180, 200, 224, 250, 280, 315, 355, 400, 450, 500, 560, 630, 710, 800, 900];
/// MongoDB's R40 lacks 335, and its R80 lacks all of R40.
const R40: &[u16] = &[
    100, 106, 112, 118, 125, 132, 140, 150, 160, 170, 180, 190, 200, 212, 224, 236, 250, 265, 280, 300, 315, 355, 375,
    400, 425, 450, 475, 500, 530, 560, 600, 630, 670, 710, 750, 800, 850, 900, 950,
];
const R80: &[u16] = &[
    103, 109, 115, 122, 128, 136, 145, 155, 165, 175, 185, 195, 206, 218, 230, 243, 258, 272, 290, 307, 325, 345, 365,
    387, 412, 437, 462, 487, 515, 545, 575, 615, 650, 690, 730, 775, 825, 875, 925, 975,
];
const E24: &[u16] = &[10, 11, 12, 13, 15, 16, 18, 20, 22, 24, 27, 30, 33, 36, 39, 43, 47, 51, 56, 62, 68, 75, 82, 91];

const SERIES: [(&str, Series); 13] = [
    ("R5", Series::Listed(&[10, 16, 25, 40, 63], 1)),
    ("R10", Series::Listed(R20, 2)),
    ("R20", Series::Listed(R20, 1)),
    ("R40", Series::Listed(R40, 1)),
    ("R80", Series::Listed(R80, 1)),
    ("1-2-5", Series::Listed(&[10, 20, 50], 1)),
    ("E6", Series::Listed(E24, 4)),
    ("E12", Series::Listed(E24, 2)),
    ("E24", Series::Listed(E24, 1)),
    ("E48", Series::Geometric(48)),
    ("E96", Series::Geometric(96)),
    ("E192", Series::Geometric(192)),
    ("POWERSOF2", Series::PowersOfTwo),
];

impl Granularity {
    pub fn parse(source: Value) -> Result<Self> {
        let name =
            source.as_str().ok_or_else(|| error!(40261, "granularity must be a string, not {}", source.kind()))?;
        let known = SERIES.into_iter().find(|(known, _)| *known == name);
        known.map(|(name, series)| Self { name, series }).ok_or_else(|| error!(40257, "unknown granularity '{name}'"))
    }

    pub fn check(values: &Column) -> Result<()> {
        let is_stray = |value: Value| !value.is_number() || compare(value, Value::Int(0)).is_lt();
        let Some(row) = values.test(is_stray).set_indices().next() else { return Ok(()) };
        let values = values.slice(row, 1).values();
        let value = values.get(0);
        let code = if value.is_nan() {
            40259
        } else if value.is_number() {
            40260
        } else {
            40258
        };
        Err(error!(code, "a granularity needs numbers that are not negative, but found {value}"))
    }

    /// The next number of the series above the value. Zero stays as it is.
    pub fn above(self, value: Value) -> Result<Value> {
        self.round(value, true)
    }

    /// The next number of the series below the value. Zero stays as it is.
    pub fn below(self, value: Value) -> Result<Value> {
        self.round(value, false)
    }

    fn round(self, value: Value, is_up: bool) -> Result<Value> {
        let is_finite = value.as_f64().is_some_and(f64::is_finite);
        let decade: Vec<f64> = match self.series {
            _ if !value.is_truthy() => return Ok(value),
            Series::PowersOfTwo => return power_of_two(value, is_up),
            _ if !is_finite => return Ok(value),
            Series::Listed(numbers, step) => numbers.iter().step_by(step).map(|&number| number.into()).collect(),
            Series::Geometric(count) => {
                let number = |index| (100.0 * 10f64.powf(f64::from(index) / f64::from(count))).round();
                // The standard has 920 where the formula gives 919.
                (0..count).map(number).map(|number| if number == 919.0 { 920.0 } else { number }).collect()
            }
        };
        preferred(value, &decade, is_up)
    }
}

/// Scales the decade a step at a time, which gives the same rounding errors as MongoDB has.
fn preferred<'a>(value: Value<'a>, decade: &[f64], is_up: bool) -> Result<Value<'a>> {
    let is_decimal = value.kind() == Kind::Decimal;
    let value = if is_decimal { value } else { Value::Double(value.as_f64().unwrap_or_default()) };
    let (mut scale, ten) =
        (if is_decimal { Value::Decimal(Decimal::from(1)) } else { Value::Double(1.0) }, Value::Int(10));
    let scaled = |index: usize, scale| multiply(Value::Double(decade[index]), scale);
    // A number that equals the value counts as being on the side that rounding moves away from.
    let is_below = |number| if is_up { compare(number, value).is_le() } else { compare(number, value).is_lt() };
    let last = decade.len() - 1;
    let mut neighbour = None;
    while is_below(scaled(last, scale)?) {
        neighbour = Some(scaled(last, scale)?);
        scale = multiply(scale, ten)?;
    }
    if let Some(neighbour) = neighbour.filter(|_| scaled(0, scale).is_ok_and(|first| !is_below(first))) {
        return if is_up { scaled(0, scale) } else { Ok(neighbour) };
    }
    while !is_below(scaled(0, scale)?) {
        let first = scaled(0, scale)?;
        scale = divide(scale, ten)?;
        if is_below(scaled(last, scale)?) {
            return if is_up { Ok(first) } else { scaled(last, scale) };
        }
    }
    let below = (0..=last).take_while(|&index| scaled(index, scale).is_ok_and(is_below)).count();
    scaled(if is_up { below } else { below - 1 }, scale)
}

fn power_of_two(value: Value, is_up: bool) -> Result<Value<'static>> {
    let log = value.as_f64().unwrap_or_default().log2();
    ensure!(log.is_finite(), 11785400, "cannot round {value} to a power of two");
    let exponent = match value.as_integer() {
        Some(number) if is_up => number.ilog2() as i32 + 1,
        Some(number) => number.ilog2() as i32 - i32::from(number.count_ones() == 1),
        None if is_up => log.floor() as i32 + 1,
        None => log.ceil() as i32 - 1,
    };
    let power = 2f64.powf(exponent.into());
    Ok(match value {
        Value::Decimal(_) => {
            let power = Decimal::from_f64(power);
            let (coefficient, exponent) = power.parts();
            Value::Decimal(power.quantize(exponent + coefficient.max(1).ilog10() as i32 - 33, Rounding::HalfEven))
        }
        _ if (0..63).contains(&exponent) => Value::integer(1 << exponent),
        _ => Value::Double(power),
    })
}
