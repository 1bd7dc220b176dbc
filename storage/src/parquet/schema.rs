//! A file's schema as a tree of BSON containers over its leaves.

use std::ops::Range;

use aggrow_document::column::Gap;
use aggrow_document::{Kind, Name, Need, Result, Shape, code, ensure};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::annotation;
use super::hybrid::MAX_LEVEL;
use crate::ReadOptions;
use crate::meaning::Meaning;

#[derive(Debug)]
pub struct Node {
    /// The definition level from which the value is there.
    pub level: u8,
    /// What a Parquet null means here.
    pub gap: Gap,
    pub leaves: Range<usize>,
    pub form: Form,
}

#[derive(Debug)]
pub enum Form {
    Leaf(Meaning),
    Struct(Vec<(Name, Node)>),
    /// The elements begin one definition level and one repetition level deeper.
    List(Box<Node>),
    /// A list of structs of a key and a value.
    Map(Box<Node>),
}

impl Node {
    pub fn root(schema: &SchemaDescriptor, options: &ReadOptions) -> Result<Self> {
        let depth = schema.columns().iter().map(|column| column.max_def_level()).max().unwrap_or_default();
        ensure!(depth <= MAX_LEVEL.into(), code::OVERFLOW, "the schema is nested more than {MAX_LEVEL} levels deep");
        let null_field = if options.keeps_nulls { Gap::Null } else { Gap::Missing };
        Ok(Builder { next_leaf: 0, null_field }.group(schema.root_schema(), 0, Gap::Missing))
    }

    /// The leaves that hold the parts in `need`. There may be none, if only the outline is needed.
    pub fn needed_leaves(&self, need: &Need, leaves: &mut Vec<usize>) {
        match &self.form {
            Form::Leaf(_) | Form::Map(_) => leaves.extend(self.leaves.clone()),
            Form::List(element) => element.needed_leaves(need, leaves),
            Form::Struct(fields) => {
                for (name, field) in fields {
                    need.field(name).inspect(|need| field.needed_leaves(need, leaves));
                }
            }
        }
    }

    pub fn describe(&self, shape: &mut Shape) {
        match &self.form {
            Form::Leaf(meaning) => match meaning.kind() {
                Some(kind) => shape.allow(kind),
                None => shape.allow_anything(),
            },
            Form::Struct(fields) => fields.iter().for_each(|(name, field)| field.describe(shape.field_mut(name))),
            Form::List(element) => element.describe(shape.elements_mut()),
            Form::Map(_) => {
                shape.allow(Kind::Document);
                shape.allow_anything();
            }
        }
    }
}

struct Builder {
    next_leaf: usize,
    null_field: Gap,
}

fn is_repeated(field: &Type) -> bool {
    field.get_basic_info().has_repetition() && field.get_basic_info().repetition() == Repetition::REPEATED
}

impl Builder {
    fn node(&mut self, level: u8, gap: Gap, form: impl FnOnce(&mut Self) -> Form) -> Node {
        let first = self.next_leaf;
        let form = form(self);
        Node { level, gap, leaves: first..self.next_leaf, form }
    }

    /// A field whose parent is there from `level` on.
    fn field(&mut self, field: &Type, level: u8, gap: Gap) -> Node {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => self.value(field, level, gap),
            Repetition::OPTIONAL => self.value(field, level + 1, gap),
            Repetition::REPEATED => {
                self.node(level, gap, |builder| Form::List(Box::new(builder.value(field, level + 1, Gap::Null))))
            }
        }
    }

    /// What a field holds, whatever its repetition.
    fn value(&mut self, field: &Type, level: u8, gap: Gap) -> Node {
        if field.is_primitive() {
            return self.node(level, gap, |builder| {
                builder.next_leaf += 1;
                Form::Leaf(annotation::meaning(field))
            });
        }
        let repeated = match field.get_fields() {
            [only] if is_repeated(only) => only,
            _ => return self.group(field, level, gap),
        };
        let members = if repeated.is_group() { repeated.get_fields() } else { &[] };
        let list = |element: Node| Form::List(Box::new(element));
        match (field.get_basic_info().converted_type(), members) {
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [_, _]) => self.node(level, gap, |builder| {
                let entry =
                    builder.node(level + 1, Gap::Null, |builder| builder.fields(repeated, level + 1, Gap::Null));
                Form::Map(Box::new(entry))
            }),
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [key]) => {
                self.node(level, gap, |builder| list(builder.field(key, level + 1, Gap::Null)))
            }
            (ConvertedType::LIST, [element]) if !is_legacy_element(field, repeated, element) => {
                self.node(level, gap, |builder| list(builder.field(element, level + 1, Gap::Null)))
            }
            (ConvertedType::LIST, _) => {
                self.node(level, gap, |builder| list(builder.value(repeated, level + 1, Gap::Null)))
            }
            _ => self.group(field, level, gap),
        }
    }

    fn group(&mut self, group: &Type, level: u8, gap: Gap) -> Node {
        self.node(level, gap, |builder| builder.fields(group, level, builder.null_field))
    }

    fn fields(&mut self, group: &Type, level: u8, gap: Gap) -> Form {
        let fields = group.get_fields().iter().map(|field| (field.name().into(), self.field(field, level, gap)));
        Form::Struct(fields.filter(|(_, field): &(Name, Node)| !field.leaves.is_empty()).collect())
    }
}

/// The format's rules for lists from before the three-level layout, in which the repeated group is itself the element.
fn is_legacy_element(list: &Type, repeated: &Type, only_member: &Type) -> bool {
    is_repeated(only_member) || repeated.name() == "array" || repeated.name() == format!("{}_tuple", list.name())
}
