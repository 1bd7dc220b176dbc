//! Lays out the held side of a join so that its rows are cheap to take, and to compute on afterwards.

use std::sync::Arc;

use aggrow_document::column::{Data, Entries, Field, Gap, Gaps, Mask};
use aggrow_document::{Column, Kind, Need};

use super::numbering::Numbering;
use crate::group::first_rows;

/// This many strings show whether a column repeats itself.
const SAMPLE: usize = 1024;

/// The parts end to end, with each needed field as a column of its own and values that repeat as dictionaries.
pub fn assemble(parts: &[Column], need: &Need) -> Column {
    by_field(parts, need).or_else(|| by_dictionary(parts)).unwrap_or_else(|| encoded(Column::concat(parts), need))
}

fn is_absent(part: &Column) -> bool {
    part.kind() == Some(Kind::Missing)
}

/// Joins documents that have the same named fields.
fn by_field(parts: &[Column], need: &Need) -> Option<Column> {
    let present = parts.iter().filter(|part| !is_absent(part));
    let model = present.clone().next()?.named_fields()?;
    let is_alike = |fields: &[Field]| fields.iter().map(|field| &field.name).eq(model.iter().map(|field| &field.name));
    if !present.clone().all(|part| part.gaps().is_none() && part.named_fields().is_some_and(is_alike)) {
        return None;
    }
    let field = |field: &Field| {
        let columns: Vec<Column> = parts.iter().map(|part| part.field(&field.name)).collect();
        Field::stored(field.name.clone(), assemble(&columns, need.field(&field.name).unwrap_or(&Need::Length)))
    };
    let gaps = parts.iter().any(is_absent).then(|| {
        let filled: Mask = parts.iter().flat_map(|part| std::iter::repeat_n(!is_absent(part), part.len())).collect();
        Gaps::new(filled, Gap::Missing)
    });
    Some(Column::documents(parts.iter().map(Column::len).sum(), model.iter().map(field).collect()).with_gaps(gaps))
}

/// Joins small dictionaries without looking up their codes.
fn by_dictionary(parts: &[Column]) -> Option<Column> {
    let len: usize = parts.iter().map(Column::len).sum();
    let (mut codes, mut entries) = (Vec::new(), Vec::new());
    let (mut latest, mut first, mut count) = (None, 0, 0);
    for part in parts {
        let (address, values) = match part.data() {
            Data::Dictionary(dictionary) => (Some(Arc::as_ptr(dictionary.entries())), dictionary.entries().column()),
            Data::Constant(_) => (None, &part.slice(0, 1)),
            _ => return None,
        };
        if address.is_none() || address != latest {
            (latest, first, count) = (address, count, count + values.len() as u32);
            entries.push(values.clone());
        }
        match part.data() {
            Data::Dictionary(dictionary) => codes.extend(dictionary.codes().iter().map(|code| first + code)),
            _ => codes.resize(codes.len() + part.len(), first),
        }
    }
    ((count as usize) < len / 4).then(|| Column::dictionary(codes, Entries::new(&Column::concat(&entries))))
}

fn encoded(column: Column, need: &Need) -> Column {
    let repeats = || column.len() > SAMPLE && Numbering::new(&column.slice(0, SAMPLE)).0.len() < SAMPLE / 2;
    match need {
        Need::Fields(fields) if !column.has_kind(|kind| kind != Kind::Document).has_true() => {
            fields.iter().fold(column, |documents, (name, need)| {
                let field = encoded(documents.field(name), need);
                documents.with_replaced_field(name.clone(), field)
            })
        }
        _ if column.kind() == Some(Kind::String) && repeats() => {
            let (_, numbers) = Numbering::new(&column);
            let entries = Entries::new(&column.take(&first_rows(&numbers, 0)).compacted());
            Column::dictionary(numbers, entries)
        }
        _ => column,
    }
}
