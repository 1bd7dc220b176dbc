//! What a leaf's type annotations make of its values.

use aggrow_document::Kind;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::Type;

use crate::meaning::{Meaning, UUID_SUBTYPE, Unit};

/// `hint` is what the writer's Arrow schema says. It counts only where Parquet has no annotation for the type.
pub fn meaning(leaf: &Type, hint: Option<Meaning>) -> Meaning {
    match (annotated(leaf), hint) {
        (Meaning::Itself(Kind::Int | Kind::Long), Some(hint @ (Meaning::Date(_) | Meaning::Time(_))))
        | (
            Meaning::Binary { subtype: 0 } | Meaning::ObjectId,
            Some(hint @ (Meaning::Binary { .. } | Meaning::ObjectId | Meaning::Decimal128)),
        )
        | (Meaning::Text, Some(hint @ (Meaning::Code | Meaning::Json))) => hint,
        (meaning, _) => meaning,
    }
}

fn annotated(leaf: &Type) -> Meaning {
    let info = leaf.get_basic_info();
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => Unit::Millis,
        TimeUnit::MICROS => Unit::Micros,
        TimeUnit::NANOS => Unit::Nanos,
    };
    // The reader fills in the older annotation wherever the newer one has an equivalent.
    match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::Timestamp(timestamp)), _) => Meaning::Date(unit(&timestamp.unit)),
        (Some(LogicalType::Time(time)), _) => Meaning::Time(unit(&time.unit)),
        (Some(LogicalType::Uuid), _) => Meaning::Binary { subtype: UUID_SUBTYPE },
        (Some(LogicalType::Unknown), _) => Meaning::Itself(Kind::Null),
        (Some(LogicalType::Float16), _) => Meaning::Float16,
        (_, ConvertedType::UTF8 | ConvertedType::ENUM) => Meaning::Text,
        (_, ConvertedType::JSON) => Meaning::Json,
        (_, ConvertedType::BSON) => Meaning::Bson,
        (_, ConvertedType::DECIMAL) => Meaning::Decimal { scale: leaf.get_scale() },
        (_, ConvertedType::DATE) => Meaning::Date(Unit::Days),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Meaning::Date(Unit::Millis),
        (_, ConvertedType::TIMESTAMP_MICROS) => Meaning::Date(Unit::Micros),
        (_, ConvertedType::TIME_MILLIS) => Meaning::Time(Unit::Millis),
        (_, ConvertedType::TIME_MICROS) => Meaning::Time(Unit::Micros),
        (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Meaning::Unsigned,
        (logical, converted) => match leaf {
            Type::PrimitiveType { physical_type: Physical::FIXED_LEN_BYTE_ARRAY, type_length: 12, .. }
                if logical.is_none() && converted == ConvertedType::NONE =>
            {
                Meaning::ObjectId
            }
            _ => unannotated(leaf.get_physical_type()),
        },
    }
}

fn unannotated(physical: Physical) -> Meaning {
    match physical {
        Physical::BOOLEAN => Meaning::Itself(Kind::Bool),
        Physical::INT32 => Meaning::Itself(Kind::Int),
        Physical::INT64 => Meaning::Itself(Kind::Long),
        Physical::FLOAT | Physical::DOUBLE => Meaning::Itself(Kind::Double),
        Physical::INT96 => Meaning::Int96,
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => Meaning::Binary { subtype: 0 },
    }
}
