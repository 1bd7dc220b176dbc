//! The types that occur at each path of a collection.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use crate::{Kind, Name, Value};

/// What a value may be: its types, its fields where it is a document, and its elements where it is an array.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    kinds: BTreeSet<Kind>,
    /// In order of first appearance.
    fields: Vec<(Name, Shape)>,
    positions: HashMap<Name, usize>,
    elements: Option<Box<Shape>>,
    /// Anything may stand here, as under the keys of a Parquet map.
    is_dynamic: bool,
    /// How it was read, if a rule took the file to mean something else than it says.
    remark: Option<&'static str>,
}

impl Shape {
    pub fn allow(&mut self, kind: Kind) {
        self.kinds.insert(kind);
    }

    pub fn allow_anything(&mut self) {
        self.is_dynamic = true;
    }

    pub fn remark(&mut self, remark: &'static str) {
        self.remark = Some(remark);
    }

    pub fn field_mut(&mut self, name: &str) -> &mut Self {
        self.allow(Kind::Document);
        let position = self.positions.get(name).copied().unwrap_or_else(|| {
            self.positions.insert(name.into(), self.fields.len());
            self.fields.push((name.into(), Self::default()));
            self.fields.len() - 1
        });
        &mut self.fields[position].1
    }

    pub fn elements_mut(&mut self) -> &mut Self {
        self.allow(Kind::Array);
        self.elements.get_or_insert_default()
    }

    /// Widens the shape to admit `value`.
    pub fn observe(&mut self, value: Value) {
        self.allow(value.kind());
        match value {
            Value::Document(document) => {
                document.entries().for_each(|(name, value)| self.field_mut(name).observe(value))
            }
            Value::Array(array) => array.values().for_each(|value| self.elements_mut().observe(value)),
            _ => {}
        }
    }

    /// Whether a query on `path` can find a value.
    pub fn admits(&self, path: &[Name]) -> bool {
        let Some((name, rest)) = path.split_first() else { return true };
        let in_elements =
            |elements: &Self| elements.admits(path) || (crate::Path::position(name).is_some() && elements.admits(rest));
        self.is_dynamic
            || self.positions.get(name).is_some_and(|&position| self.fields[position].1.admits(rest))
            || self.elements.as_deref().is_some_and(in_elements)
    }

    /// Each path with the names of its types, parents first. `[]` stands for an array's elements.
    pub fn paths(&self) -> Vec<(String, Vec<&'static str>)> {
        let mut paths = Vec::new();
        self.list_below("", &mut paths);
        paths
    }

    fn list_below(&self, path: &str, paths: &mut Vec<(String, Vec<&'static str>)>) {
        let dot = if path.is_empty() { "" } else { "." };
        let fields = self.fields.iter().map(|(name, shape)| (format!("{path}{dot}{name}"), shape));
        for (path, shape) in fields.chain(self.elements.as_deref().map(|shape| (format!("{path}[]"), shape))) {
            let kinds = shape.kinds.iter().map(|kind| kind.name());
            paths
                .push((path.clone(), kinds.chain(shape.is_dynamic.then_some("dynamic")).chain(shape.remark).collect()));
            shape.list_below(&path, paths);
        }
    }
}
