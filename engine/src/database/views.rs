//! Views: names that stand for a pipeline over another collection.

use std::collections::HashMap;

use aggrow_document::{Document, OwnedValue, Result, Value, code, ensure, error, fail};
use aggrow_storage::stored::Properties;

use super::{Collection, Database};
use crate::Encode;

const GRAPH_CONTAINS_CYCLE: i32 = 5;
const VIEW_DEPTH_EXCEEDED: i32 = 165;
const MAX_DEPTH: usize = 20;

pub struct View {
    pub on: String,
    /// An array of stages.
    pub pipeline: OwnedValue,
}

pub fn is_view(properties: &Properties) -> bool {
    !matches!(properties.option("viewOn"), Value::Missing)
}

impl View {
    pub fn of(properties: &Properties) -> Result<Option<Self>> {
        let pipeline = match properties.option("pipeline") {
            _ if !is_view(properties) => return Ok(None),
            Value::Missing => Value::Array(Document::EMPTY),
            stages @ Value::Array(_) => stages,
            other => fail!(code::TYPE_MISMATCH, "a view's pipeline must be an array, not {}", other.kind()),
        };
        let on = properties.option("viewOn").as_str();
        let on = on.ok_or_else(|| error!(code::TYPE_MISMATCH, "viewOn must be the name of a collection"))?;
        Ok(Some(Self { on: on.into(), pipeline: pipeline.into() }))
    }

    /// Its stages, and then the others.
    pub fn followed_by(&self, pipeline: &OwnedValue) -> OwnedValue {
        match (self.pipeline.get(), pipeline.get()) {
            (Value::Array(own), Value::Array(later)) => {
                own.values().chain(later.values()).collect::<Vec<_>>().to_value()
            }
            _ => pipeline.clone(),
        }
    }

    fn reads(&self) -> Vec<&str> {
        let mut names = vec![self.on.as_str()];
        named_collections(self.pipeline.get(), &mut names);
        names
    }
}

pub fn named_collections<'a>(pipeline: Value<'a>, names: &mut Vec<&'a str>) {
    let Value::Array(stages) = pipeline else { return };
    let stages =
        stages.values().filter_map(|stage| if let Value::Document(stage) = stage { Some(stage) } else { None });
    for stage in stages.flat_map(Document::entries) {
        match stage {
            ("$facet", Value::Document(facets)) => facets.values().for_each(|facet| named_collections(facet, names)),
            ("$lookup" | "$graphLookup" | "$unionWith", Value::Document(options)) => {
                names.extend(["from", "coll"].into_iter().filter_map(|option| options.get(option).as_str()));
                named_collections(options.get("pipeline"), names);
            }
            ("$unionWith", name) => names.extend(name.as_str()),
            _ => {}
        }
    }
}

/// Fails if a collection with these properties would be a view that reads itself, or through too many others.
pub fn check(collection: &Collection, properties: &Properties) -> Result<()> {
    let Some(view) = View::of(properties)? else { return Ok(()) };
    let mut depths = HashMap::from([(collection.name.clone(), None)]);
    depth(&collection.database, &view, MAX_DEPTH, &mut depths).map(drop)
}

/// How many views lie in the longest chain from this one. `depths` has `None` for those that led here.
fn depth(database: &Database, view: &View, room: usize, depths: &mut HashMap<String, Option<usize>>) -> Result<usize> {
    let too_deep = || error!(VIEW_DEPTH_EXCEEDED, "views cannot be nested more than {MAX_DEPTH} deep");
    let (mut deepest, room) = (0, room.checked_sub(1).ok_or_else(too_deep)?);
    for name in view.reads() {
        if !depths.contains_key(name) {
            depths.insert(name.into(), None);
            let version = database.collection(name)?.version()?;
            let inner = version.map(|version| View::of(&version.manifest().properties)).transpose()?.flatten();
            let inner = inner.map_or(Ok(0), |inner| depth(database, &inner, room, depths))?;
            depths.insert(name.into(), Some(inner));
        }
        deepest =
            deepest.max(depths[name].ok_or_else(|| error!(GRAPH_CONTAINS_CYCLE, "the view '{name}' reads itself"))?);
    }
    ensure!(deepest <= room, VIEW_DEPTH_EXCEEDED, "{}", too_deep());
    Ok(deepest + 1)
}
