//! Deals the values of documents out to the columns of a layout.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::prefix::append_range;
use aggrow_document::{Decimal, Document, Kind, Rounding, Value, write};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Decimal128Array, FixedSizeBinaryArray, Float64Array, Int32Array,
    Int64Array, ListArray, NullArray, RecordBatch, StringArray, StructArray, TimestampMillisecondArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{Field, Schema};

use super::layout::{Form, Slot, Struct};
use super::survey::Class;
use super::walk::{At, Member};
use super::{KEY, Side, VERSION};
use crate::arrow::BINARY_EXTENSION;

const DECIMAL_DIGITS: u8 = 38;

/// The column of one slot. Rows come in rising order, and those that are passed over are null.
pub struct Shredder<'a> {
    slot: &'a Slot,
    /// The type whose values fit without a closer look.
    usual: Kind,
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
    fn put_fixed<const N: usize>(&mut self, row: usize, value: [u8; N]) -> usize {
        self.fill(row);
        if self.bytes.len() < row * N {
            self.bytes.resize(row * N, 0);
        }
        self.bytes.extend_from_slice(&value);
        N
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
fn has_plain_keys(array: At) -> bool {
    let (mut next, mut index) = (array.first(), 0u32);
    while let Some((key, element)) = next.map(Member::read) {
        if !matches!(*key, [digit @ b'0'..=b'9'] if u32::from(digit - b'0') == index)
            && key != itoa::Buffer::new().format(index).as_bytes()
        {
            return false;
        }
        (next, index) = (array.member_at(element.end()), index + 1);
    }
    true
}

impl<'a> Shredder<'a> {
    pub fn new(slot: &'a Slot, capacity: usize, checks_text: bool) -> Self {
        let children = match &slot.form {
            Form::Leaf(_) => Vec::new(),
            Form::Struct(members) => {
                members.fields.iter().map(|(_, field)| Self::new(field, capacity, checks_text)).collect()
            }
            Form::List(element) => vec![Self::new(element, capacity, checks_text)],
        };
        let bytes = Vec::with_capacity(if children.is_empty() { 12 * capacity } else { 0 });
        let usual = match slot.form {
            Form::Leaf(Class::Plain(Kind::String)) if checks_text => Kind::Missing,
            Form::Leaf(Class::Plain(kind)) => kind,
            Form::Leaf(_) => Kind::Missing,
            Form::Struct(_) => Kind::Document,
            Form::List(_) => Kind::Array,
        };
        Self {
            slot,
            usual,
            len: 0,
            values: Cells { bytes, ..Cells::default() },
            exceptions: Cells::default(),
            rest: Cells::default(),
            children,
        }
    }

    /// Returns the end of the value.
    #[inline(always)]
    pub fn push(&mut self, row: usize, value: At) -> usize {
        self.len = row + 1;
        let size = match if value.kind() == self.usual { value.kind() } else { Kind::Missing } {
            Kind::Bool => self.values.put_fixed::<1>(row, value.fixed()),
            Kind::Int => self.values.put_fixed::<4>(row, value.fixed()),
            Kind::Long | Kind::Double | Kind::Date => self.values.put_fixed::<8>(row, value.fixed()),
            Kind::ObjectId => self.values.put_fixed::<12>(row, value.fixed()),
            Kind::String => {
                let size = u32::from_le_bytes(value.fixed()) as usize;
                self.values.put_with(row, |out| append_range(out, value.bytes, value.payload + 4, size - 1));
                4 + size
            }
            kind => {
                match &self.slot.form {
                    Form::Struct(members) if kind == Kind::Document => self.push_fields(members, row, value),
                    Form::List(_) if kind == Kind::Array && has_plain_keys(value) => self.push_elements(row, value),
                    _ => self.push_uncommon(row, value.value()),
                }
                return value.end();
            }
        };
        value.payload + size
    }

    pub fn has_valid_text(&self) -> bool {
        let Cells { bytes, starts, .. } = &self.values;
        let is_valid = || {
            bytes.is_ascii()
                || simdutf8::basic::from_utf8(bytes)
                    .is_ok_and(|text| starts.iter().all(|&start| text.is_char_boundary(start as usize)))
        };
        (self.usual != Kind::String || is_valid()) && self.children.iter().all(Self::has_valid_text)
    }

    /// A number of another type is an exception, but other programs get its nearest value in the typed column.
    fn push_uncommon(&mut self, row: usize, value: Value) {
        let Self { slot, values, .. } = self;
        match (&slot.form, value) {
            (Form::Leaf(Class::Plain(Kind::String)), Value::String(text)) if str::from_utf8(text).is_ok() => {
                return values.put_with(row, |out| out.extend_from_slice(text));
            }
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
                _ = values.put_fixed(row, number.to_le_bytes())
            }
            (Form::Leaf(Class::Plain(Kind::Long)), _) if let Some(number) = value.as_whole() => {
                _ = values.put_fixed(row, number.to_le_bytes())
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

    fn push_elements(&mut self, row: usize, array: At) {
        let (elements, mut next) = (&mut self.children[0], array.first());
        self.values.begin(row, elements.len);
        while let Some((_, element)) = next.map(Member::read) {
            let index = elements.len;
            elements.len += 1;
            next = array.member_at(if element.kind() == Kind::Null {
                element.payload
            } else {
                elements.push(index, element)
            });
        }
    }

    fn push_fields(&mut self, members: &Struct, row: usize, document: At) {
        self.values.fill(row);
        let (mut next, mut after, mut is_in_order, mut has_others) = (document.first(), 0, true, false);
        while let Some(member) = next {
            let (position, value) = if let Some(key) = members.keys.get(after)
                && let Some(end) = member.name_end(key)
            {
                (after, member.at(end))
            } else if let Some(key) = members.keys.get(after + 1)
                && let Some(end) = member.name_end(key)
            {
                (after + 1, member.at(end))
            } else {
                let (name, value) = member.read();
                (members.positions.get(name).copied().unwrap_or(usize::MAX), value)
            };
            let end = match self.children.get_mut(position) {
                Some(child) if child.len <= row => {
                    is_in_order &= position >= after;
                    after = position + 1;
                    child.push(row, value)
                }
                _ => {
                    has_others = true;
                    value.end()
                }
            };
            next = document.member_at(end);
        }
        if !is_in_order {
            raise(&members.reorders);
        }
        if has_others || !is_in_order {
            self.push_rest(members, row, Document::new(&document.bytes[document.payload..document.end()]));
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
