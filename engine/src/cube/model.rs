//! A cube's logical model: its dimensions, their hierarchies, and what is aggregated.

use aggrow_document::text::join;
use aggrow_document::{OwnedValue, Result, Value, code, error};

use crate::{Encode, Object, object};

#[derive(Debug)]
pub struct Model {
    pub(super) about: About,
    /// The collection of facts.
    pub(super) fact: String,
    pub(super) dimensions: Vec<Dimension>,
    pub(super) aggregates: Vec<Aggregate>,
    /// The combinations to keep, unless that is all of them.
    pub(super) kept: Option<Vec<Cuboid>>,
}

/// What every part of a model has.
#[derive(Clone, Debug)]
pub struct About {
    pub name: String,
    pub label: String,
    pub description: OwnedValue,
    pub info: OwnedValue,
}

#[derive(Debug)]
pub struct Dimension {
    pub about: About,
    pub role: Option<String>,
    pub levels: Vec<Level>,
    /// The default is the first.
    pub hierarchies: Vec<Hierarchy>,
}

#[derive(Debug)]
pub struct Hierarchy {
    pub about: About,
    /// Positions among the dimension's levels, from coarse to fine.
    pub levels: Vec<usize>,
}

#[derive(Debug)]
pub struct Level {
    pub about: About,
    pub attributes: Vec<Attribute>,
    /// These three are positions among the attributes.
    pub key: usize,
    pub label: usize,
    pub order: usize,
    pub is_descending: bool,
}

#[derive(Debug)]
pub struct Attribute {
    pub about: About,
    /// `dimension.attribute`, or just the name of a flat dimension.
    pub reference: String,
    pub expression: OwnedValue,
}

#[derive(Debug)]
pub struct Aggregate {
    pub about: About,
    pub function: &'static Function,
    /// The measure's name and its expression.
    pub measure: Option<(String, OwnedValue)>,
}

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    /// The accumulator for a measure.
    pub accumulate: fn(Value) -> Object,
    /// The result, from a path to what was accumulated.
    pub finish: fn(&str) -> OwnedValue,
    /// The result over no facts.
    pub empty: Value<'static>,
}

/// How far a combination goes down a hierarchy of one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depth {
    pub dimension: usize,
    pub hierarchy: usize,
    pub levels: usize,
}

/// A combination of dimensions and levels, in the order of the cube's dimensions.
pub type Cuboid = Vec<Depth>;

const fn plain(name: &'static str, accumulate: fn(Value) -> Object, empty: Value<'static>) -> Function {
    Function { name, accumulate, finish: |path| path.to_value(), empty }
}

/// As in SQL, null is no value, and a spread is that of a sample.
pub const FUNCTIONS: &[Function] = &[
    plain("sum", |measure| object! {"$sum": measure}, Value::Int(0)),
    plain("count", |_| object! {"$sum": 1}, Value::Int(0)),
    plain(
        "count_nonempty",
        |measure| object! {"$sum": object! {"$cond": (object! {"$eq": (or_null(measure), Value::Null)}, 0, 1)}},
        Value::Int(0),
    ),
    Function {
        name: "count_distinct",
        accumulate: |measure| object! {"$addToSet": object! {"$ifNull": (measure, "$$REMOVE")}},
        finish: |path| object! {"$size": path}.to_value(),
        empty: Value::Int(0),
    },
    plain("min", |measure| object! {"$min": measure}, Value::Null),
    plain("max", |measure| object! {"$max": measure}, Value::Null),
    plain("avg", |measure| object! {"$avg": measure}, Value::Null),
    plain("stddev", |measure| object! {"$stdDevSamp": measure}, Value::Null),
    Function {
        name: "variance",
        accumulate: |measure| object! {"$stdDevSamp": measure},
        finish: |path| object! {"$multiply": [path, path]}.to_value(),
        empty: Value::Null,
    },
];

pub fn or_null(expression: Value) -> Object {
    object! {"$ifNull": (expression, Value::Null)}
}

/// The position of the item with a name, or an error that lists the names.
pub fn position<'a>(what: &str, name: &str, names: impl Iterator<Item = &'a About> + Clone) -> Result<usize> {
    let known = || join(names.clone().map(|about| &about.name));
    let unknown = || error!(code::BAD_VALUE, "there is no {what} '{name}'; the choices are {}", known());
    names.clone().position(|about| about.name == name).ok_or_else(unknown)
}

impl Level {
    /// A fact that lacks the key is under null.
    pub fn key_expression(&self) -> Object {
        or_null(self.attributes[self.key].expression.get())
    }
}

impl Aggregate {
    pub fn accumulator(&self) -> Object {
        (self.function.accumulate)(self.measure.as_ref().map_or(Value::Null, |(_, expression)| expression.get()))
    }
}

impl Model {
    pub fn name(&self) -> &str {
        &self.about.name
    }

    pub fn label(&self) -> &str {
        &self.about.label
    }

    /// The name of the collection of facts.
    pub fn fact(&self) -> &str {
        &self.fact
    }

    /// The name of the collection of cells.
    pub fn collection(&self) -> String {
        if self.about.name == self.fact { format!("{}_cube", self.fact) } else { self.about.name.clone() }
    }

    pub(super) fn levels(&self, depth: Depth) -> impl Iterator<Item = &Level> + Clone {
        let dimension = &self.dimensions[depth.dimension];
        dimension.hierarchies[depth.hierarchy].levels[..depth.levels].iter().map(|&level| &dimension.levels[level])
    }

    /// The whole of the hierarchy that `dimension` or `dimension@hierarchy` names.
    pub(super) fn hierarchy(&self, text: &str) -> Result<Depth> {
        let (name, hierarchy) = text.split_once('@').map_or((text, None), |(name, hierarchy)| (name, Some(hierarchy)));
        let dimension = position("dimension", name, self.dimensions.iter().map(|dimension| &dimension.about))?;
        let all = &self.dimensions[dimension].hierarchies;
        let hierarchy =
            hierarchy.map_or(Ok(0), |name| position("hierarchy", name, all.iter().map(|each| &each.about)))?;
        Ok(Depth { dimension, hierarchy, levels: all[hierarchy].levels.len() })
    }

    /// Its field in a cell's `_id`.
    pub(super) fn field_name(&self, depth: Depth) -> String {
        let Dimension { about, hierarchies, .. } = &self.dimensions[depth.dimension];
        match depth.hierarchy {
            0 => about.name.clone(),
            other => format!("{}_{}", about.name, hierarchies[other].about.name),
        }
    }

    /// The model with every default written out.
    pub fn describe(&self) -> Object {
        let aggregate = |Aggregate { about, function, measure }: &Aggregate| {
            about.describe().with("function", function.name).with("measure", measure.as_ref().map(|(name, _)| name))
        };
        let dimensions: Vec<_> = self.dimensions.iter().map(Dimension::describe).collect();
        let described = self.about.describe().with("fact", &self.fact).with("dimensions", dimensions);
        described.with("aggregates", self.aggregates.iter().map(aggregate).collect::<Vec<_>>())
    }
}

impl Dimension {
    fn describe(&self) -> Object {
        let attribute = |attribute: &Attribute| attribute.about.describe().with("ref", &attribute.reference);
        let level = |level: &Level| {
            let reference = |position: usize| &level.attributes[position].reference;
            let described = level.about.describe().with("key", reference(level.key));
            described
                .with("label_attribute", reference(level.label))
                .with("order_attribute", reference(level.order))
                .with("order", if level.is_descending { "desc" } else { "asc" })
                .with("attributes", level.attributes.iter().map(attribute).collect::<Vec<_>>())
        };
        let hierarchy = |Hierarchy { about, levels }: &Hierarchy| {
            about
                .describe()
                .with("levels", levels.iter().map(|&level| &self.levels[level].about.name).collect::<Vec<_>>())
        };
        let described = self.about.describe().with("role", &self.role);
        described
            .with("levels", self.levels.iter().map(level).collect::<Vec<_>>())
            .with("hierarchies", self.hierarchies.iter().map(hierarchy).collect::<Vec<_>>())
            .with("default_hierarchy_name", &self.hierarchies[0].about.name)
    }
}

impl About {
    fn describe(&self) -> Object {
        object! {"name": &self.name, "label": &self.label, "description": &self.description, "info": &self.info}
    }
}
