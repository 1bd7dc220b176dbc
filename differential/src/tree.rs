//! A BSON value that can be taken apart and changed.

use std::fmt;

use aggrow::text::{self, Purpose, Style};
use aggrow::{Kind, OwnedValue, Value};
use aggrow_document::write;

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Leaf(OwnedValue),
    Document(Vec<(String, Tree)>),
    Array(Vec<Tree>),
}

/// The positions of the children that lead from a tree's root to one of its nodes.
pub type Place = Vec<usize>;

/// Builds a tree from a format string in mongosh's syntax, which must be well formed.
macro_rules! tree {
    ($($text:tt)+) => {
        $crate::tree::Tree::written(&format!($($text)+))
    };
}
pub(crate) use tree;

impl Tree {
    pub const MISSING: Self = Self::Leaf(OwnedValue::MISSING);

    /// Reads text that is part of this program.
    pub fn written(source: &str) -> Self {
        text::parse(source, Purpose::Query).unwrap_or_else(|error| panic!("{source}: {error}")).get().into()
    }

    pub fn text(text: &str) -> Self {
        Value::text(text).into()
    }

    pub fn document<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let present = fields.into_iter().filter(|(_, value)| *value != Self::MISSING);
        Self::Document(present.map(|(name, value)| (name.into(), value)).collect())
    }

    /// A leaf's value. Anything else reads as missing.
    pub fn value(&self) -> Value<'_> {
        if let Self::Leaf(value) = self { value.get() } else { Value::Missing }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Leaf(value) => value.kind(),
            Self::Document(_) => Kind::Document,
            Self::Array(_) => Kind::Array,
        }
    }

    pub fn fields(&self) -> &[(String, Self)] {
        if let Self::Document(fields) = self { fields } else { &[] }
    }

    pub fn get(&self, name: &str) -> &Self {
        static MISSING: Tree = Tree::MISSING;
        self.fields().iter().find(|(known, _)| known == name).map_or(&MISSING, |(_, value)| value)
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Array(items) => items.iter().collect(),
            _ => self.fields().iter().map(|(_, value)| value).collect(),
        }
    }

    /// The place of every node, parents first.
    pub fn places(&self) -> Vec<Place> {
        let within =
            |(index, child): (usize, &Self)| child.places().into_iter().map(move |place| [vec![index], place].concat());
        std::iter::once(Place::new()).chain(self.children().into_iter().enumerate().flat_map(within)).collect()
    }

    pub fn at(&self, place: &[usize]) -> &Self {
        place.iter().fold(self, |tree, &index| tree.children()[index])
    }

    /// A copy with another node at the place. A missing one removes the field or the element.
    pub fn with(&self, place: &[usize], node: Self) -> Self {
        let Some((&index, rest)) = place.split_first() else { return node };
        let (child, mut copy) = (self.children()[index].with(rest, node), self.clone());
        match &mut copy {
            Self::Document(fields) if child == Self::MISSING => _ = fields.remove(index),
            Self::Array(items) if child == Self::MISSING => _ = items.remove(index),
            Self::Document(fields) => fields[index].1 = child,
            Self::Array(items) => items[index] = child,
            Self::Leaf(_) => unreachable!("a leaf has no children"),
        }
        copy
    }

    /// A copy in which each leaf is replaced.
    pub fn map_leaves(&self, replace: &mut dyn FnMut(&Self) -> Self) -> Self {
        match self {
            Self::Leaf(_) => replace(self),
            Self::Array(items) => Self::Array(items.iter().map(|item| item.map_leaves(replace)).collect()),
            Self::Document(fields) => {
                Self::Document(fields.iter().map(|(name, value)| (name.clone(), value.map_leaves(replace))).collect())
            }
        }
    }

    /// The first name that starts with `$`.
    pub fn operator(&self) -> Option<&str> {
        let own = self.fields().first().map(|(name, _)| name.as_str()).filter(|name| name.starts_with('$'));
        own.or_else(|| self.children().into_iter().find_map(Self::operator))
    }

    /// The places of the pipelines that a stage holds.
    pub fn inner_pipelines(&self) -> Vec<Place> {
        let name = self.operator().unwrap_or_default();
        let options = self.get(name).fields().iter().enumerate();
        options.filter(|(_, (option, _))| name == "$facet" || option == "pipeline").map(|(at, _)| vec![0, at]).collect()
    }

    /// Appends the BSON payload.
    pub fn encode(&self, out: &mut Vec<u8>) -> Kind {
        if let Self::Leaf(value) = self {
            value.get().encode(out);
            return value.kind();
        }
        let start = write::begin(out);
        for (index, child) in self.children().into_iter().enumerate() {
            let name = self.fields().get(index).map_or_else(|| index.to_string(), |(name, _)| name.clone());
            write::field_with(out, name.as_bytes(), |out| child.encode(out));
        }
        write::end(out, start);
        self.kind()
    }

    pub fn bson(&self) -> OwnedValue {
        let mut payload = Vec::new();
        OwnedValue::from_payload(self.encode(&mut payload), &payload)
    }

    /// Extended JSON that keeps every type.
    pub fn canonical(&self) -> String {
        let mut out = String::new();
        text::print(&mut out, self.bson().get(), Style::Canonical).map_or_else(|error| error.to_string(), |()| out)
    }
}

impl From<Value<'_>> for Tree {
    fn from(value: Value) -> Self {
        match value {
            Value::Document(fields) => {
                Self::Document(fields.entries().map(|(name, value)| (name.into(), value.into())).collect())
            }
            Value::Array(items) => Self::Array(items.values().map(Self::from).collect()),
            _ => Self::Leaf(value.into()),
        }
    }
}

/// Prints in mongosh's syntax.
impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = String::new();
        let printed = text::print(&mut out, self.bson().get(), Style::Shell);
        f.write_str(if printed.is_ok() { &out } else { "(invalid UTF-8)" })
    }
}
