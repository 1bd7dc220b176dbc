//! A column as bytes that keep its layout. Only the process that wrote them may read them.

use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, Buffer, ScalarBuffer, ToByteSlice};

use super::documents::Base;
use super::gaps::Exceptions;
use super::places::Place;
use super::{Column, Data, Documents, Entries, Field, Gaps, Lists, Mask, Spans};
use crate::{Kind, Scale, Value};

const CONSTANT: u8 = 0x80;
const DICTIONARY: u8 = 0x81;
const DYNAMIC: u8 = 0x82;

impl Column {
    pub fn write_image(&self, out: &mut Vec<u8>) {
        Writer(out).column(self);
    }

    /// Reads a column from the front of `bytes`, and advances past it. Its strings stay where they are.
    pub fn read_image(bytes: &mut Buffer) -> Self {
        Reader(bytes).column()
    }
}

/// Each method has its counterpart in [`Reader`].
struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn column(&mut self, column: &Column) {
        let (layout, repeats) = match &column.data {
            Data::Constant(_) => (CONSTANT, true),
            Data::Dictionary(dictionary) => {
                let entries = dictionary.entries().column();
                (DICTIONARY, entries.len < column.len && entries.weight() < column.weight())
            }
            _ => (column.filled_kind().map_or(DYNAMIC, |kind| kind as u8), true),
        };
        if !repeats {
            return self.column(&column.flatten());
        }
        self.0.push(layout);
        self.number(column.len);
        self.data(&column.data);
        self.optional(column.gaps.as_ref(), Self::gaps);
    }

    fn data(&mut self, data: &Data) {
        match data {
            Data::Constant(value) => {
                let mut payload = Vec::new();
                value.get().encode(&mut payload);
                self.0.push(value.kind() as u8);
                self.sized(&payload);
            }
            Data::Dictionary(dictionary) => {
                self.counts(dictionary.codes().iter().copied());
                self.column(dictionary.entries().column());
            }
            Data::Dynamic(kinds, payloads) => {
                self.0.extend_from_slice(kinds);
                self.spans(payloads);
            }
            Data::Bool(flags) => self.mask(flags),
            Data::Int(numbers) => self.0.extend_from_slice(numbers.inner()),
            Data::Long(numbers) | Data::Date(numbers) => self.0.extend_from_slice(numbers.inner()),
            Data::Double(numbers) => self.0.extend_from_slice(numbers.inner()),
            Data::Decimal(units, scale) => {
                self.0.extend_from_slice(units.inner());
                self.0.push(scale.digits() as u8);
            }
            Data::String(strings) => self.spans(strings),
            Data::Documents(documents) => {
                self.number(documents.fields.len());
                documents.fields.iter().for_each(|field| self.field(field));
                self.optional(documents.base.as_ref(), |writer, base| {
                    writer.0.push(base.is_visible.into());
                    writer.column(&base.column);
                });
            }
            Data::Lists(lists) => {
                self.counts(lists.ranges().map(|range| range.end - range.start));
                self.column(lists.elements());
            }
        }
    }

    fn field(&mut self, Field { name, column, place, .. }: &Field) {
        self.sized(name.as_bytes());
        self.column(column);
        match place {
            Place::Nowhere => self.0.push(0),
            Place::Everywhere => self.0.push(1),
            Place::Where(rows) => {
                self.0.push(2);
                self.column(rows);
            }
        }
    }

    fn gaps(&mut self, gaps: &Gaps) {
        self.mask(&gaps.filled);
        self.mask(&gaps.null);
        self.optional(gaps.exceptions.as_deref(), |writer, exceptions| {
            writer.column(&exceptions.values);
            writer.0.extend_from_slice(exceptions.rows.to_byte_slice());
        });
    }

    fn optional<T>(&mut self, item: Option<&T>, write: impl FnOnce(&mut Self, &T)) {
        self.0.push(item.is_some().into());
        if let Some(item) = item {
            write(self, item);
        }
    }

    fn spans(&mut self, spans: &Spans) {
        let (starts, ends) = spans.bounds();
        self.counts(starts.iter().zip(ends).map(|(start, end)| (end - start) as u32));
        spans.append_to(self.0);
    }

    /// Most lengths and codes fit a byte.
    fn counts(&mut self, counts: impl Iterator<Item = u32> + Clone) {
        let are_small = counts.clone().fold(0, |bits, count| bits | count) < 256;
        self.0.push(are_small.into());
        match are_small {
            true => self.0.extend(counts.map(|count| count as u8)),
            false => self.0.extend(counts.flat_map(u32::to_ne_bytes)),
        }
    }

    fn mask(&mut self, mask: &Mask) {
        self.0.extend_from_slice(&mask.sliced()[..mask.len().div_ceil(8)]);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    fn number(&mut self, number: usize) {
        self.0.extend_from_slice(&(number as u32).to_ne_bytes());
    }
}

struct Reader<'a>(&'a mut Buffer);

impl Reader<'_> {
    fn column(&mut self) -> Column {
        let (layout, len) = (self.byte(), self.number());
        Column { len, data: self.data(layout, len), gaps: self.optional(|reader| reader.gaps(len)) }
    }

    fn data(&mut self, layout: u8, len: usize) -> Data {
        match (layout, Kind::from_byte(layout)) {
            (CONSTANT, _) => Data::Constant(Value::decode(Kind::from_byte(self.byte()), &self.sized()).into()),
            (DICTIONARY, _) => Column::dictionary(self.counts(len), Entries::new(&self.column())).data,
            (DYNAMIC, _) => Data::Dynamic(self.bytes(len).into(), self.spans(len)),
            (_, Kind::Bool) => Data::Bool(self.mask(len)),
            (_, Kind::Int) => Data::Int(self.numbers(len, i32::from_ne_bytes).into()),
            (_, Kind::Long) => Data::Long(self.numbers(len, i64::from_ne_bytes).into()),
            (_, Kind::Date) => Data::Date(self.numbers(len, i64::from_ne_bytes).into()),
            (_, Kind::Double) => Data::Double(self.numbers(len, f64::from_ne_bytes).into()),
            (_, Kind::Decimal) => {
                let units = self.numbers(len, i64::from_ne_bytes);
                Data::Decimal(units.into(), Scale::new(self.byte().into()).unwrap_or_default())
            }
            (_, Kind::String) => Data::String(self.spans(len)),
            (_, Kind::Array) => Data::Lists(Lists::new(self.offsets::<u32>(len), self.column())),
            _ => Data::Documents(Arc::new(Documents {
                fields: (0..self.number()).map(|_| self.field()).collect(),
                base: self.optional(|reader| Base { is_visible: reader.byte() == 1, column: reader.column() }),
            })),
        }
    }

    fn field(&mut self) -> Field {
        let (name, column) = (String::from_utf8_lossy(&self.sized()).into(), self.column());
        let place = match self.byte() {
            0 => Place::Nowhere,
            1 => Place::Everywhere,
            _ => Place::Where(self.column().into()),
        };
        Field::placed(name, column, place)
    }

    fn gaps(&mut self, len: usize) -> Gaps {
        let exceptions = |reader: &mut Self| {
            let values = reader.column();
            Arc::new(Exceptions { rows: reader.numbers(values.len, u32::from_ne_bytes), values })
        };
        Gaps { filled: self.mask(len), null: self.mask(len), exceptions: self.optional(exceptions) }
    }

    fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.byte() == 1).then(|| read(self))
    }

    fn spans(&mut self, len: usize) -> Spans {
        let offsets = self.offsets::<u64>(len);
        let bytes = self.bytes(offsets[len] as usize);
        Spans::contiguous(offsets, bytes)
    }

    /// The running totals of some counts, from zero on.
    fn offsets<T: ArrowNativeType>(&mut self, len: usize) -> ScalarBuffer<T> {
        let (mut offsets, mut total) = (vec![T::default(); len + 1], 0);
        for (offset, count) in offsets[1..].iter_mut().zip(self.counts(len)) {
            total += count as usize;
            *offset = T::usize_as(total);
        }
        offsets.into()
    }

    fn counts(&mut self, len: usize) -> Vec<u32> {
        if self.byte() == 1 { self.numbers(len, |[count]| count.into()) } else { self.numbers(len, u32::from_ne_bytes) }
    }

    fn mask(&mut self, len: usize) -> Mask {
        Mask::new(self.bytes(len.div_ceil(8)).as_slice().into(), 0, len)
    }

    fn numbers<T, const N: usize>(&mut self, len: usize, read: impl Fn([u8; N]) -> T) -> Vec<T> {
        self.bytes(N * len).as_chunks().0.iter().map(|&bytes| read(bytes)).collect()
    }

    fn sized(&mut self) -> Buffer {
        let len = self.number();
        self.bytes(len)
    }

    fn bytes(&mut self, len: usize) -> Buffer {
        let bytes = self.0.slice_with_length(0, len);
        self.0.advance(len);
        bytes
    }

    fn number(&mut self) -> usize {
        u32::from_ne_bytes([(); 4].map(|()| self.byte())) as usize
    }

    fn byte(&mut self) -> u8 {
        let byte = self.0[0];
        self.0.advance(1);
        byte
    }
}
