//! Parquet's VARIANT, shredded or not. An object's keys come in byte order.

use aggrow_document::calendar::MILLIS_PER_DAY;
use aggrow_document::{Decimal, Document, Kind, Result, Value, code, ensure, write};
use arrow_array::types::Date32Type;
use parquet_variant::{Variant, VariantMetadata};

use crate::corrupt;

/// Appends the value of a group of `metadata`, `value` and `typed_value`.
pub fn decode(group: Document, out: &mut Vec<u8>) -> Result<Kind> {
    let Value::Binary(_, metadata) = group.get("metadata") else { return Err(corrupt("a variant has no metadata")) };
    let metadata = VariantMetadata::try_new(metadata).map_err(corrupt)?;
    Part::Shredded(Value::Document(group)).write(&metadata, 0, out).map(or_null)
}

fn or_null(kind: Kind) -> Kind {
    if kind == Kind::Missing { Kind::Null } else { kind }
}

enum Part<'a> {
    Encoded(Variant<'a, 'a>),
    /// A group of `value` and `typed_value`. With neither, it is a field that is missing.
    Shredded(Value<'a>),
}

impl<'a> Part<'a> {
    fn write(self, metadata: &VariantMetadata<'a>, depth: usize, out: &mut Vec<u8>) -> Result<Kind> {
        ensure!(depth < Document::MAX_DEPTH, code::OVERFLOW, "a variant is nested too deeply");
        let (encoded, typed) = match self {
            Self::Encoded(variant) => (Some(variant), Value::Missing),
            Self::Shredded(Value::Document(group)) => match group.get("value") {
                Value::Binary(_, bytes) => (
                    Some(Variant::try_new_with_metadata(metadata.clone(), bytes).map_err(corrupt)?),
                    group.get("typed_value"),
                ),
                _ => (None, group.get("typed_value")),
            },
            Self::Shredded(_) => (None, Value::Missing),
        };
        let (kind, mut members): (_, Vec<(&str, Self)>) = match (typed, &encoded) {
            (Value::Document(fields), _) => {
                (Kind::Document, fields.entries().map(|(name, group)| (name, Self::Shredded(group))).collect())
            }
            (Value::Array(items), _) => {
                (Kind::Array, items.values().map(|group| ("", Self::Shredded(group))).collect())
            }
            (Value::Missing, Some(Variant::Object(_))) => (Kind::Document, Vec::new()),
            (Value::Missing, Some(Variant::List(items))) => {
                (Kind::Array, items.iter().map(|item| ("", Self::Encoded(item))).collect())
            }
            _ => {
                let value = encoded.as_ref().filter(|_| typed.is_missing()).map_or(typed, scalar);
                value.encode(out);
                return Ok(value.kind());
            }
        };
        if kind == Kind::Document {
            if let Some(Variant::Object(fields)) = &encoded {
                members.extend(fields.iter().map(|(name, field)| (name, Self::Encoded(field))));
            }
            members.sort_by_key(|(name, _)| *name);
        }
        let (start, mut payload) = (write::begin(out), Vec::new());
        for (index, (name, member)) in members.into_iter().enumerate() {
            ensure!(
                !name.contains('\0'),
                code::INVALID_BSON,
                "a variant's key holds a zero byte, which a field name cannot"
            );
            payload.clear();
            let member = member.write(metadata, depth + 1, &mut payload)?;
            match kind {
                Kind::Array => {
                    write::field(out, index.to_string().as_bytes(), Value::decode(or_null(member), &payload))
                }
                _ => write::field(out, name.as_bytes(), Value::decode(member, &payload)),
            }
        }
        write::end(out, start);
        Ok(kind)
    }
}

fn scalar<'a>(variant: &'a Variant) -> Value<'a> {
    let decimal = |units: i128, scale: u8| Value::Decimal(Decimal::from_scaled(units, scale.into()));
    match variant {
        Variant::Null | Variant::Object(_) | Variant::List(_) => Value::Null,
        Variant::BooleanTrue => Value::Bool(true),
        Variant::BooleanFalse => Value::Bool(false),
        &Variant::Int8(number) => Value::Int(number.into()),
        &Variant::Int16(number) => Value::Int(number.into()),
        &Variant::Int32(number) => Value::Int(number),
        &Variant::Int64(number) => Value::Long(number),
        &Variant::Float(number) => Value::Double(number.into()),
        &Variant::Double(number) => Value::Double(number),
        Variant::Decimal4(number) => decimal(number.integer().into(), number.scale()),
        Variant::Decimal8(number) => decimal(number.integer().into(), number.scale()),
        Variant::Decimal16(number) => decimal(number.integer(), number.scale()),
        &Variant::Date(date) => Value::Date(i64::from(Date32Type::from_naive_date(date)) * MILLIS_PER_DAY),
        Variant::TimestampMicros(time) | Variant::TimestampNanos(time) => Value::Date(time.timestamp_millis()),
        Variant::TimestampNtzMicros(time) | Variant::TimestampNtzNanos(time) => {
            Value::Date(time.and_utc().timestamp_millis())
        }
        Variant::Time(time) => Value::Long(time.signed_duration_since(Default::default()).num_milliseconds()),
        Variant::Binary(bytes) => Value::Binary(0, bytes),
        Variant::Uuid(uuid) => Value::Binary(crate::meaning::UUID_SUBTYPE, uuid.as_bytes()),
        Variant::String(text) => Value::text(text),
        Variant::ShortString(text) => Value::text(text),
    }
}
