//! What the physical values of Parquet and Arrow mean as BSON.

use aggrow_document::calendar::MILLIS_PER_DAY;
use aggrow_document::column::{Builder, Mask, ScalarBuffer, Spans};
use aggrow_document::text::{self, Purpose};
use aggrow_document::{Column, Decimal, Document, Kind, Result, Scale, Value, code, ensure, error};
use arrow_buffer::i256;

use crate::corrupt;

/// Values as they are stored, with no gaps among them.
pub enum Raw {
    Bool(Mask),
    Int(ScalarBuffer<i32>),
    Long(ScalarBuffer<i64>),
    Double(ScalarBuffer<f64>),
    Bytes(Spans),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A boolean or number of the BSON type that is named.
    Itself(Kind),
    Unsigned,
    /// An integer, or its big-endian bytes, that counts in units of ten to the minus `scale`.
    Decimal {
        scale: i32,
    },
    Date(Unit),
    /// A time of day or a duration, which becomes a long of milliseconds.
    Time(Unit),
    /// Nanoseconds of a day, and the Julian day.
    Int96,
    Float16,
    Text,
    Json,
    Bson,
    Binary {
        subtype: u8,
    },
    ObjectId,
    /// The bytes of BSON's own decimal.
    Decimal128,
    Code,
    /// A type byte and a BSON payload.
    Tagged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Days,
    Seconds,
    Millis,
    Micros,
    Nanos,
}

pub const UUID_SUBTYPE: u8 = 4;
const JULIAN_DAY_OF_1970: i64 = 2_440_588;

impl Meaning {
    /// The type of the values, unless they may have any. A huge unsigned long is the one exception: it is a decimal.
    pub fn kind(self) -> Option<Kind> {
        Some(match self {
            Self::Itself(kind) => kind,
            Self::Unsigned | Self::Time(_) => Kind::Long,
            Self::Decimal { .. } | Self::Decimal128 => Kind::Decimal,
            Self::Code => Kind::Code,
            Self::Date(_) | Self::Int96 => Kind::Date,
            Self::Float16 => Kind::Double,
            Self::Text => Kind::String,
            Self::Binary { .. } => Kind::Binary,
            Self::ObjectId => Kind::ObjectId,
            Self::Json | Self::Bson | Self::Tagged => return None,
        })
    }

    pub fn convert(self, raw: Raw) -> Result<Column> {
        Ok(match (self, raw) {
            (_, Raw::Bool(flags)) => Column::bools(flags),
            (_, Raw::Double(numbers)) => Column::doubles(numbers),
            (_, Raw::Bytes(values)) => self.convert_bytes(values)?,
            (Self::Itself(_), Raw::Int(numbers)) => Column::ints(numbers),
            (Self::Unsigned, Raw::Int(numbers)) => Column::longs(map(&numbers, |number| i64::from(number as u32))),
            (_, Raw::Int(numbers)) => self.convert_longs(map(&numbers, i64::from)),
            (_, Raw::Long(numbers)) => self.convert_longs(numbers),
        })
    }

    fn convert_longs(self, numbers: ScalarBuffer<i64>) -> Column {
        let decimal = |units: i128, scale| Value::Decimal(Decimal::from_scaled(units, scale));
        match self {
            Self::Date(unit) => Column::dates(unit.to_millis(numbers)),
            Self::Time(unit) => Column::longs(unit.to_millis(numbers)),
            Self::Decimal { scale } if let Some(scale) = Scale::new(scale) => Column::decimals(numbers, scale),
            Self::Decimal { scale } => numbers.iter().map(|&units| decimal(units.into(), scale)).collect(),
            Self::Unsigned if numbers.iter().any(|&bits| bits < 0) => {
                let value = |&bits: &i64| if bits < 0 { decimal((bits as u64).into(), 0) } else { Value::Long(bits) };
                numbers.iter().map(value).collect()
            }
            _ => Column::longs(numbers),
        }
    }

    fn convert_bytes(self, values: Spans) -> Result<Column> {
        Ok(match self {
            Self::Text => Column::strings(values),
            Self::ObjectId => Column::payloads(Kind::ObjectId, sized(values, 12)?),
            Self::Decimal128 => Column::payloads(Kind::Decimal, sized(values, 16)?),
            Self::Code => values.iter().map(Value::Code).collect(),
            Self::Tagged => values
                .iter()
                .map(|bytes| match bytes {
                    [kind, payload @ ..] => Value::parse(*kind, payload),
                    [] => Err(corrupt("a value has no type")),
                })
                .collect::<Result<_>>()?,
            Self::Bson => {
                values.iter().try_for_each(|bytes| Document::parse(bytes).map(drop))?;
                Column::bson(values)
            }
            Self::Int96 => Column::dates(sized(values, 12)?.iter().map(int96_millis).collect::<Vec<_>>()),
            Self::Float16 => {
                let widen = |bytes: &[u8]| half::f16::from_le_bytes([bytes[0], bytes[1]]).to_f64();
                Column::doubles(sized(values, 2)?.iter().map(widen).collect::<Vec<_>>())
            }
            Self::Decimal { .. } if let Some(units) = big_endian_longs(&values) => self.convert_longs(units.into()),
            Self::Decimal { scale } => values
                .iter()
                .map(|bytes| big_endian_decimal(bytes, scale).map(Value::Decimal))
                .collect::<Result<_>>()?,
            Self::Json => {
                let mut column = Builder::with_capacity(values.len());
                for bytes in values.iter() {
                    column.push(text::parse(str::from_utf8(bytes).map_err(corrupt)?, Purpose::Data)?.get());
                }
                column.finish()
            }
            Self::Binary { subtype } => values.iter().map(|bytes| Value::Binary(subtype, bytes)).collect(),
            _ => return Err(corrupt("a column of bytes has the annotation of a number")),
        })
    }
}

impl Unit {
    /// Rounds down.
    fn to_millis(self, counts: ScalarBuffer<i64>) -> ScalarBuffer<i64> {
        match self {
            Self::Days => map(&counts, |days| days.saturating_mul(MILLIS_PER_DAY)),
            Self::Seconds => map(&counts, |seconds| seconds.saturating_mul(1000)),
            Self::Millis => counts,
            Self::Micros => map(&counts, |micros| micros.div_euclid(1000)),
            Self::Nanos => map(&counts, |nanos| nanos.div_euclid(1_000_000)),
        }
    }
}

#[inline]
fn map<T: Copy>(numbers: &[T], change: impl Fn(T) -> i64) -> ScalarBuffer<i64> {
    numbers.iter().map(|&number| change(number)).collect::<Vec<_>>().into()
}

fn sized(values: Spans, size: usize) -> Result<Spans> {
    ensure!(values.iter().all(|bytes| bytes.len() == size), code::DATA_CORRUPTION, "a value is not {size} bytes long");
    Ok(values)
}

fn int96_millis(bytes: &[u8]) -> i64 {
    let nanos = i64::from_le_bytes(std::array::from_fn(|index| bytes[index]));
    let day = i32::from_le_bytes(std::array::from_fn(|index| bytes[8 + index]));
    (i64::from(day) - JULIAN_DAY_OF_1970) * MILLIS_PER_DAY + nanos / 1_000_000
}

/// `None` if any is too large.
fn big_endian_longs(values: &Spans) -> Option<Vec<i64>> {
    let mut longs = vec![0; values.len()];
    for (long, (window, len)) in longs.iter_mut().zip(values.windows()) {
        let unused_bits = 8 * 16usize.checked_sub(len).filter(|_| len > 0)?;
        let padded = || std::array::from_fn(|at| window.get(at).copied().unwrap_or_default());
        *long = (i128::from_be_bytes(window.first_chunk().map_or_else(padded, |bytes| *bytes)) >> unused_bits)
            .try_into()
            .ok()?;
    }
    Some(longs)
}

fn big_endian_decimal(bytes: &[u8], scale: i32) -> Result<Decimal> {
    let mut padded = [if bytes.first().is_some_and(|first| first & 0x80 != 0) { 0xff } else { 0 }; 32];
    let start = padded.len().checked_sub(bytes.len());
    padded[start.ok_or_else(|| error!(code::NOT_SUPPORTED, "a decimal is wider than 256 bits"))?..]
        .copy_from_slice(bytes);
    Ok(wide_decimal(i256::from_be_bytes(padded), scale))
}

/// Rounds half to even beyond 34 digits.
fn wide_decimal(units: i256, scale: i32) -> Decimal {
    match units.to_i128() {
        Some(units) => Decimal::from_scaled(units, scale),
        None => Decimal::from_digits(&format!("{units}E{}", -scale)),
    }
}
