//! Arrays and documents.

use aggrow_document::column::Lists;
use aggrow_document::order::equal;
use aggrow_document::{Column, Document, Kind, Result, Value, ensure, error, fail, write};
use bumpalo::Bump;
use hashbrown::HashMap;

use crate::expression::drivers;
use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$size", Signature::exactly(1), Kernel::Columns(|only| size(&only[0]))).reading_length(),
    Operator::new("$arrayElemAt", Signature::exactly(2), Kernel::Columns(|pair| element_at(&pair[0], &pair[1]))),
    Operator::new("$first", Signature::exactly(1), Kernel::Columns(|only| element_at_end(&only[0], 0))),
    Operator::new("$last", Signature::exactly(1), Kernel::Columns(|only| element_at_end(&only[0], -1))),
    Operator::new("$in", Signature::exactly(2), Kernel::Rows(is_in)),
    Operator::new("$mergeObjects", Signature::ANY, Kernel::Rows(merge_objects)),
];

fn size(arrays: &Column) -> Result<Column> {
    if let Some(row) = arrays.has_kind(|kind| kind != Kind::Array).set_indices().next() {
        fail!(17124, "$size takes an array, not {}", arrays.outline().values().get(row).kind());
    }
    let lengths = |lists: Lists| lists.ranges().map(|range| range.len() as i32).collect::<Vec<_>>();
    Ok(Column::ints(arrays.arrays().map(lengths).unwrap_or_default()))
}

fn element_at_end(arrays: &Column, index: i32) -> Result<Column> {
    element_at(arrays, &Column::constant(Value::Int(index), arrays.len()))
}

fn element_at(arrays: &Column, indexes: &Column) -> Result<Column> {
    let checked = drivers::rows(&[arrays.outline(), indexes.outline()], arrays.len(), |row, _| {
        let (array, index) = (row[0], row[1]);
        if array.is_nullish() || index.is_nullish() {
            return Ok(Value::Null);
        }
        ensure!(array.kind() == Kind::Array, 28689, "an element can be taken from an array, not {}", array.kind());
        ensure!(index.is_number(), 28690, "the index of $arrayElemAt must be a number, not {}", index.kind());
        crate::functions::as_int(index)
            .map(Value::Int)
            .ok_or_else(|| error!(28691, "the index of $arrayElemAt must fit an int: {index}"))
    })?;
    let Some(lists) = arrays.arrays() else { return Ok(checked) };
    let indexes = checked.values();
    let elements = lists.pick(|row, len| {
        let index = indexes.get(row).as_integer()? as isize;
        if index < 0 { len.checked_add_signed(index) } else { Some(index as usize) }
    });
    Ok(Column::choose(&checked.has_kind(Kind::is_number), &elements, &checked))
}

fn is_in<'a>(arguments: &[Value<'a>], _: &'a Bump) -> Result<Value<'a>> {
    let Value::Array(array) = arguments[1] else { fail!(40081, "$in searches an array, not {}", arguments[1].kind()) };
    Ok(Value::Bool(array.values().any(|element| equal(element, arguments[0]))))
}

/// A later value replaces an earlier one of the same name, in the earlier one's place.
fn merge_objects<'a>(arguments: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    let documents: Vec<Value> = match arguments {
        [Value::Array(documents)] => documents.values().collect(),
        _ => arguments.to_vec(),
    };
    let (mut fields, mut positions) = (Vec::new(), HashMap::new());
    for document in documents.into_iter().filter(|document| !document.is_nullish()) {
        let Value::Document(document) = document else {
            fail!(40400, "$mergeObjects takes documents, not {}", document.kind())
        };
        for (name, value) in document.fields() {
            let position = *positions.entry(name).or_insert(fields.len());
            match fields.get_mut(position) {
                Some(field) => *field = (name, value),
                None => fields.push((name, value)),
            }
        }
    }
    let mut bytes = Vec::new();
    write::document(&mut bytes, fields);
    Ok(Value::Document(Document::new(arena.alloc_slice_copy(&bytes))))
}
