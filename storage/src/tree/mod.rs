//! The schema of a Parquet or Arrow file, as a tree of BSON containers over its leaves.

mod assemble;
mod conventions;
mod groups;
mod map;
mod variant;

use std::ops::Range;

use aggrow_document::column::Gap;
use aggrow_document::{Kind, Name, Need, Shape};
pub use assemble::{Assembler, Leaves, Outline};
pub use conventions::Dialect;

use crate::meaning::Meaning;

#[derive(Debug)]
pub struct Node {
    /// The definition level from which the value is there.
    pub level: u8,
    pub nesting: Nesting,
    /// What a null means here.
    pub gap: Gap,
    pub leaves: Range<usize>,
    pub form: Form,
    /// In our own files, the leaf with the values that this node's type cannot hold.
    pub exceptions: Option<Box<Node>>,
}

/// The levels at which an element of the enclosing list begins. Each such element is one row of a node's column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nesting {
    pub definition: u8,
    pub repetition: u8,
}

#[derive(Debug)]
pub enum Form {
    Leaf(Meaning),
    Struct(Struct),
    List(Box<Node>),
    /// A list of structs of a key and a value.
    Map(Box<Node>),
    /// A struct that stands for one value of some other type.
    Group(Convention, Struct),
}

#[derive(Debug)]
pub struct Struct {
    pub fields: Vec<(Name, Node)>,
    pub rest: Option<Rest>,
}

/// In our own files, the leaf that lists the fields of the documents which are not just the struct's, in its order.
#[derive(Debug)]
pub struct Rest {
    pub leaf: Box<Node>,
    /// Whether some document has the struct's own fields in another order.
    pub reorders: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// An Extended JSON wrapper such as `$oid` that another program took for a struct.
    Wrapper,
    /// One member for each BSON type, as Atlas writes a field whose type varies.
    Polymorphic,
    Variant,
}

impl Struct {
    pub fn new(fields: Vec<(Name, Node)>) -> Self {
        Self { fields, rest: None }
    }

    pub fn field(&self, name: &str) -> Option<&Node> {
        self.fields.iter().find(|(known, _)| **known == *name).map(|(_, field)| field)
    }

    /// The leaf of the rest, if it bears on the parts in `need`.
    fn needed_rest(&self, need: &Need) -> Option<&Node> {
        let rest = self.rest.as_ref()?;
        let is_needed = match need {
            Need::Length => false,
            Need::Fields(fields) => {
                (rest.reorders && fields.len() > 1) || fields.keys().any(|name| self.field(name).is_none())
            }
            Need::Whole => true,
        };
        is_needed.then_some(&rest.leaf)
    }
}

impl Node {
    /// The leaves that hold the parts in `need`. There may be none, if only the outline is needed.
    pub fn needed_leaves(&self, need: &Need, leaves: &mut Vec<usize>) {
        leaves.extend(self.exceptions.iter().map(|leaf| leaf.leaves.start));
        match &self.form {
            Form::Leaf(_) | Form::Map(_) | Form::Group(..) => leaves.extend(self.leaves.clone()),
            Form::List(element) => element.needed_leaves(need, leaves),
            Form::Struct(members) => {
                for (name, field) in &members.fields {
                    need.field(name).inspect(|need| field.needed_leaves(need, leaves));
                }
                leaves.extend(members.needed_rest(need).map(|leaf| leaf.leaves.start));
            }
        }
    }

    /// The type of the values, if the schema fixes it.
    fn kind(&self) -> Option<Kind> {
        match &self.form {
            Form::Leaf(meaning) => meaning.kind(),
            Form::Struct(_) | Form::Map(_) => Some(Kind::Document),
            Form::List(_) => Some(Kind::Array),
            Form::Group(..) => None,
        }
    }

    /// Whether the schema alone shows every type and field that occurs.
    pub fn is_regular(&self) -> bool {
        self.exceptions.is_none()
            && match &self.form {
                Form::Leaf(_) | Form::Map(_) | Form::Group(..) => true,
                Form::List(element) => element.is_regular(),
                Form::Struct(members) => {
                    members.rest.is_none() && members.fields.iter().all(|(_, field)| field.is_regular())
                }
            }
    }

    pub fn describe(&self, shape: &mut Shape) {
        match &self.form {
            Form::Leaf(meaning) => match meaning.kind() {
                Some(kind) => shape.allow(kind),
                None => shape.allow_anything(),
            },
            Form::Struct(members) => {
                members.fields.iter().for_each(|(name, field)| field.describe(shape.field_mut(name)))
            }
            Form::List(element) => element.describe(shape.elements_mut()),
            Form::Map(_) => {
                shape.allow(Kind::Document);
                shape.allow_anything();
            }
            Form::Group(Convention::Variant, _) => shape.allow_anything(),
            Form::Group(Convention::Polymorphic, members) => {
                members.fields.iter().for_each(|(_, member)| member.describe(shape));
                shape.remark("(an Atlas polymorphic group)");
            }
            Form::Group(Convention::Wrapper, members) => {
                for (name, member) in &members.fields {
                    match groups::wrapped_kind(name) {
                        Some(kind) => shape.allow(kind),
                        None => member.describe(shape.field_mut(name)),
                    }
                }
            }
        }
    }
}
