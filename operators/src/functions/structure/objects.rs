//! Operators on whole documents.

use aggrow_document::column::{Builder, Data, Entries, Field, Lists};
use aggrow_document::{Column, Document, Kind, Result, Value, ensure, fail, write};
use bumpalo::Bump;
use hashbrown::HashMap;

use super::lists::or_null;
use crate::expression::check_bytes;
use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$mergeObjects", Signature::ANY, Kernel::Columns(merge))
        .needing(|documents, result, needs| documents.iter().for_each(|document| needs.add_elements(document, result))),
    Operator::new("$arrayToObject", Signature::exactly(1), Kernel::Columns(from_pairs)),
    Operator::new("$objectToArray", Signature::exactly(1), Kernel::Columns(|only| to_pairs(&only[0]))),
    Operator::new("$bsonSize", Signature::exactly(1), Kernel::Rows(bson_size))
        .rewriting(|only, context| only.remove(0).completed(context).map(|stored| only.push(stored))),
];

/// A document in the making. A later value replaces an earlier one of the same name, in the earlier one's place.
#[derive(Default)]
struct Fields<'a> {
    fields: Vec<(&'a [u8], Value<'a>)>,
    /// Filled only once the fields are too many to scan.
    positions: HashMap<&'a [u8], usize>,
}

impl<'a> Fields<'a> {
    const MAX_SCANNED: usize = 16;

    fn set(&mut self, name: &'a [u8], value: Value<'a>) {
        let position = if self.fields.len() <= Self::MAX_SCANNED {
            self.fields.iter().position(|(known, _)| *known == name)
        } else {
            let indexed = self.positions.len();
            self.positions.extend(self.fields[indexed..].iter().map(|(name, _)| *name).zip(indexed..));
            self.positions.get(name).copied()
        };
        match position {
            Some(position) => self.fields[position].1 = value,
            None => self.fields.push((name, value)),
        }
    }

    /// Appends the document to the column, and starts another.
    fn finish(&mut self, documents: &mut Builder) {
        self.positions.clear();
        documents.push_with(|out| {
            write::document(out, self.fields.drain(..));
            Kind::Document
        });
    }
}

fn merge(columns: &[Column]) -> Result<Column> {
    merge_columns(columns).map_or_else(|| merge_rows(columns), Ok)
}

/// Merges without assembling a document, if no field's position depends on the row. The first may be held as BSON.
fn merge_columns(columns: &[Column]) -> Option<Column> {
    let (first, rest) = columns.split_first()?;
    let is_bson = matches!(first.data(), Data::Dynamic(..)) && check_documents(first, "$mergeObjects", 40400).is_ok();
    let (base, layers) = if is_bson { (Some(first), rest) } else { (None, columns) };
    let is_present = |column: &Column| column.has_kind(|kind| kind != Kind::Missing);
    let mut merged: Vec<Field> = Vec::new();
    for layer in layers {
        for Field { name, column, .. } in fields_of(layer)? {
            let over = |old: &Column| Column::choose(&is_present(&column), &column, old);
            match merged.iter_mut().find(|old| old.name == name) {
                Some(old) if is_present(&old.column).has_false() => return None,
                Some(old) => old.column = over(&old.column),
                None => merged
                    .push(Field::stored(name.clone(), base.map_or(column.clone(), |base| over(&base.field(&name))))),
            }
        }
    }
    Some(match base {
        Some(base) => Column::documents_over(base.clone(), merged),
        None => Column::documents(first.len(), merged),
    })
}

fn fields_of(documents: &Column) -> Option<Vec<Field>> {
    match documents.as_constant() {
        Some(Value::Document(document)) => {
            let field =
                |(name, value): (&str, Value)| Field::stored(name.into(), Column::constant(value, documents.len()));
            Some(document.entries().map(field).collect())
        }
        Some(other) => other.is_nullish().then(Vec::new),
        None => documents.named_fields().map(<[Field]>::to_vec),
    }
}

fn merge_rows(columns: &[Column]) -> Result<Column> {
    let (arguments, rows) =
        (columns.iter().map(Column::values).collect::<Vec<_>>(), columns.first().map_or(1, Column::len));
    let (mut merged, mut fields) = (Builder::with_capacity(rows), Fields::default());
    for row in 0..rows {
        check_bytes(merged.memory_size() / 2)?;
        let mut add = |document| {
            match document {
                Value::Document(document) => document.fields().for_each(|(name, value)| fields.set(name, value)),
                _ if document.is_nullish() => {}
                _ => fail!(40400, "$mergeObjects takes documents, not {}", document.kind()),
            }
            Ok(())
        };
        match arguments.first().map(|only| only.get(row)) {
            Some(Value::Array(documents)) if arguments.len() == 1 => documents.values().try_for_each(add)?,
            _ => arguments.iter().try_for_each(|values| add(values.get(row)))?,
        }
        fields.finish(&mut merged);
    }
    Ok(merged.finish())
}

fn from_pairs(only: &[Column]) -> Result<Column> {
    let (arrays, mut documents) = (only[0].values(), Builder::with_capacity(only[0].len()));
    let mut fields = Fields::default();
    for array in arrays.iter() {
        let Value::Array(pairs) = array else {
            ensure!(array.is_nullish(), 40386, "$arrayToObject takes an array, not {}", array.kind());
            documents.push(Value::Null);
            continue;
        };
        let mut form = None;
        for pair in pairs.values() {
            let (name, value) = match (pair, *form.get_or_insert(pair.kind())) {
                (Value::Array(pair), Kind::Array) => positional_pair(pair)?,
                (Value::Document(pair), Kind::Document) => named_pair(pair)?,
                (_, Kind::Array) => fail!(40396, "$arrayToObject cannot mix arrays with {}", pair.kind()),
                (_, Kind::Document) => fail!(40391, "$arrayToObject cannot mix documents with {}", pair.kind()),
                (_, kind) => fail!(40398, "a pair of $arrayToObject is an array or a document, not {kind}"),
            };
            fields.set(name, value);
        }
        fields.finish(&mut documents);
    }
    Ok(documents.finish())
}

fn positional_pair(pair: Document<'_>) -> Result<(&[u8], Value<'_>)> {
    let mut items = pair.values();
    let (Some(name), Some(value), None) = (items.next(), items.next(), items.next()) else {
        fail!(40397, "a pair of $arrayToObject has two elements, not {}", pair.len())
    };
    Ok((field_name(name, 40395, 4940400)?, value))
}

fn named_pair(pair: Document<'_>) -> Result<(&[u8], Value<'_>)> {
    ensure!(pair.len() == 2, 40392, "a pair of $arrayToObject has two fields, not {}", pair.len());
    let (name, value) = (pair.get("k"), pair.get("v"));
    ensure!(!name.is_missing() && !value.is_missing(), 40393, "a pair of $arrayToObject has the fields 'k' and 'v'");
    Ok((field_name(name, 40394, 4940401)?, value))
}

fn field_name(name: Value<'_>, wrong_type: i32, zero_byte: i32) -> Result<&[u8]> {
    let Value::String(name) = name else { fail!(wrong_type, "a field's name is a string, not {}", name.kind()) };
    ensure!(!name.contains(&0), zero_byte, "a field's name cannot hold a zero byte");
    Ok(name)
}

fn to_pairs(column: &Column) -> Result<Column> {
    check_documents(column, "$objectToArray", 40390)?;
    Ok(or_null(&column.has_kind(|kind| kind == Kind::Document), &split_fields(column).into()))
}

/// Fails unless each row is a document, null or missing.
pub(super) fn check_documents(column: &Column, operator: &str, code: i32) -> Result<()> {
    match column.has_kind(|kind| kind != Kind::Document && !kind.is_nullish()).set_indices().next() {
        Some(row) => fail!(code, "{operator} takes a document, not {}", column.outline().values().get(row).kind()),
        None => Ok(()),
    }
}

/// Each document's fields as a list of `{k, v}`.
pub fn split_fields(column: &Column) -> Lists {
    if let Some(fields) = column.named_fields().filter(|fields| have_one_type(fields)) {
        let values = Lists::across(&fields.iter().map(|field| field.column.clone()).collect::<Vec<_>>(), column.len());
        let names = Entries::new(&fields.iter().map(|field| Value::text(&field.name)).collect());
        let names = Column::dictionary(Vec::from_iter(0..fields.len() as u32).repeat(column.len()), names);
        let is_present = values.elements().has_kind(|kind| kind != Kind::Missing);
        return values.with_elements(pairs(names, values.elements().clone())).retain(&is_present);
    }
    let (mut offsets, mut names, mut values) = (vec![0], Builder::default(), Builder::default());
    for document in column.values().iter() {
        if let Value::Document(document) = document {
            for (name, value) in document.fields() {
                names.push(Value::String(name));
                values.push(value);
            }
        }
        offsets.push(names.len() as u32);
    }
    Lists::new(offsets, pairs(names.finish(), values.finish()))
}

/// Only then can their columns be joined as they are.
fn have_one_type(fields: &[Field]) -> bool {
    let mut kinds = fields.iter().map(|field| field.column.flatten().kind());
    kinds.next().flatten().is_some_and(|first| kinds.all(|kind| kind == Some(first)))
}

fn pairs(names: Column, values: Column) -> Column {
    Column::documents(names.len(), vec![Field::stored("k".into(), names), Field::stored("v".into(), values)])
}

fn bson_size<'a>(only: &[Value<'a>], _: &'a Bump) -> Result<Value<'a>> {
    match only[0] {
        Value::Document(document) => Ok(Value::integer(document.as_bytes().len() as i64)),
        other if other.is_nullish() => Ok(Value::Null),
        other => fail!(31393, "$bsonSize takes a document, not {}", other.kind()),
    }
}
