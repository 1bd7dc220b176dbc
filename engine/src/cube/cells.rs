//! A cube's combinations of dimensions and levels, and the pipelines that compute their cells.

use aggrow_document::{Document, OwnedValue, Value};

use super::model::{Cuboid, Depth, Level, Model};
use crate::{Encode, Object, object};

impl Model {
    /// For each dimension, every way to go down it.
    pub(super) fn depths(&self) -> Vec<Vec<Depth>> {
        let of_dimension = |dimension: usize| {
            let hierarchies = self.dimensions[dimension].hierarchies.iter().enumerate();
            let depths = hierarchies.flat_map(|(hierarchy, each)| {
                (1..=each.levels.len()).map(move |levels| Depth { dimension, hierarchy, levels })
            });
            depths.collect()
        };
        (0..self.dimensions.len()).map(of_dimension).collect()
    }

    /// How many [`Model::cuboids`] would give, at most.
    pub(super) fn cuboid_count(&self) -> f64 {
        let all = || self.depths().iter().map(|depths| depths.len() as f64 + 1.0).product();
        self.kept.as_ref().map_or_else(all, |kept| kept.len() as f64 + 1.0)
    }

    /// The combinations that are kept, of which the first is the grand total.
    pub(super) fn cuboids(&self) -> Vec<Cuboid> {
        let mut cuboids = vec![Cuboid::new()];
        match &self.kept {
            Some(kept) => {
                kept.iter().for_each(|cuboid| cuboids.extend((!cuboids.contains(cuboid)).then(|| cuboid.clone())))
            }
            None => self.depths().iter().for_each(|depths| {
                let finer =
                    depths.iter().flat_map(|&depth| cuboids.iter().map(move |cuboid| [&cuboid[..], &[depth]].concat()));
                cuboids.extend(finer.collect::<Vec<_>>());
            }),
        }
        cuboids
    }

    fn levels_of<'a>(&'a self, cuboid: &'a [Depth]) -> impl Iterator<Item = &'a Level> {
        cuboid.iter().flat_map(|&depth| self.levels(depth))
    }

    /// The start of the name of each of its rollups.
    pub(super) fn rollup_prefix(&self) -> String {
        format!("{}/", self.about.name)
    }

    /// The name and the pipeline of a combination's rollup, which has the labels among its keys.
    pub(super) fn rollup(&self, cuboid: &[Depth]) -> (String, OwnedValue) {
        let name = |&depth: &Depth| match self
            .levels(depth)
            .last()
            .filter(|_| self.dimensions[depth.dimension].levels.len() > 1)
        {
            Some(level) => format!("{}:{}", self.field_name(depth), level.about.name),
            None => self.field_name(depth),
        };
        let name = if cuboid.is_empty() { "*".into() } else { cuboid.iter().map(name).collect::<Vec<_>>().join("|") };
        let attributes = self.levels_of(cuboid).flat_map(|level| &level.attributes);
        (self.rollup_prefix() + &name, [self.group(attributes.map(|attribute| &attribute.expression))].to_value())
    }

    fn group(&self, keys: impl Iterator<Item = impl Encode>) -> Object {
        let id = keys.zip(0..).fold(Object::default(), |id, (key, at)| id.with(&format!("k{at}"), key));
        let mut group =
            object! {"_id": if id.document().is_empty() { Value::Null } else { Value::Document(id.document()) }};
        self.aggregates
            .iter()
            .zip(0..)
            .for_each(|(aggregate, at)| group.push(&format!("a{at}"), aggregate.accumulator()));
        object! {"$group": group}
    }

    fn cell_stages(&self, cuboid: &[Depth]) -> Vec<Object> {
        let (mut id, mut value, mut keys) =
            (Object::default(), Object::default(), (0..).map(|at| format!("$_id.k{at}")));
        cuboid
            .iter()
            .for_each(|&depth| id.push(&self.field_name(depth), keys.by_ref().take(depth.levels).collect::<Vec<_>>()));
        for (aggregate, at) in self.aggregates.iter().zip(0..) {
            value.push(&aggregate.about.name, (aggregate.function.finish)(&format!("$a{at}")));
        }
        vec![
            self.group(self.levels_of(cuboid).map(Level::key_expression)),
            object! {"$replaceWith": object! {"_id": id, "value": value}},
        ]
    }

    /// The pipeline over the facts for all the cells that are kept.
    pub(super) fn all_cells(&self) -> OwnedValue {
        let cuboids = self.cuboids();
        let union = |cuboid: &Cuboid| object! {"$unionWith": object! {"coll": &self.fact, "pipeline": self.cell_stages(cuboid)}};
        self.cell_stages(&cuboids[0]).into_iter().chain(cuboids[1..].iter().map(union)).collect::<Vec<_>>().to_value()
    }

    /// The combination that a cell's `_id` is in, unless no cell can have it.
    pub(super) fn cuboid_of(&self, id: Document) -> Option<Cuboid> {
        let mut dimensions = self.depths().into_iter();
        let depth = |(name, keys): (&str, Value)| {
            let Value::Array(keys) = keys else { return None };
            let is_it = |depth: &Depth| depth.levels == keys.len() && self.field_name(*depth) == name;
            dimensions.find_map(|depths| depths.into_iter().find(is_it))
        };
        id.entries().map(depth).collect()
    }

    /// The pipeline over the facts for the cell with an `_id` of that combination.
    pub(super) fn one_cell(&self, cuboid: &[Depth], id: Document) -> OwnedValue {
        let keys =
            id.values().flat_map(|keys| if let Value::Array(keys) = keys { keys } else { Document::EMPTY }.values());
        let is_member = |(level, key): (&Level, Value)| object! {"$match": object! {"$expr": object! {"$eq": (level.key_expression(), object! {"$literal": key})}}};
        self.levels_of(cuboid).zip(keys).map(is_member).chain(self.cell_stages(cuboid)).collect::<Vec<_>>().to_value()
    }

    /// The pipeline that counts some of the facts, and the members among them at each of the [`Model::depths`].
    pub(super) fn census(&self, facts: u64) -> OwnedValue {
        let mut group = object! {"_id": Value::Null};
        let depths = self.depths().concat();
        for (&depth, at) in depths.iter().zip(0..) {
            group.push(
                &format!("m{at}"),
                object! {"$addToSet": object! {"keys": self.levels(depth).map(Level::key_expression).collect::<Vec<_>>()}},
            );
        }
        let sizes: Vec<_> = (0..depths.len()).map(|at| object! {"$size": format!("$m{at}")}).collect();
        [
            object! {"$limit": facts as i64},
            object! {"$group": group},
            object! {"$replaceWith": object! {"members": sizes}},
        ]
        .to_value()
    }
}
