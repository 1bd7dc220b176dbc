//! Reads a map as a document in the order of its entries.

use aggrow_document::column::{Builder, Gap, Lists, Mask};
use aggrow_document::{Column, Kind, Result, Value, code, ensure, write};

/// The elements of `maps` are documents of a key and then a value.
pub fn entries_to_documents(maps: &Lists, filled: &Mask, gap: Gap) -> Result<Column> {
    let (entries, mut documents) = (maps.elements().values(), Builder::with_capacity(maps.rows()));
    for row in 0..maps.rows() {
        if !filled.value(row) {
            documents.push(gap.value());
            continue;
        }
        let fields = maps.range(row).map(|entry| key_and_value(entries.get(entry))).collect::<Result<Vec<_>>>()?;
        documents.push_with(|out| {
            write::document(out, fields.iter().map(|(name, value)| (&name[..], *value)));
            Kind::Document
        });
    }
    Ok(documents.finish())
}

fn key_and_value(entry: Value<'_>) -> Result<(Vec<u8>, Value<'_>)> {
    let Value::Document(entry) = entry else { unreachable!("a map's entries are never null") };
    let mut members = entry.values();
    let name = match members.next().unwrap_or(Value::Null) {
        Value::String(text) | Value::Binary(0, text) => text.to_vec(),
        Value::Long(number) => number.to_string().into(),
        Value::Decimal(number) => number.to_string().into(),
        Value::Date(millis) => format!("{}Z", aggrow_document::calendar::Moment(millis)).into(),
        key => key.to_string().into(),
    };
    ensure!(!name.contains(&0), code::INVALID_BSON, "a map's key holds a zero byte, which a field name cannot");
    Ok((name, members.next().unwrap_or(Value::Null)))
}
