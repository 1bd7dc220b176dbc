//! Deals the values of documents out to the columns of a layout.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::{Decimal, Document, Kind, Rounding, Value, write};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Decimal128Array, FixedSizeBinaryArray, Float64Array, Int32Array,
    Int64Array, ListArray, NullArray, RecordBatch, StringArray, StructArray, TimestampMillisecondArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{Field, Schema};

use super::layout::{Form, Slot, Struct};
use super::survey::Class;
use super::{KEY, Side, VERSION};
use crate::arrow::BINARY_EXTENSION;

const DECIMAL_DIGITS: u8 = 38;

/// The column of one slot. Rows come in rising order, and those that are passed over are null.
pub struct Shredder<'a> {
    slot: &'a Slot,
    /// One past the latest row, whether or not its value fitted.
    len: usize,
    values: Cells,
    exceptions: Cells,
    rest: Cells,
    /// A struct's fields, or a list's elements.
    children: Vec<Shredder<'a>>,
}

/// Which rows are filled, and with what. A list's values start among its elements.
#[derive(Default)]
struct Cells {
    filled: Vec<u64>,
    bytes: Vec<u8>,
    /// Where each value starts, if they vary in size.
    starts: Vec<i32>,
}

/// Reading first spares the other threads' caches.
fn raise(flag: &AtomicBool) {
    if !flag.load(Relaxed) {
        flag.store(true, Relaxed);
    }
}

impl Cells {
    #[inline(always)]
    fn fill(&mut self, row: usize) {
        if self.filled.len() <= row / 64 {
            self.filled.resize(row / 64 + 64, 0);
        }
        self.filled[row / 64] |= 1 << (row % 64);
    }

    #[inline(always)]
    fn put_fixed<const N: usize>(&mut self, row: usize, value: [u8; N]) {
        self.fill(row);
        if self.bytes.len() < row * N {
            self.bytes.resize(row * N, 0);
        }
        self.bytes.extend_from_slice(&value);
    }

    /// Begins the row's value at `start`.
    #[inline(always)]
    fn begin(&mut self, row: usize, start: usize) {
        self.fill(row);
        if self.starts.len() < row {
            self.starts.resize(row, start as i32);
        }
        self.starts.push(start as i32);
    }

    #[inline(always)]
    fn put_with(&mut self, row: usize, write: impl FnOnce(&mut Vec<u8>)) {
        self.begin(row, self.bytes.len());
        write(&mut self.bytes);
    }

    fn nulls(&mut self, len: usize) -> Option<NullBuffer> {
        self.filled.resize(len.div_ceil(64), 0);
        let filled = BooleanBuffer::new(std::mem::take(&mut self.filled).into(), 0, len);
        Some(NullBuffer::new(filled)).filter(|nulls| nulls.null_count() > 0)
    }

    fn offsets(&mut self, len: usize, end: usize) -> OffsetBuffer<i32> {
        self.starts.resize(len + 1, end as i32);
        OffsetBuffer::new(std::mem::take(&mut self.starts).into())
    }

    fn fixed(&mut self, len: usize, size: usize) -> &[u8] {
        self.bytes.resize(len * size, 0);
        &self.bytes
    }

    fn numbers<T: arrow_buffer::ArrowNativeType, const N: usize>(
        &mut self,
        len: usize,
        read: fn([u8; N]) -> T,
    ) -> ScalarBuffer<T> {
        self.fixed(len, N).as_chunks().0.iter().map(|&bytes| read(bytes)).collect()
    }

    fn into_binary(mut self, len: usize) -> ArrayRef {
        let (offsets, nulls) = (self.offsets(len, self.bytes.len()), self.nulls(len));
        Arc::new(BinaryArray::new(offsets, Buffer::from_vec(self.bytes), nulls))
    }
}

/// The number as a count of the scale's units, if that is exact.
fn units(number: Decimal, scale: i8) -> Option<i128> {
    let scaled = Some(number.quantize(-i32::from(scale), Rounding::HalfEven))
        .filter(|scaled| scaled.is_finite() && *scaled == number)?;
    Some(scaled.parts().0 as i128 * if scaled.is_negative() { -1 } else { 1 })
}

/// An array's keys are its positions, unless a careless program wrote it.
fn has_plain_keys(array: Document) -> bool {
    array.fields().zip(0u32..).all(|((key, _), index)| match key {
        [digit] => u32::from(digit.wrapping_sub(b'0')) == index && index < 10,
        _ => key == itoa::Buffer::new().format(index).as_bytes(),
    })
}

impl<'a> Shredder<'a> {
    pub fn new(slot: &'a Slot, capacity: usize) -> Self {
        let children = match &slot.form {
            Form::Leaf(_) => Vec::new(),
            Form::Struct(members) => members.fields.iter().map(|(_, field)| Self::new(field, capacity)).collect(),
            Form::List(element) => vec![Self::new(element, capacity)],
        };
        let bytes = Vec::with_capacity(if children.is_empty() { 8 * capacity } else { 0 });
        Self {
            slot,
            len: 0,
            values: Cells { bytes, ..Cells::default() },
            exceptions: Cells::default(),
            rest: Cells::default(),
            children,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, row: usize, value: Value) {
        self.len = row + 1;
        match (&self.slot.form, value) {
            (Form::Leaf(Class::Plain(Kind::Int)), Value::Int(number)) => {
                self.values.put_fixed(row, number.to_le_bytes())
            }
            (Form::Leaf(Class::Plain(Kind::Long)), Value::Long(number))
            | (Form::Leaf(Class::Plain(Kind::Date)), Value::Date(number)) => {
                self.values.put_fixed(row, number.to_le_bytes());
            }
            (Form::Leaf(Class::Plain(Kind::Double)), Value::Double(number)) => {
                self.values.put_fixed(row, number.to_le_bytes())
            }
            (Form::Leaf(Class::Plain(Kind::Bool)), Value::Bool(flag)) => self.values.put_fixed(row, [flag.into()]),
            (Form::Leaf(Class::Plain(Kind::ObjectId)), Value::ObjectId(id)) => self.values.put_fixed(row, id),
            (Form::Leaf(Class::Plain(Kind::String)), Value::String(text))
                if text.is_ascii() || str::from_utf8(text).is_ok() =>
            {
                self.values.put_with(row, |out| out.extend_from_slice(text));
            }
            (Form::Struct(members), Value::Document(document)) => self.push_fields(members, row, document),
            (Form::List(_), Value::Array(array)) if has_plain_keys(array) => self.push_elements(row, array),
            _ => self.push_uncommon(row, value),
        }
    }

    /// A number of another type is an exception, but other programs get its nearest value in the typed column.
    fn push_uncommon(&mut self, row: usize, value: Value) {
        let Self { slot, values, .. } = self;
        match (&slot.form, value) {
            (&Form::Leaf(Class::Binary { subtype }), Value::Binary(found, bytes)) if found == subtype => {
                return values.put_with(row, |out| out.extend_from_slice(bytes));
            }
            (&Form::Leaf(Class::Decimal { scale }), _)
                if let Some(units) = value.as_decimal().and_then(|number| units(number, scale)) =>
            {
                values.put_fixed(row, units.to_le_bytes());
                if matches!(value, Value::Decimal(number) if number.to_bytes() == Decimal::from_scaled(units, scale.into()).to_bytes())
                {
                    return;
                }
            }
            (Form::Leaf(Class::Plain(Kind::Double)), _) if let Some(number) = value.as_f64() => {
                values.put_fixed(row, number.to_le_bytes())
            }
            (Form::Leaf(Class::Plain(Kind::Long)), _) if let Some(number) = value.as_whole() => {
                values.put_fixed(row, number.to_le_bytes())
            }
            (Form::Leaf(Class::Plain(Kind::Int)), _) if let Some(Ok(number)) = value.as_whole().map(i32::try_from) => {
                values.put_fixed(row, number.to_le_bytes());
            }
            _ => {}
        }
        raise(&slot.has_exceptions);
        self.exceptions.put_with(row, |out| {
            out.push(value.kind() as u8);
            value.encode(out);
        });
    }

    fn push_elements(&mut self, row: usize, array: Document) {
        let elements = &mut self.children[0];
        self.values.begin(row, elements.len);
        for element in array.values() {
            match element {
                Value::Null => elements.len += 1,
                _ => elements.push(elements.len, element),
            }
        }
    }

    fn push_fields(&mut self, members: &Struct, row: usize, document: Document) {
        self.values.fill(row);
        let (mut next, mut is_in_order, mut has_others) = (0, true, false);
        for (name, value) in document.fields() {
            let expected = members.fields.get(next).filter(|(known, _)| known.as_bytes() == name).map(|_| next);
            let position = expected.or_else(|| members.positions.get(name).copied());
            match position.filter(|&position| self.children[position].len <= row) {
                Some(position) => {
                    self.children[position].push(row, value);
                    is_in_order &= position >= next;
                    next = position + 1;
                }
                None => has_others = true,
            }
        }
        if !is_in_order {
            raise(&members.reorders);
        }
        if has_others || !is_in_order {
            self.push_rest(members, row, document);
        }
    }

    /// Keeps the document, with null in place of each value that is in a column.
    fn push_rest(&mut self, members: &Struct, row: usize, document: Document) {
        raise(&members.has_rest);
        let mut is_placed = vec![false; members.fields.len()];
        let field = |(name, value)| match members.positions.get(name) {
            Some(&position) if !std::mem::replace(&mut is_placed[position], true) => (name, Value::Null),
            _ => (name, value),
        };
        self.rest.put_with(row, |out| write::document(out, document.fields().map(field)));
    }

    /// Call it only when every document of the file has been shredded, so that the flags are final.
    pub fn into_batch(self) -> RecordBatch {
        let len = self.len;
        let (fields, columns, _) = arrow_array::cast::as_struct_array(&self.finish(len).0).clone().into_parts();
        let schema = Schema::new_with_metadata(fields, [(KEY.into(), VERSION.into())].into());
        RecordBatch::try_new(schema.into(), columns).expect("the columns are those of a struct")
    }

    /// The typed array, and the arrays of exceptions with the depth of lists that each is at.
    fn finish(mut self, len: usize) -> (ArrayRef, Vec<(usize, ArrayRef)>) {
        let mut sides = Vec::new();
        if self.slot.has_exceptions.load(Relaxed) {
            sides.push((0, self.exceptions.into_binary(len)));
        }
        let array: ArrayRef = match &self.slot.form {
            &Form::Leaf(class) => leaf_array(class, self.values, len),
            Form::List(slot) => {
                let elements = self.children.remove(0);
                let (count, nulls) = (elements.len, self.values.nulls(len));
                let ((elements, inner), offsets) = (elements.finish(count), self.values.offsets(len, count));
                let list = |slot, elements| {
                    Arc::new(ListArray::new(
                        field("element", slot, &elements).into(),
                        offsets.clone(),
                        elements,
                        nulls.clone(),
                    ))
                };
                sides.extend(inner.into_iter().map(|(depth, side)| (depth + 1, list(None, side) as ArrayRef)));
                list(Some(slot), elements)
            }
            Form::Struct(members) => {
                let (mut typed, mut others) = (Vec::new(), Vec::new());
                for ((name, slot), child) in members.fields.iter().zip(self.children) {
                    let (array, sides) = child.finish(len);
                    typed.push((field(name, Some(slot), &array), array));
                    others
                        .extend(sides.into_iter().map(|(depth, side)| (Side::Exceptions { field: name, depth }, side)));
                }
                if members.has_rest.load(Relaxed) {
                    others.push((Side::Rest { reorders: members.reorders.load(Relaxed) }, self.rest.into_binary(len)));
                }
                typed.extend(others.into_iter().map(|(side, array)| (field(&side.name(), None, &array), array)));
                let (fields, arrays): (Vec<_>, _) = typed.into_iter().unzip();
                Arc::new(StructArray::new(fields.into(), arrays, self.values.nulls(len)))
            }
        };
        (array, sides)
    }
}

fn field(name: &str, slot: Option<&Slot>, array: &ArrayRef) -> Field {
    let metadata = match slot.map(|slot| &slot.form) {
        Some(Form::Leaf(Class::Binary { subtype: subtype @ 1.. })) => [
            ("ARROW:extension:name".into(), BINARY_EXTENSION.into()),
            ("ARROW:extension:metadata".into(), format!("subtype={subtype}")),
        ]
        .into(),
        _ => HashMap::new(),
    };
    Field::new(name, array.data_type().clone(), true).with_metadata(metadata)
}

fn leaf_array(class: Class, mut cells: Cells, len: usize) -> ArrayRef {
    if let Class::Binary { .. } = class {
        return cells.into_binary(len);
    }
    let nulls = cells.nulls(len);
    match class {
        Class::Plain(Kind::Int) => Arc::new(Int32Array::new(cells.numbers(len, i32::from_le_bytes), nulls)),
        Class::Plain(Kind::Long) => Arc::new(Int64Array::new(cells.numbers(len, i64::from_le_bytes), nulls)),
        Class::Plain(Kind::Double) => Arc::new(Float64Array::new(cells.numbers(len, f64::from_le_bytes), nulls)),
        Class::Plain(Kind::Date) => {
            Arc::new(TimestampMillisecondArray::new(cells.numbers(len, i64::from_le_bytes), nulls))
        }
        Class::Plain(Kind::Bool) => {
            Arc::new(BooleanArray::new(aggrow_document::Column::pack(cells.fixed(len, 1), |byte| byte != 0), nulls))
        }
        Class::Plain(Kind::ObjectId) => Arc::new(FixedSizeBinaryArray::new(12, cells.fixed(len, 12).into(), nulls)),
        Class::Plain(Kind::String) => {
            Arc::new(StringArray::new(cells.offsets(len, cells.bytes.len()), Buffer::from_vec(cells.bytes), nulls))
        }
        Class::Decimal { scale } => {
            let array = Decimal128Array::new(cells.numbers(len, i128::from_le_bytes), nulls);
            Arc::new(array.with_data_type(arrow_schema::DataType::Decimal128(DECIMAL_DIGITS, scale)))
        }
        _ => Arc::new(NullArray::new(len)),
    }
}
