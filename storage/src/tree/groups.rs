//! Turns the structs that stand for other values into those values.

use aggrow_document::column::Builder;
use aggrow_document::text::unwrap_member;
use aggrow_document::{Column, Document, Error, Kind, Result, Value, code};

use super::{Convention, Struct, variant};

/// The type that an Extended JSON wrapper stands for, if it is one that other programs turn into a struct.
pub fn wrapped_kind(name: &str) -> Option<Kind> {
    Some(match name {
        "$oid" => Kind::ObjectId,
        "$date" => Kind::Date,
        "$numberInt" => Kind::Int,
        "$numberLong" => Kind::Long,
        "$numberDouble" => Kind::Double,
        "$numberDecimal" => Kind::Decimal,
        _ => return None,
    })
}

fn only_field(group: Document<'_>) -> Option<(&str, Value<'_>)> {
    let mut fields = group.entries();
    fields.next().filter(|_| fields.next().is_none())
}

fn copy(value: Value, out: &mut Vec<u8>) -> Kind {
    value.encode(out);
    value.kind()
}

pub fn resolve(convention: Convention, members: &Struct, groups: &Column) -> Result<Column> {
    if let (Convention::Wrapper, [(name, member)]) = (convention, &members.fields[..])
        && member.kind() == wrapped_kind(name)
        && let column = groups.field(name)
        && !column.has_kind(Kind::is_nullish).has_true()
    {
        return Ok(column);
    }
    let mut values = Builder::with_capacity(groups.len());
    for value in groups.values().iter() {
        let Value::Document(group) = value else {
            values.push(value);
            continue;
        };
        values.try_push_with(|out| match (convention, only_field(group)) {
            (Convention::Variant, _) => variant::decode(group, out),
            (Convention::Polymorphic, Some((_, member))) => Ok(copy(member, out)),
            (Convention::Wrapper, Some((name, inner))) if wrapped_kind(name).is_some() => {
                let kind = unwrap_member(name, inner, out).map_err(|cause| Error::new(code::FAILED_TO_PARSE, cause))?;
                Ok(kind.unwrap_or_else(|| copy(value, out)))
            }
            _ => Ok(copy(value, out)),
        })?;
    }
    Ok(values.finish())
}
