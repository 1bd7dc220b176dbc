//! What Arrow's types mean.

use aggrow_document::column::Gap;
use aggrow_document::{Kind, Result, code, ensure, error, fail};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};

use crate::meaning::{Meaning, UUID_SUBTYPE, Unit};
use crate::tree::{Convention, Form, Nesting, Node, Struct};

pub const BINARY_EXTENSION: &str = "pymongoarrow.binary";

/// What is directly below a type.
pub enum Children<'a> {
    None,
    Fields(&'a Fields),
    Element(&'a FieldRef),
}

pub fn children(data_type: &DataType) -> Children<'_> {
    use DataType::*;
    match data_type {
        Struct(fields) => Children::Fields(fields),
        List(element) | LargeList(element) | ListView(element) | LargeListView(element) => Children::Element(element),
        FixedSizeList(element, _) | Map(element, _) => Children::Element(element),
        _ => Children::None,
    }
}

/// A node's level is its depth, and an empty struct counts as a leaf, so that the two together identify a node.
pub fn tree(schema: &Schema) -> Result<Node> {
    node(&Field::new_struct("", schema.fields().clone(), false), 0, Gap::Missing, &mut 0)
}

fn node(field: &Field, level: u8, gap: Gap, next_leaf: &mut usize) -> Result<Node> {
    ensure!(level < 127, code::OVERFLOW, "the schema is nested more than 127 levels deep");
    let first = *next_leaf;
    let form = match children(field.data_type()) {
        Children::None => Form::Leaf(meaning(field).map_err(|error| error.in_field(field.name()))?),
        Children::Fields(fields) => {
            let member =
                |field: &FieldRef| Ok((field.name().as_str().into(), node(field, level + 1, Gap::Missing, next_leaf)?));
            let members = Struct::new(fields.iter().map(member).collect::<Result<_>>()?);
            match field.extension_type_name() {
                Some("arrow.parquet.variant") => Form::Group(Convention::Variant, members),
                _ if field.metadata().contains_key("aggrow.mixed") => Form::Group(Convention::Polymorphic, members),
                _ => Form::Struct(members),
            }
        }
        Children::Element(element) => {
            let container = if matches!(field.data_type(), DataType::Map(..)) { Form::Map } else { Form::List };
            container(node(element, level + 1, Gap::Null, next_leaf)?.into())
        }
    };
    *next_leaf = (first + 1).max(*next_leaf);
    Ok(Node { level, nesting: Nesting::default(), gap, leaves: first..*next_leaf, form, exceptions: None })
}

/// For each leaf in order, what only the Arrow schema in a Parquet footer can say about it.
pub fn hints(schema: &Schema) -> Vec<Option<Meaning>> {
    fn visit(field: &Field, hints: &mut Vec<Option<Meaning>>) {
        match children(field.data_type()) {
            Children::Fields(fields) => fields.iter().for_each(|field| visit(field, hints)),
            Children::Element(element) => visit(element, hints),
            Children::None => hints.push(meaning(field).ok()),
        }
    }
    let mut hints = Vec::new();
    schema.fields().iter().for_each(|field| visit(field, &mut hints));
    hints
}

fn meaning(field: &Field) -> Result<Meaning> {
    Ok(match field.extension_type_name() {
        // An extension type holds only over its own storage type, which for an ObjectId says it all.
        Some("pymongoarrow.decimal128") if *field.data_type() == DataType::FixedSizeBinary(16) => Meaning::Decimal128,
        Some("pymongoarrow.code") => Meaning::Code,
        Some(BINARY_EXTENSION) => {
            let subtype = field.extension_type_metadata().and_then(|text| text.strip_prefix("subtype=")?.parse().ok());
            Meaning::Binary {
                subtype: subtype.ok_or_else(|| error!(code::BAD_VALUE, "{BINARY_EXTENSION} has no subtype"))?,
            }
        }
        Some("arrow.uuid") => Meaning::Binary { subtype: UUID_SUBTYPE },
        Some("arrow.json") => Meaning::Json,
        _ => meaning_of_type(field.data_type())?,
    })
}

fn meaning_of_type(data_type: &DataType) -> Result<Meaning> {
    use DataType::*;
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::Second => Unit::Seconds,
        TimeUnit::Millisecond => Unit::Millis,
        TimeUnit::Microsecond => Unit::Micros,
        TimeUnit::Nanosecond => Unit::Nanos,
    };
    Ok(match data_type {
        Null => Meaning::Itself(Kind::Null),
        Boolean => Meaning::Itself(Kind::Bool),
        Int8 | Int16 | Int32 | UInt8 | UInt16 => Meaning::Itself(Kind::Int),
        Int64 => Meaning::Itself(Kind::Long),
        UInt32 | UInt64 => Meaning::Unsigned,
        Float16 | Float32 | Float64 => Meaning::Itself(Kind::Double),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Meaning::Decimal { scale: (*scale).into() }
        }
        Timestamp(resolution, _) => Meaning::Date(unit(resolution)),
        Date32 => Meaning::Date(Unit::Days),
        Date64 => Meaning::Date(Unit::Millis),
        Time32(resolution) | Time64(resolution) | Duration(resolution) => Meaning::Time(unit(resolution)),
        Utf8 | LargeUtf8 | Utf8View => Meaning::Text,
        FixedSizeBinary(12) => Meaning::ObjectId,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Meaning::Binary { subtype: 0 },
        Dictionary(_, values) => meaning_of_type(values)?,
        _ => fail!(code::NOT_SUPPORTED, "BSON has no type for Arrow's {data_type}"),
    })
}
