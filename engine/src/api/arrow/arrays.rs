//! Turns columns into Arrow arrays. A column that has the right layout already gives up its buffers as they are.

use std::sync::Arc;

use aggrow_document::column::{Builder, Data, Lists, Mask, ScalarBuffer};
use aggrow_document::prefix::append_range;
use aggrow_document::text::{self, Style};
use aggrow_document::{Column, Error, Kind, Result, Value, code, error};
use arrow_array::types::{Float64Type, Int64Type, TimestampMillisecondType};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, Decimal128Array, FixedSizeBinaryArray, Int32Array,
    ListArray, MapArray, NullArray, PrimitiveArray, RecordBatch, RecordBatchOptions, StringArray, StructArray,
};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, Fields};
use hashbrown::HashMap;

use super::{Class, Form, Members};

type Nulls = Option<NullBuffer>;

impl Members {
    /// One batch, unless its text is too long for 32-bit offsets. The documents must be among those that were tallied.
    pub fn record_batches(&self, documents: &Column) -> Result<Vec<RecordBatch>> {
        let (rows, half) = (documents.len(), documents.len() / 2);
        match self.arrays(&documents.flatten()) {
            Err(error) if error.code() == code::OVERFLOW && half > 0 => {
                let first = self.record_batches(&documents.slice(0, half))?;
                Ok([first, self.record_batches(&documents.slice(half, rows - half))?].concat())
            }
            arrays => {
                let options = RecordBatchOptions::new().with_row_count(Some(rows));
                Ok(vec![RecordBatch::try_new_with_options(self.schema(), arrays?, &options).map_err(internal)?])
            }
        }
    }

    fn arrays(&self, documents: &Column) -> Result<Vec<ArrayRef>> {
        let columns = match documents.named_fields() {
            Some(_) => self.0.iter().map(|(name, _)| documents.field(name)).collect(),
            None => self.cut(documents),
        };
        let array = |((name, form), column): (&(_, Form), _)| form.array(column).map_err(|error| error.in_field(name));
        self.0.iter().zip(&columns).map(array).collect()
    }

    /// Deals the fields of BSON documents out to a column each, in one pass.
    fn cut(&self, documents: &Column) -> Vec<Column> {
        let positions: HashMap<&[u8], usize> = self.0.iter().map(|(name, _)| name.as_bytes()).zip(0..).collect();
        let mut columns: Vec<_> = self.0.iter().map(|_| Builder::with_capacity(documents.len())).collect();
        let pad = |column: &mut Builder, len: usize| (column.len()..len).for_each(|_| column.push(Value::Missing));
        for (row, value) in documents.values().iter().enumerate() {
            let (Value::Document(document), mut next) = (value, 0) else { continue };
            for (name, value) in document.fields() {
                let is_next = self.0.get(next).is_some_and(|(expected, _)| expected.as_bytes() == name);
                let Some(position) = (if is_next { Some(next) } else { positions.get(name).copied() }) else {
                    continue;
                };
                // Of two fields with one name, the first counts.
                if columns[position].len() <= row {
                    pad(&mut columns[position], row);
                    columns[position].push(value);
                }
                next = position + 1;
            }
        }
        columns.iter_mut().for_each(|column| pad(column, documents.len()));
        columns.into_iter().map(Builder::finish).collect()
    }
}

impl Form {
    fn array(&self, column: &Column) -> Result<ArrayRef> {
        let column = &column.flatten();
        let filled = column.has_kind(|kind| !matches!(kind, Kind::Missing | Kind::Null));
        let nulls = filled.has_false().then(|| NullBuffer::new(filled.clone()));
        let integer = |value: Value| value.as_integer().unwrap_or_default();
        Ok(match (self, column.kind().map(|_| column.data())) {
            (Self::Null, _) => Arc::new(NullArray::new(column.len())),
            (Self::Bool, _) => Arc::new(BooleanArray::new(column.test(|value| value.is_truthy()), nulls)),
            (Self::Int, Some(Data::Int(numbers))) => Arc::new(Int32Array::new(numbers.clone(), nulls)),
            (Self::Int, _) => {
                Arc::new(Int32Array::new(column.values().iter().map(|value| integer(value) as i32).collect(), nulls))
            }
            (Self::Long, Some(Data::Long(numbers))) => primitive::<Int64Type>(numbers.clone(), nulls),
            (Self::Long, _) => words::<Int64Type>(column, |value| integer(value) as u64, nulls),
            (Self::Double, Some(Data::Double(numbers))) => primitive::<Float64Type>(numbers.clone(), nulls),
            (Self::Double, _) => words::<Float64Type>(column, |value| value.as_f64().map_or(0, f64::to_bits), nulls),
            (Self::Date, Some(Data::Date(millis))) => primitive::<TimestampMillisecondType>(millis.clone(), nulls),
            (Self::Date, _) => {
                let millis = |value: Value| if let Value::Date(millis) = value { millis as u64 } else { 0 };
                words::<TimestampMillisecondType>(column, millis, nulls)
            }
            (&Self::Decimal { scale }, _) => {
                let units = column.values().iter().map(|value| units(value, scale)).collect();
                Arc::new(Decimal128Array::new(units, nulls).with_data_type(self.data_type()))
            }
            (Self::String, Some(Data::String(strings))) => {
                let append = |(window, len), out: &mut _| {
                    append_range(out, window, 0, len);
                    Ok(())
                };
                Arc::new(utf8(variable(strings.windows(), &filled, append)?, nulls)?)
            }
            (Self::String | Self::Numeral | Self::Json, _) => {
                Arc::new(utf8(variable(column.values().iter(), &filled, |value, out| self.spell(value, out))?, nulls)?)
            }
            (Self::Bytes, _) => {
                let (offsets, bytes) = variable(column.values().iter(), &filled, |value, out| self.spell(value, out))?;
                Arc::new(BinaryArray::new(offsets, bytes, nulls))
            }
            (Self::ObjectId, _) => self.fixed(column, 12, nulls)?,
            (Self::Uuid, _) => self.fixed(column, 16, nulls)?,
            (Self::Struct(members), _) => structs(members.fields(), members.arrays(column)?, nulls, column.len())?,
            (Self::Map(value), _) => Arc::new(value.maps(column, nulls)?),
            (Self::List(element), _) => {
                let lists =
                    column.arrays().unwrap_or_else(|| Lists::new(vec![0; column.len() + 1], Column::missing(0)));
                let offsets = lists.offsets().iter().map(|&end| offset(end as usize)).collect::<Result<_>>()?;
                let elements = element.array(lists.elements())?;
                Arc::new(ListArray::new(element.element_field(), OffsetBuffer::new(offsets), elements, nulls))
            }
            (Self::Mixed(members), _) => {
                let member = |(class, form): &(Class, Self)| {
                    let rows = column.test(|value| Class::of(value) == Some(*class));
                    form.array(&Column::choose(&rows, column, &Column::missing(column.len())))
                };
                let arrays = members.iter().map(member).collect::<Result<_>>()?;
                structs(Self::class_fields(members), arrays, nulls, column.len())?
            }
        })
    }

    /// Appends the bytes that stand for a value in an array of text or binary.
    #[inline]
    fn spell(&self, value: Value, out: &mut Vec<u8>) -> Result<()> {
        match (self, value) {
            (Self::Json, _) => {
                let mut json = String::new();
                text::print(&mut json, value, Style::Canonical)?;
                out.extend_from_slice(json.as_bytes());
            }
            (_, Value::String(bytes) | Value::Binary(_, bytes)) => out.extend_from_slice(bytes),
            (_, Value::ObjectId(id)) => out.extend_from_slice(&id),
            (_, Value::Decimal(number)) => out.extend_from_slice(number.to_string().as_bytes()),
            _ => value.write_numeral(out),
        }
        Ok(())
    }

    fn fixed(&self, column: &Column, size: usize, nulls: Nulls) -> Result<ArrayRef> {
        let mut bytes = Vec::with_capacity(size * column.len());
        for (value, rows) in column.values().iter().zip(1..) {
            self.spell(value, &mut bytes)?;
            bytes.resize(size * rows, 0);
        }
        Ok(Arc::new(FixedSizeBinaryArray::new(size as i32, Buffer::from_vec(bytes), nulls)))
    }

    /// Documents as maps whose values have this form.
    fn maps(&self, documents: &Column, nulls: Nulls) -> Result<MapArray> {
        let (mut offsets, mut keys, mut values) = (vec![0], Builder::default(), Builder::default());
        for document in documents.values().iter() {
            if let Value::Document(document) = document {
                for (name, value) in document.fields() {
                    keys.push(Value::String(name));
                    values.push(value);
                }
            }
            offsets.push(offset(keys.len())?);
        }
        let members = vec![Self::String.array(&keys.finish())?, self.array(&values.finish())?];
        let entries = StructArray::new(self.entry_members(), members, None);
        Ok(MapArray::new(self.entry_field(), OffsetBuffer::new(offsets.into()), entries, nulls, false))
    }
}

fn primitive<T: ArrowPrimitiveType>(values: ScalarBuffer<T::Native>, nulls: Nulls) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values, nulls))
}

/// An array of a 64-bit type, from the bits of each value.
fn words<T: ArrowPrimitiveType>(column: &Column, bits: impl FnMut(Value) -> u64, nulls: Nulls) -> ArrayRef {
    primitive::<T>(Buffer::from_vec(column.map_to_words(bits)).into(), nulls)
}

/// An integer or a decimal as a count of the scale's units, which the tally has shown to be exact.
fn units(number: Value, scale: i8) -> i128 {
    let Some(number) = number.as_decimal().filter(|number| !number.is_zero()) else { return 0 };
    let (coefficient, exponent) = number.parts();
    let units = coefficient as i128 * 10i128.pow((exponent + i32::from(scale)) as u32);
    if number.is_negative() { -units } else { units }
}

/// The offsets and bytes of whatever `append` writes for each of the filled rows.
fn variable<T>(
    rows: impl ExactSizeIterator<Item = T>,
    filled: &Mask,
    append: impl Fn(T, &mut Vec<u8>) -> Result<()>,
) -> Result<(OffsetBuffer<i32>, Buffer)> {
    let (mut offsets, mut bytes) = (Vec::with_capacity(rows.len() + 1), Vec::with_capacity(16 * rows.len()));
    offsets.push(0);
    for (row, is_filled) in rows.zip(filled) {
        if is_filled {
            append(row, &mut bytes)?;
        }
        offsets.push(offset(bytes.len())?);
    }
    Ok((OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes)))
}

#[inline]
fn offset(end: usize) -> Result<i32> {
    end.try_into().map_err(|_| error!(code::OVERFLOW, "a value is too large for Arrow"))
}

fn utf8((offsets, bytes): (OffsetBuffer<i32>, Buffer), nulls: Nulls) -> Result<StringArray> {
    StringArray::try_new(offsets, bytes, nulls).map_err(|_| error!(code::INVALID_BSON, "a string is not valid UTF-8"))
}

fn structs(fields: Fields, arrays: Vec<ArrayRef>, nulls: Nulls, len: usize) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new_with_length(fields, arrays, nulls, len).map_err(internal)?))
}

fn internal(cause: ArrowError) -> Error {
    error!(code::INTERNAL, "internal error: {cause}")
}
