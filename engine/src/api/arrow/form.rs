//! Chooses an Arrow type for the values at each path.

use std::collections::HashMap;
use std::sync::Arc;

use aggrow_document::{Name, Result, code, ensure};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};

use super::tally::{Class, MAX_COLUMNS, MAX_DEPTH, MAX_NESTED_COLUMNS, Tally};

const DECIMAL_DIGITS: u8 = 38;
const INT_DIGITS: i32 = 10;
const LONG_DIGITS: i32 = 19;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Null,
    Bool,
    Int,
    Long,
    Double,
    Decimal {
        scale: i8,
    },
    /// The text of decimals that no one scale holds.
    Numeral,
    Date,
    String,
    ObjectId,
    Bytes,
    Uuid,
    /// Canonical Extended JSON.
    Json,
    Struct(Members),
    Map(Box<Form>),
    List(Box<Form>),
    /// A struct with a member for each class, of which a row sets one.
    Mixed(Vec<(Class, Form)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Members(pub Vec<(Name, Form)>);

impl Tally {
    /// A column for each field of the documents.
    pub fn columns(&self) -> Result<Members> {
        let columns = self.members(0);
        ensure!(
            self.entries.is_none() && columns.leaf_count() <= MAX_COLUMNS,
            code::OVERFLOW,
            "the results would need more than {MAX_COLUMNS} columns; nest them under one field, or use $objectToArray"
        );
        Ok(columns)
    }

    fn members(&self, depth: usize) -> Members {
        Members(self.fields.iter().map(|(name, field)| (name.clone(), field.form(depth + 1))).collect())
    }

    fn form(&self, depth: usize) -> Form {
        use Class::{Decimal, Double, Int, Long};
        match self.classes()[..] {
            [] => Form::Null,
            [class] => self.form_of(class, depth),
            [Int, Long] => Form::Long,
            [Int | Long, Double] | [Int, Long, Double] if !self.has_wide_long => Form::Double,
            [Int, Decimal] => self.decimal(INT_DIGITS),
            [Long, Decimal] | [Int, Long, Decimal] => self.decimal(LONG_DIGITS),
            ref classes => Form::Mixed(classes.iter().map(|&class| (class, self.form_of(class, depth))).collect()),
        }
    }

    fn form_of(&self, class: Class, depth: usize) -> Form {
        match class {
            Class::Bool => Form::Bool,
            Class::Int => Form::Int,
            Class::Long => Form::Long,
            Class::Double => Form::Double,
            Class::Decimal => self.decimal(0),
            Class::Date => Form::Date,
            Class::String => Form::String,
            Class::ObjectId => Form::ObjectId,
            Class::Bytes => Form::Bytes,
            Class::Uuid => Form::Uuid,
            Class::Document if depth < MAX_DEPTH => match self.members(depth) {
                members if self.entries.is_none() && members.leaf_count() <= MAX_NESTED_COLUMNS => {
                    Form::Struct(members)
                }
                _ => Form::Map(self.clone().pool_fields(depth).form(depth + 1).into()),
            },
            Class::Array if let Some(elements) = &self.elements => Form::List(elements.form(depth + 1).into()),
            Class::Document | Class::Array | Class::Other => Form::Json,
        }
    }

    fn decimal(&self, integer_digits: i32) -> Form {
        let (whole, scale) = self.digits;
        let fits = whole.max(integer_digits) + scale <= DECIMAL_DIGITS.into();
        if fits { Form::Decimal { scale: scale as i8 } } else { Form::Numeral }
    }
}

impl Class {
    /// What `$type` calls it, where that is enough.
    fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Long => "long",
            Self::Double => "double",
            Self::Decimal => "decimal",
            Self::Date => "date",
            Self::String => "string",
            Self::ObjectId => "objectId",
            Self::Bytes => "binData",
            Self::Uuid => "uuid",
            Self::Document => "object",
            Self::Array => "array",
            Self::Other => "other",
        }
    }
}

impl Form {
    fn leaf_count(&self) -> usize {
        match self {
            Self::Struct(members) => members.leaf_count(),
            Self::Map(inner) | Self::List(inner) => inner.leaf_count(),
            Self::Mixed(members) => members.iter().map(|(_, form)| form.leaf_count()).sum(),
            _ => 1,
        }
    }

    pub(super) fn data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Bool => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::Decimal { scale } => DataType::Decimal128(DECIMAL_DIGITS, *scale),
            Self::Date => DataType::Timestamp(TimeUnit::Millisecond, None),
            Self::String | Self::Numeral | Self::Json => DataType::Utf8,
            Self::ObjectId => DataType::FixedSizeBinary(12),
            Self::Bytes => DataType::Binary,
            Self::Uuid => DataType::FixedSizeBinary(16),
            Self::Struct(members) => DataType::Struct(members.fields()),
            Self::Map(value) => DataType::Map(value.entry_field(), false),
            Self::List(element) => DataType::List(element.element_field()),
            Self::Mixed(members) => DataType::Struct(Self::class_fields(members)),
        }
    }

    fn field(&self, name: &str) -> Field {
        const EXTENSION: &str = "ARROW:extension:name";
        let metadata = match self {
            Self::Uuid => &[(EXTENSION, "arrow.uuid")][..],
            Self::Json => &[(EXTENSION, "arrow.json"), ("ARROW:extension:metadata", "")],
            Self::Numeral => &[("aggrow.decimal", "true")],
            Self::Mixed(_) => &[("aggrow.mixed", "true")],
            _ => &[],
        };
        let metadata: HashMap<_, _> = metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Field::new(name, self.data_type(), true).with_metadata(metadata)
    }

    pub(super) fn element_field(&self) -> FieldRef {
        self.field("item").into()
    }

    pub(super) fn entry_members(&self) -> Fields {
        vec![Field::new("key", DataType::Utf8, false), self.field("value")].into()
    }

    pub(super) fn entry_field(&self) -> FieldRef {
        Field::new_struct("entries", self.entry_members(), false).into()
    }

    pub(super) fn class_fields(members: &[(Class, Self)]) -> Fields {
        members.iter().map(|(class, form)| form.field(class.name())).collect()
    }
}

impl Members {
    fn leaf_count(&self) -> usize {
        self.0.iter().map(|(_, form)| form.leaf_count().max(1)).sum()
    }

    pub(super) fn fields(&self) -> Fields {
        self.0.iter().map(|(name, form)| form.field(name)).collect()
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.fields()))
    }
}
