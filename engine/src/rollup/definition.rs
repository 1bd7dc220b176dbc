//! The rollups that a collection's properties declare.

use std::sync::Arc;

use aggrow_document::{Document, Need, OwnedValue, Result, Value, code, ensure, error, fail};
use aggrow_operators::expression::{self, Context};
use aggrow_operators::group::rollup::{Derivation, Rolled};
use aggrow_storage::stored::Properties;
use aggrow_storage::{Cache, Cached};
use aggrow_translator::{Action, Pipeline};

use super::outline::Outline;
use crate::{Encode, object};

const PROPERTY: &str = "rollups";
/// States of another version are ignored, and built again by the next commit.
const STATE_VERSION: u32 = 1;

/// A rollup as its collection's properties have it.
#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    pub pipeline: OwnedValue,
    /// It is never used for another pipeline.
    id: String,
}

pub struct Definition {
    /// What marks its states among the manifest's derived files.
    pub owner: String,
    pub outline: Outline,
    pub rolled: Rolled,
    pub need: Need,
}

impl Declaration {
    pub fn new(name: &str, pipeline: OwnedValue) -> Self {
        Self { name: name.into(), pipeline, id: bson::oid::ObjectId::new().to_hex() }
    }

    pub fn all(properties: &Properties) -> Vec<Self> {
        let read = |(name, id, pipeline): (&str, &str, Value)| Self {
            name: name.into(),
            pipeline: pipeline.into(),
            id: id.into(),
        };
        entries(properties).map(read).collect()
    }

    pub fn store(all: &[Self], properties: &mut Properties) {
        let all: Vec<_> = all
            .iter()
            .map(|Self { name, pipeline, id }| object! {"name": name, "id": id, "pipeline": pipeline})
            .collect();
        properties.set(PROPERTY, (!all.is_empty()).then_some(all).to_value().get());
    }

    pub fn owner(&self) -> String {
        owner(&self.id)
    }

    pub fn check(&self) -> Result<Definition> {
        Definition::parse(self.owner(), self.pipeline.get())
    }
}

fn owner(id: &str) -> String {
    format!("rollup {id} v{STATE_VERSION}")
}

/// Each rollup's name, id and pipeline.
fn entries(properties: &Properties) -> impl Iterator<Item = (&str, &str, Value<'_>)> {
    let all = if let Value::Array(all) = properties.get(PROPERTY) { all } else { Document::EMPTY };
    all.values().filter_map(|entry| {
        let Value::Document(entry) = entry else { return None };
        Some((entry.get("name").as_str()?, entry.get("id").as_str()?, entry.get("pipeline")))
    })
}

impl Definition {
    /// Each rollup with its name. One that this version of aggrow cannot read is left out.
    pub fn all<'a>(properties: &'a Properties, cache: &Cache) -> Vec<(&'a str, Arc<Self>)> {
        let parse = |(name, id, pipeline)| {
            Some((name, cache.get_or_make(String::from(id), || Self::parse(owner(id), pipeline)).ok()?))
        };
        entries(properties).filter_map(parse).collect()
    }

    fn parse(owner: String, stages: Value) -> Result<Self> {
        let pipeline = Pipeline::parse(stages, &Context::new(Document::EMPTY, Document::EMPTY)?)?;
        check_steady(stages)?;
        let saves = pipeline.stages.iter().any(|stage| matches!(stage.action, Action::Out(_) | Action::Merge(_)));
        ensure!(!saves, code::NOT_SUPPORTED, "a rollup is stored by itself, so it takes no $out or $merge");
        let outline = Outline::of(&pipeline.rewritten().stages).ok_or_else(|| {
            error!(
                code::NOT_SUPPORTED,
                "a rollup needs a $group, $bucket, $count or $sortByCount, with no other stages before it than \
                 $match, $project, $set, $unset, $unwind, $replaceWith and $redact"
            )
        })?;
        let rolled = Rolled::new(&outline.grouping).map_err(|error| outline.origin.blame(error))?;
        Ok(Self { owner, need: outline.need(), outline, rolled })
    }

    /// How its states answer a query that has this need of the collection, or else why they do not.
    pub fn answer(&self, query: &Outline, need: &Need) -> Result<Derivation, String> {
        if let Some(unread) = self.unread(need) {
            return Err(format!("it does not read the field '{unread}'"));
        }
        let terms = query.terms_beyond(&self.outline)?;
        self.rolled.answer(&terms, &query.grouping).map_err(|misfit| misfit.to_string())
    }

    /// A quick way to rule it out.
    fn unread<'a>(&self, need: &'a Need) -> Option<&'a str> {
        let Need::Fields(fields) = need else { return None };
        fields.keys().map(|name| &**name).find(|name| self.need.field(name).is_none())
    }

    /// How its states give those of another rollup, or its own.
    pub fn supply(&self, target: &Self) -> Option<Derivation> {
        if self.unread(&target.need).is_some() {
            return None;
        }
        self.rolled.supply(&target.outline.terms_beyond(&self.outline).ok()?, &target.rolled)
    }
}

impl Cached for Definition {
    fn size(&self) -> usize {
        16 << 10
    }
}

/// Stored states must be what the same documents would give at any other time.
pub fn check_steady(source: Value) -> Result<()> {
    let is_volatile = |name: &str| {
        name == "$sampleRate" || expression::operators().any(|operator| operator.is_volatile() && operator.name == name)
    };
    match source {
        Value::Document(fields) | Value::Array(fields) => fields.entries().try_for_each(|(name, value)| match name {
            "$literal" => Ok(()),
            "$jsonSchema" => fail!(code::NOT_SUPPORTED, "a rollup cannot use $jsonSchema"),
            _ if is_volatile(name) => fail!(code::NOT_SUPPORTED, "a rollup cannot use {name}, whose value changes"),
            _ => check_steady(value),
        }),
        _ if source.as_str().is_some_and(|text| text.split('.').next() == Some("$$NOW")) => {
            fail!(code::NOT_SUPPORTED, "a rollup cannot use $$NOW, whose value changes")
        }
        _ => Ok(()),
    }
}
