//! The values of a column chunk, their dictionary and their bounds.

use std::ops::Range;

use aggrow_document::column::{Spans, gather};
use aggrow_document::cpu::extremes;
use aggrow_operators::group::{Vocabulary, WordTable, first_rows};
use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMillisecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, GenericByteArray};
use arrow_schema::DataType;
use parquet::basic::Type;
use parquet::file::statistics::Statistics;

use super::pack::append_packed;

/// Longer bounds are left out.
const MAX_BOUND_BYTES: usize = 256;

pub enum Values {
    /// Booleans, integers, or the bits of doubles.
    Words(Type, Vec<i64>),
    Bytes(Type, Spans),
}

/// An array and, if it has nulls, its other rows.
type Present = (ArrayRef, Option<Vec<u32>>);

fn present<T: Copy>(items: &[T], rows: &Option<Vec<u32>>) -> Vec<T> {
    rows.as_ref().map_or_else(|| items.to_vec(), |rows| gather(items, rows))
}

fn words<T: ArrowPrimitiveType>(arrays: &[Present], word: impl Fn(T::Native) -> i64) -> Vec<i64> {
    let mut words = Vec::with_capacity(arrays.iter().map(|(array, _)| array.len()).sum());
    for (array, rows) in arrays {
        words.extend(present(array.as_primitive::<T>().values(), rows).into_iter().map(&word));
    }
    words
}

/// A null has no bytes, so only its offset has to go.
fn strings<'a, T: ByteArrayType<Offset = i32>>(
    arrays: &'a [Present],
    cast: impl Fn(&'a ArrayRef) -> &'a GenericByteArray<T>,
) -> Spans {
    let mut bytes = Vec::with_capacity(arrays.iter().map(|(array, _)| cast(array).value_data().len()).sum());
    let mut offsets = vec![0];
    for (array, rows) in arrays {
        offsets.extend(
            present(&cast(array).offsets()[1..], rows).into_iter().map(|end| (bytes.len() + end as usize) as u64),
        );
        bytes.extend_from_slice(cast(array).value_data());
    }
    Spans::contiguous(offsets.into(), bytes.into())
}

fn fixed<const N: usize>(arrays: &[Present], items: impl Fn(&ArrayRef) -> Vec<[u8; N]>) -> Values {
    let items: Vec<[u8; N]> = arrays.iter().flat_map(|(array, rows)| present(&items(array), rows)).collect();
    let count = items.len();
    Values::Bytes(Type::FIXED_LEN_BYTE_ARRAY, Spans::fixed(items.into_flattened().into(), N, count))
}

impl Values {
    pub fn of_arrays(arrays: &[Present]) -> Self {
        match arrays.first().map_or(&DataType::Null, |(array, _)| array.data_type()) {
            DataType::Boolean => {
                let flags =
                    |(array, _): &Present| array.as_boolean().iter().flatten().map(i64::from).collect::<Vec<_>>();
                Self::Words(Type::BOOLEAN, arrays.iter().flat_map(flags).collect())
            }
            DataType::Int32 => Self::Words(Type::INT32, words::<Int32Type>(arrays, i64::from)),
            DataType::Int64 => Self::Words(Type::INT64, words::<Int64Type>(arrays, i64::from)),
            DataType::Timestamp(..) => Self::Words(Type::INT64, words::<TimestampMillisecondType>(arrays, i64::from)),
            DataType::Float64 => {
                Self::Words(Type::DOUBLE, words::<Float64Type>(arrays, |number| number.to_bits() as i64))
            }
            DataType::Utf8 => Self::Bytes(Type::BYTE_ARRAY, strings(arrays, AsArray::as_string)),
            DataType::Binary => Self::Bytes(Type::BYTE_ARRAY, strings(arrays, AsArray::as_binary)),
            DataType::FixedSizeBinary(12) => {
                fixed::<12>(arrays, |ids| ids.as_fixed_size_binary().value_data().as_chunks().0.to_vec())
            }
            DataType::Decimal128(..) => fixed(arrays, |units| {
                units.as_primitive::<Decimal128Type>().values().iter().map(|units| units.to_be_bytes()).collect()
            }),
            DataType::Null => Self::Words(Type::INT32, Vec::new()),
            other => unreachable!("the shredder makes no column of {other}"),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Words(_, words) => words.len(),
            Self::Bytes(_, strings) => strings.len(),
        }
    }

    /// About the bytes of the plain encoding.
    pub fn size(&self) -> usize {
        match self {
            Self::Words(_, words) => 8 * words.len(),
            Self::Bytes(_, strings) => strings.iter().map(|string| 4 + string.len()).sum(),
        }
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        match self {
            Self::Words(physical, words) => Self::Words(*physical, gather(words, rows)),
            Self::Bytes(physical, strings) => {
                Self::Bytes(*physical, rows.iter().map(|&row| strings.get(row as usize)).collect())
            }
        }
    }

    /// The distinct ones among the first `count` values, in order of occurrence, and each value's position among them.
    pub fn distinct(&self, count: usize) -> (Self, Vec<u32>) {
        let codes = match self {
            Self::Words(_, words) => {
                WordTable::with_capacity(0).numbers(bytemuck::cast_slice::<_, u64>(&words[..count]))
            }
            Self::Bytes(_, strings) => Vocabulary::number_strings(&strings.slice(0, count)),
        };
        (self.take(&first_rows(&codes, 0)), codes)
    }

    pub fn append_plain(&self, out: &mut Vec<u8>, range: Range<usize>) {
        match self {
            Self::Words(Type::BOOLEAN, words) => {
                append_packed(out, &words[range].iter().map(|&flag| flag as u8).collect::<Vec<_>>(), 1)
            }
            Self::Words(Type::INT32, words) => {
                out.extend(words[range].iter().flat_map(|&word| (word as i32).to_le_bytes()))
            }
            Self::Words(_, words) => out.extend(words[range].iter().flat_map(|word| word.to_le_bytes())),
            Self::Bytes(physical, strings) => {
                for string in range.map(|row| strings.get(row)) {
                    if *physical == Type::BYTE_ARRAY {
                        out.extend_from_slice(&(string.len() as u32).to_le_bytes());
                    }
                    out.extend_from_slice(string);
                }
            }
        }
    }

    /// Calls `visit` with each value as a bloom filter hashes it.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8])) {
        match self {
            Self::Words(Type::INT32, words) => words.iter().for_each(|&word| visit(&(word as i32).to_le_bytes())),
            Self::Words(_, words) => words.iter().for_each(|word| visit(&word.to_le_bytes())),
            Self::Bytes(_, strings) => strings.iter().for_each(visit),
        }
    }

    /// The lowest and the highest of some values, leaving out NaN, with a number of nulls. Bytes compare unsigned.
    pub fn statistics(&self, range: Range<usize>, nulls: usize) -> Statistics {
        macro_rules! of {
            ($constructor:ident, $bounds:expr, $convert:expr) => {{
                let (low, high) = $bounds.unzip();
                Statistics::$constructor(low.map($convert), high.map($convert), None, Some(nulls as u64), false)
            }};
        }
        match self {
            Self::Words(Type::BOOLEAN, words) => of!(boolean, extremes(&words[range]), |word| word != 0),
            Self::Words(Type::INT32, words) => of!(int32, extremes(&words[range]), |word| word as i32),
            Self::Words(Type::DOUBLE, words) => of!(double, double_bounds(&words[range]), f64::from),
            Self::Words(_, words) => of!(int64, extremes(&words[range]), i64::from),
            Self::Bytes(Type::BYTE_ARRAY, strings) => of!(byte_array, byte_bounds(strings, range), Into::into),
            Self::Bytes(_, strings) => of!(fixed_len_byte_array, byte_bounds(strings, range), Into::into),
        }
    }
}

/// The format wants a zero at either end to take in both zeros.
fn double_bounds(words: &[i64]) -> Option<(f64, f64)> {
    let widen = |(low, high): (f64, f64), number: f64| {
        (if number < low { number } else { low }, if number > high { number } else { high })
    };
    let (low, high) =
        words.iter().map(|&word| f64::from_bits(word as u64)).fold((f64::INFINITY, f64::NEG_INFINITY), widen);
    (low <= high).then_some((if low == 0.0 { -0.0 } else { low }, high + 0.0))
}

fn byte_bounds(strings: &Spans, range: Range<usize>) -> Option<(Vec<u8>, Vec<u8>)> {
    let each = range.map(|row| (strings.get(row), strings.get(row)));
    let (low, high) = each.reduce(|(low, high), (string, _)| (low.min(string), high.max(string)))?;
    (low.len().max(high.len()) <= MAX_BOUND_BYTES).then(|| (low.to_vec(), high.to_vec()))
}
