//! The arrays of a record batch, as the leaves that documents are assembled from.

use std::collections::HashMap;
use std::ops::Range;

use aggrow_document::column::{Entries, Mask, ScalarBuffer, Spans, rows_of, uniform};
use aggrow_document::{Column, Need, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use super::schema::{Children, children};
use crate::corrupt;
use crate::meaning::{Meaning, Raw};
use crate::tree::{Form, Leaves, Node, Outline};

/// By each node's first leaf and depth.
pub struct Arrays(HashMap<(usize, u8), Found>);

struct Found {
    array: ArrayRef,
    /// Arrow lets a null struct have values in its fields, and a null list have elements. Here neither has any.
    filled: Mask,
    offsets: Vec<u32>,
}

fn take(array: &dyn Array, rows: Vec<u32>) -> Result<ArrayRef> {
    arrow_select::take::take(array, &UInt32Array::from(rows), None).map_err(corrupt)
}

impl Arrays {
    pub fn new(batch: &RecordBatch) -> Result<Self> {
        let (mut arrays, mut next_leaf, all) = (Self(HashMap::new()), 0, uniform(true, batch.num_rows()));
        batch.columns().iter().try_for_each(|array| arrays.add(array, &all, 1, &mut next_leaf))?;
        Ok(arrays)
    }

    fn add(&mut self, array: &ArrayRef, parent: &Mask, depth: u8, next_leaf: &mut usize) -> Result<()> {
        let filled = array.logical_nulls().map_or(parent.clone(), |nulls| nulls.inner() & parent);
        let (first, mut offsets) = (*next_leaf, Vec::new());
        match children(array.data_type()) {
            Children::None => {}
            Children::Fields(_) => {
                array
                    .as_struct()
                    .columns()
                    .iter()
                    .try_for_each(|field| self.add(field, &filled, depth + 1, next_leaf))?;
            }
            Children::Element(_) => {
                let elements = elements(array, &filled, &mut offsets)?;
                self.add(&elements, &uniform(true, elements.len()), depth + 1, next_leaf)?;
            }
        }
        *next_leaf = (first + 1).max(*next_leaf);
        self.0.insert((first, depth), Found { array: array.clone(), filled, offsets });
        Ok(())
    }

    fn find(&self, node: &Node) -> &Found {
        &self.0[&(node.leaves.start, node.level)]
    }

    fn present(&self, leaf: &Node) -> Result<(Mask, Column)> {
        let (Found { array, filled, .. }, Form::Leaf(meaning)) = (self.find(leaf), &leaf.form) else {
            unreachable!("only a leaf has values")
        };
        let present = if filled.has_false() { take(array, rows_of(filled))? } else { array.clone() };
        Ok((filled.clone(), convert(&present, *meaning)?))
    }
}

/// The elements of the `filled` lists, end to end.
fn elements(lists: &ArrayRef, filled: &Mask, offsets: &mut Vec<u32>) -> Result<ArrayRef> {
    fn between<T: ArrowNativeType>(offsets: &[T]) -> Vec<Range<usize>> {
        offsets.windows(2).map(|pair| pair[0].as_usize()..pair[1].as_usize()).collect()
    }
    fn sized<T: ArrowNativeType>(starts: &[T], sizes: &[T]) -> Vec<Range<usize>> {
        starts.iter().zip(sizes).map(|(start, size)| start.as_usize()..start.as_usize() + size.as_usize()).collect()
    }
    let (elements, ranges): (&dyn Array, _) = match lists.data_type() {
        DataType::List(_) => (lists.as_list::<i32>().values(), between(lists.as_list::<i32>().offsets())),
        DataType::LargeList(_) => (lists.as_list::<i64>().values(), between(lists.as_list::<i64>().offsets())),
        DataType::Map(..) => (lists.as_map().entries(), between(lists.as_map().offsets())),
        _ if let Some(views) = lists.as_list_view_opt::<i32>() => {
            (views.values(), sized(views.offsets(), views.sizes()))
        }
        _ if let Some(views) = lists.as_list_view_opt::<i64>() => {
            (views.values(), sized(views.offsets(), views.sizes()))
        }
        _ => {
            let (lists, size) = (lists.as_fixed_size_list(), lists.as_fixed_size_list().value_length() as usize);
            (lists.values(), (0..lists.len()).map(|row| row * size..(row + 1) * size).collect())
        }
    };
    let ranges: Vec<_> =
        ranges.into_iter().zip(filled).map(|(range, is_filled)| if is_filled { range } else { 0..0 }).collect();
    offsets.push(0);
    for range in &ranges {
        let end = u32::try_from(offsets[offsets.len() - 1] as usize + range.len());
        offsets.push(end.map_err(|_| corrupt("a batch has more than four billion elements"))?);
    }
    let used = ranges.into_iter().filter(|range| !range.is_empty());
    let whole = used.clone().try_fold(None, |whole: Option<Range<usize>>, range| match whole {
        Some(whole) => (whole.end == range.start).then_some(Some(whole.start..range.end)),
        None => Some(Some(range)),
    });
    match whole.map(Option::unwrap_or_default) {
        Some(whole) => Ok(elements.slice(whole.start, whole.len())),
        None => take(elements, used.flatten().map(|element| element as u32).collect()),
    }
}

/// The values of an array, in which nulls count as whatever their slots hold.
fn convert(array: &dyn Array, meaning: Meaning) -> Result<Column> {
    fn widened<T: ArrowPrimitiveType, N: ArrowNativeType>(
        array: &dyn Array,
        widen: fn(T::Native) -> N,
    ) -> ScalarBuffer<N> {
        array.as_primitive::<T>().values().iter().map(|&number| widen(number)).collect()
    }
    fn words<N: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<N> {
        let data = array.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    }
    fn spans<T: ByteArrayType>(array: &dyn Array) -> Raw {
        let strings = array.as_bytes::<T>();
        let offsets = strings.offsets().iter().map(|offset| offset.as_usize() as u64).collect();
        Raw::Bytes(Spans::contiguous(offsets, strings.values().clone()))
    }
    fn big_endian<const N: usize>(numbers: impl Iterator<Item = [u8; N]>) -> Raw {
        Raw::Bytes(numbers.collect::<Vec<_>>().iter().map(|bytes| &bytes[..]).collect())
    }
    let raw = match array.data_type() {
        _ if array.is_empty() => return Ok(Column::missing(0)),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let codes: Vec<u32> = dictionary.normalized_keys().into_iter().map(|key| key as u32).collect();
            return Ok(Column::dictionary(codes, Entries::new(&convert(dictionary.values(), meaning)?)));
        }
        DataType::Boolean => Raw::Bool(array.as_boolean().values().clone()),
        DataType::Int8 => Raw::Int(widened::<Int8Type, _>(array, i32::from)),
        DataType::Int16 => Raw::Int(widened::<Int16Type, _>(array, i32::from)),
        DataType::UInt8 => Raw::Int(widened::<UInt8Type, _>(array, i32::from)),
        DataType::UInt16 => Raw::Int(widened::<UInt16Type, _>(array, i32::from)),
        DataType::Float16 => Raw::Double(widened::<Float16Type, _>(array, f64::from)),
        DataType::Float32 => Raw::Double(widened::<Float32Type, _>(array, f64::from)),
        DataType::Float64 => Raw::Double(words(array)),
        DataType::Decimal128(..) => {
            big_endian(array.as_primitive::<Decimal128Type>().values().iter().map(|units| units.to_be_bytes()))
        }
        DataType::Decimal256(..) => {
            big_endian(array.as_primitive::<Decimal256Type>().values().iter().map(|units| units.to_be_bytes()))
        }
        DataType::Utf8 => spans::<Utf8Type>(array),
        DataType::LargeUtf8 => spans::<LargeUtf8Type>(array),
        DataType::Binary => spans::<BinaryType>(array),
        DataType::LargeBinary => spans::<LargeBinaryType>(array),
        DataType::Utf8View => Raw::Bytes(array.as_string_view().bytes_iter().collect()),
        DataType::BinaryView => Raw::Bytes(array.as_binary_view().bytes_iter().collect()),
        &DataType::FixedSizeBinary(size) => {
            Raw::Bytes(Spans::fixed(array.as_fixed_size_binary().values().clone(), size as usize, array.len()))
        }
        other if other.primitive_width() == Some(4) => Raw::Int(words(array)),
        _ => Raw::Long(words(array)),
    };
    meaning.convert(raw)
}

impl Leaves for Arrays {
    fn values(&mut self, leaf: &Node) -> Result<Column> {
        let (filled, values) = self.present(leaf)?;
        Ok(Column::merge(&filled, &values, &Column::constant(leaf.gap.value(), filled.len() - values.len())))
    }

    fn few_values(&mut self, leaf: &Node) -> Result<Option<(Mask, Column)>> {
        self.present(leaf).map(Some)
    }

    fn outline(&mut self, container: &Node, _: &Need) -> Result<Outline> {
        let Found { filled, offsets, .. } = self.find(container);
        Ok(Outline { filled: filled.clone(), offsets: offsets.clone() })
    }
}
