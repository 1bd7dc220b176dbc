//! Every grouping of a model's dimensions, as rollups of the facts and as a collection of cells.
//!
//! The rollups answer every question, so answers follow the facts. The cells are a copy for direct look-ups, which
//! stands aside for the rollups from the moment that the facts change until the cube is built again.

mod browse;
mod build;
mod cells;
mod cut;
mod model;
mod node;
mod parse;

use std::sync::Arc;

use aggrow_document::{Document, OwnedValue, Result, Value, code, error};
use aggrow_storage::Cached;
use aggrow_storage::stored::{FileEntry, Properties, Version};
pub use browse::{Question, View};
pub use build::Built;
pub use model::Model;

use crate::store::check_takes_writes;
use crate::{Database, Encode, Query, object};

const PROPERTY: &str = "cube";

/// The property that makes a collection the cells of a cube.
#[derive(Clone, Copy)]
pub(crate) struct Mark<'a>(Document<'a>);

impl<'a> Mark<'a> {
    pub fn of(properties: &'a Properties) -> Option<Self> {
        if let Value::Document(mark) = properties.get(PROPERTY) { Some(Self(mark)) } else { None }
    }

    /// `source` is the document that the model came from, and `facts` what the cells were computed from.
    fn encode(model: &Model, source: Value, facts: Option<&Version>) -> OwnedValue {
        let files = facts.filter(|facts| facts.is_settled()).map(|facts| &facts.manifest().files);
        let mark = object! {
            "id": bson::oid::ObjectId::new().to_hex(),
            "name": model.name(),
            "fact": model.fact(),
            "keepsAll": model.kept.is_none(),
            "files": files.map(|files| files.iter().map(FileEntry::identity).collect::<Vec<_>>()),
            "model": source,
        };
        mark.to_value()
    }

    fn text(self, name: &str) -> &'a str {
        self.0.get(name).as_str().unwrap_or_default()
    }

    fn model(self, database: &Database) -> Result<Arc<Model>> {
        database.engine().0.cache.get_or_make(self.text("id").into(), || {
            let model = Model::parse(self.0.get("model"))?.into_iter().find(|model| model.name() == self.text("name"));
            model.ok_or_else(|| error!(code::DATA_CORRUPTION, "the cube '{}' has lost its model", self.text("name")))
        })
    }

    /// Whether the stored cells are those of the facts as they are now.
    fn is_current(self, database: &Database) -> Result<bool> {
        let Some(facts) = database.collection(self.text("fact"))?.version()? else { return Ok(false) };
        // They have been replaced by something that may read the cube in turn.
        check_takes_writes(&facts.manifest().properties, self.text("fact"))
            .map_err(|error| error.within("the facts"))?;
        let Value::Array(files) = self.0.get("files") else { return Ok(false) };
        let now = facts.manifest().files.iter().map(|file| Some(file.identity()));
        Ok(facts.is_settled() && files.values().map(Value::as_str).eq(now))
    }

    /// What computes the cells, unless the stored ones are current.
    pub fn query_for_all(self, database: &Database) -> Result<Option<Query>> {
        if self.is_current(database)? {
            return Ok(None);
        }
        Ok(Some(Query::new(database.collection(self.text("fact"))?.source(), self.model(database)?.all_cells())))
    }

    /// What computes one cell, unless the stored ones settle whether there is one.
    pub fn query_for(self, database: &Database, id: Value, is_stored: bool) -> Result<Option<Query>> {
        let Value::Document(id) = id else { return Ok(None) };
        if (is_stored || self.0.get("keepsAll").is_truthy()) && self.is_current(database)? {
            return Ok(None);
        }
        let (model, facts) = (self.model(database)?, database.collection(self.text("fact"))?.source());
        Ok(model.cuboid_of(id).map(|cuboid| Query::new(facts, model.one_cell(&cuboid, id))))
    }
}

impl Cached for Model {
    fn size(&self) -> usize {
        16 << 10
    }
}

impl Database {
    /// The model of the cube with this name, if one has been built.
    pub fn cube(&self, name: &str) -> Result<Option<Arc<Model>>> {
        for collection in [name, &format!("{name}_cube")] {
            if let Some(model) = self.cube_in(collection)?.filter(|model| model.name() == name) {
                return Ok(Some(model));
            }
        }
        Ok(None)
    }

    /// A collection that cannot be read is left out.
    pub fn cubes(&self) -> Result<Vec<Arc<Model>>> {
        Ok(self.collections()?.iter().filter_map(|name| self.cube_in(name).ok()?).collect())
    }

    fn cube_in(&self, collection: &str) -> Result<Option<Arc<Model>>> {
        let Some(version) = self.collection(collection)?.version()? else { return Ok(None) };
        Mark::of(&version.manifest().properties).map(|mark| mark.model(self)).transpose()
    }
}
