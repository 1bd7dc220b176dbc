//! Builds a column from values, and finds the typed layout if there is one.

use arrow_buffer::{ArrowNativeType, Buffer, ScalarBuffer};

use super::exceptions::ROWS_PER_EXCEPTION;
use super::gaps::Exceptions;
use super::{Column, Data, Gaps, Mask, Spans};
use crate::{Kind, Value};

const MAX_GUESSED_BYTES: usize = 16 << 20;

pub struct Builder {
    kinds: Vec<u8>,
    offsets: Vec<u64>,
    payloads: Vec<u8>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Builder {
    pub fn with_capacity(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { kinds: Vec::with_capacity(rows), offsets, payloads: Vec::with_capacity(8 * rows) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    pub fn reserve_bytes(&mut self, bytes: usize) {
        self.payloads.reserve(bytes);
    }

    /// Once a sixteenth of the rows are in, makes room for the rest. Doubling would copy them, and touch twice the memory.
    #[inline]
    pub(super) fn reserve_by_sample(&mut self, rows: usize) {
        if self.len() == rows / 16 {
            self.reserve_bytes((17 * self.payloads.len()).min(MAX_GUESSED_BYTES));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    #[inline]
    pub fn push(&mut self, value: Value) {
        self.push_with(|out| {
            value.encode(out);
            value.kind()
        });
    }

    /// Adds the value whose BSON payload `write` appends.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Kind) {
        self.kinds.push(write(&mut self.payloads) as u8);
        self.offsets.push(self.payloads.len() as u64);
    }

    /// Like [`Builder::push_with`]. After a failure the builder is of no further use.
    #[inline]
    pub fn try_push_with<E>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<Kind, E>) -> Result<(), E> {
        let kind = write(&mut self.payloads)?;
        self.push_with(|_| kind);
        Ok(())
    }

    pub fn memory_size(&self) -> usize {
        self.kinds.capacity() + 8 * self.offsets.capacity() + self.payloads.capacity()
    }

    pub fn finish(mut self) -> Column {
        // Shrinking may copy.
        if self.payloads.capacity() > self.payloads.len() * 5 / 4 {
            self.payloads.shrink_to_fit();
        }
        Column::dynamic(self.kinds, Spans::contiguous(self.offsets.into(), Buffer::from_vec(self.payloads)))
    }

    pub(super) fn finish_dynamic(self) -> Column {
        let payloads = Spans::contiguous(self.offsets.into(), Buffer::from_vec(self.payloads));
        Column::new(self.kinds.len(), Data::Dynamic(self.kinds.into(), payloads))
    }
}

impl<'a> FromIterator<Value<'a>> for Column {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let values = values.into_iter();
        let mut builder = Builder::with_capacity(values.size_hint().0);
        values.for_each(|value| builder.push(value));
        builder.finish()
    }
}

impl Column {
    /// A column of BSON payloads, typed if nearly all but the null and missing ones have one common type.
    pub fn dynamic(kinds: Vec<u8>, payloads: Spans) -> Self {
        const NULL: u8 = Kind::Null as u8;
        let len = kinds.len();
        let is_gap = |kind: u8| kind == Kind::Missing as u8 || kind == NULL;
        // The middle one of the first few is the usual type even if an exception comes first.
        let mut firsts: Vec<u8> = kinds.iter().copied().filter(|&kind| !is_gap(kind)).take(7).collect();
        firsts.sort_unstable();
        let usual = firsts.get(firsts.len() / 2).or(kinds.first()).copied().unwrap_or_default();
        let others = kinds.iter().filter(|&&kind| kind != usual).count();
        let exceptions =
            if others > 0 { kinds.iter().filter(|&&kind| kind != usual && !is_gap(kind)).count() } else { 0 };
        let kind = Kind::from_byte(usual);
        let column = match kind {
            Kind::Missing | Kind::Null if others == 0 => return Self::constant(Value::decode(kind, &[]), len),
            _ if exceptions * ROWS_PER_EXCEPTION > len => None,
            Kind::Bool => Some(Self::bools(Mask::collect_bool(len, |row| payloads.get(row) == [1]))),
            Kind::Int => Some(Self::ints(read_numbers(&payloads, i32::from_le_bytes))),
            Kind::Long => Some(Self::longs(read_numbers(&payloads, i64::from_le_bytes))),
            Kind::Double => Some(Self::doubles(read_numbers(&payloads, f64::from_le_bytes))),
            Kind::Decimal => Self::decimals_among(&kinds, &payloads),
            Kind::Date => Some(Self::dates(read_numbers(&payloads, i64::from_le_bytes))),
            Kind::String => Some(Self::strings(unframe_strings(&payloads))),
            _ => None,
        };
        let Some(column) = column else { return Self::new(len, Data::Dynamic(kinds.into(), payloads)) };
        if others == 0 {
            return column;
        }
        let exceptional = Self::pack(&kinds, |kind| kind != usual && !is_gap(kind));
        let exception = |row: usize| (row as u32, Value::decode(Kind::from_byte(kinds[row]), payloads.get(row)));
        column.with_gaps(Some(Gaps {
            filled: Self::pack(&kinds, |kind| kind == usual),
            null: Self::pack(&kinds, |kind| kind == NULL),
            exceptions: Exceptions::collect(exceptional.set_indices().map(exception)),
        }))
    }
}

fn read_numbers<T: ArrowNativeType, const N: usize>(payloads: &Spans, read: fn([u8; N]) -> T) -> ScalarBuffer<T> {
    payloads.iter().map(|payload| payload.first_chunk().map_or_else(T::default, |bytes| read(*bytes))).collect()
}

/// Leaves out each string's length before it and the zero byte after it.
fn unframe_strings(payloads: &Spans) -> Spans {
    let unframe = |(row, payload): (usize, &[u8])| match payload.len() as u64 {
        0..5 => (0, 0),
        size => (payloads.start(row) + 4, payloads.start(row) + size - 1),
    };
    let (starts, ends) = payloads.iter().enumerate().map(unframe).unzip();
    Spans::new(starts, ends, payloads.bytes().clone())
}
