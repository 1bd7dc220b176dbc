//! Reads a Parquet schema, with lists of every layout that writers have used.

use aggrow_document::column::Gap;
use aggrow_document::{Name, Result, code, ensure};
use parquet::basic::{ConvertedType, LogicalType, Repetition};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::Type;

use super::hybrid::MAX_LEVEL;
use super::{annotation, footer};
use crate::meaning::Meaning;
use crate::tree::{Convention, Dialect, Form, Nesting, Node, Struct};
use crate::{ReadOptions, arrow, shred};

const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";

pub fn tree(footer: &ParquetMetaData, options: &ReadOptions) -> Result<Node> {
    let schema = footer.file_metadata().schema_descr();
    let depth = schema.columns().iter().map(|column| column.max_def_level()).max().unwrap_or_default();
    ensure!(depth <= MAX_LEVEL.into(), code::OVERFLOW, "the schema is nested more than {MAX_LEVEL} levels deep");
    let hints = footer::arrow_schema(footer).map(|schema| arrow::hints(&schema));
    let hints = hints.filter(|hints| hints.len() == schema.num_columns()).unwrap_or_default();
    let is_described =
        [parquet::arrow::ARROW_SCHEMA_META_KEY, SPARK_SCHEMA].iter().any(|key| footer::property(footer, key).is_some());
    let root =
        Builder { next_leaf: 0, nesting: Nesting::default(), hints }.group(schema.root_schema(), 0, Gap::Missing);
    root.interpreted(Dialect::new(footer::property(footer, shred::KEY), is_described)?, options)
}

struct Builder {
    next_leaf: usize,
    nesting: Nesting,
    hints: Vec<Option<Meaning>>,
}

fn is_repeated(field: &Type) -> bool {
    field.get_basic_info().has_repetition() && field.get_basic_info().repetition() == Repetition::REPEATED
}

impl Builder {
    fn node(&mut self, level: u8, gap: Gap, form: impl FnOnce(&mut Self) -> Form) -> Node {
        let first = self.next_leaf;
        let form = form(self);
        Node { level, nesting: self.nesting, gap, leaves: first..self.next_leaf, form, exceptions: None }
    }

    /// The elements begin one definition level and one repetition level deeper.
    fn repeated(
        &mut self,
        form: fn(Box<Node>) -> Form,
        level: u8,
        gap: Gap,
        element: impl FnOnce(&mut Self) -> Node,
    ) -> Node {
        self.node(level, gap, |builder| {
            let outer = builder.nesting;
            builder.nesting = Nesting { definition: level + 1, repetition: outer.repetition + 1 };
            let element = element(builder);
            builder.nesting = outer;
            form(element.into())
        })
    }

    /// A field whose parent is there from `level` on.
    fn field(&mut self, field: &Type, level: u8, gap: Gap) -> Node {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => self.value(field, level, gap),
            Repetition::OPTIONAL => self.value(field, level + 1, gap),
            Repetition::REPEATED => {
                self.repeated(Form::List, level, gap, |builder| builder.value(field, level + 1, Gap::Null))
            }
        }
    }

    /// What a field holds, whatever its repetition.
    fn value(&mut self, field: &Type, level: u8, gap: Gap) -> Node {
        if field.is_primitive() {
            return self.node(level, gap, |builder| {
                builder.next_leaf += 1;
                Form::Leaf(annotation::meaning(field, builder.hints.get(builder.next_leaf - 1).copied().flatten()))
            });
        }
        let repeated = match field.get_fields() {
            [only] if is_repeated(only) => only,
            _ => return self.group(field, level, gap),
        };
        let members = if repeated.is_group() { repeated.get_fields() } else { &[] };
        match (field.get_basic_info().converted_type(), members) {
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [_, _]) => {
                self.repeated(Form::Map, level, gap, |builder| builder.group(repeated, level + 1, Gap::Null))
            }
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [key]) => {
                self.repeated(Form::List, level, gap, |builder| builder.field(key, level + 1, Gap::Null))
            }
            (ConvertedType::LIST, [element]) if !is_legacy_element(field, repeated, element) => {
                self.repeated(Form::List, level, gap, |builder| builder.field(element, level + 1, Gap::Null))
            }
            (ConvertedType::LIST, _) => {
                self.repeated(Form::List, level, gap, |builder| builder.value(repeated, level + 1, Gap::Null))
            }
            _ => self.group(field, level, gap),
        }
    }

    fn group(&mut self, group: &Type, level: u8, gap: Gap) -> Node {
        self.node(level, gap, |builder| {
            let fields =
                group.get_fields().iter().map(|field| (field.name().into(), builder.field(field, level, Gap::Missing)));
            let members = Struct::new(fields.filter(|(_, field): &(Name, Node)| !field.leaves.is_empty()).collect());
            match group.get_basic_info().logical_type_ref() {
                Some(LogicalType::Variant(_)) => Form::Group(Convention::Variant, members),
                _ => Form::Struct(members),
            }
        })
    }
}

/// The format's rules for lists from before the three-level layout, in which the repeated group is itself the element.
fn is_legacy_element(list: &Type, repeated: &Type, only_member: &Type) -> bool {
    is_repeated(only_member) || repeated.name() == "array" || repeated.name() == format!("{}_tuple", list.name())
}
