//! What a coordinator and its workers say to each other, as BSON.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use aggrow_document::{Document, Kind, Path, Result, Value, code, error};
use aggrow_operators::expression::Context;
use aggrow_storage::stored::Sharding;
use aggrow_storage::{Collection, ReadOptions};
use aggrow_translator::Pipeline;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Query, object};

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    bson::serialize_to_vec(message).expect("every message fits BSON")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    bson::deserialize_from_slice(bytes).map_err(|cause| error!(code::FAILED_TO_PARSE, "a malformed message: {cause}"))
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Opens the job's collections, and keeps those versions while the lease lasts. The answer is [`Holdings`].
    Pin(Job),
    /// Fails unless the job with this name is still pinned.
    Check(String),
}

/// A query as a worker compiles it again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// Each attempt has its own.
    pub name: String,
    /// A folder in the worker's own.
    pub database: Option<String>,
    pub source: Option<String>,
    /// Every collection that it reads.
    pub collections: Vec<String>,
    /// The pipeline, the collation and the value of each variable, so that `$$NOW` is the same everywhere.
    definition: bson::Binary,
    keeps_nulls: bool,
    keeps_polymorphic_groups: bool,
    is_csv: bool,
    types: Vec<(String, u8)>,
    pub may_spill: bool,
    pub uses_rollups: bool,
    pub rewrites: bool,
}

impl Job {
    pub fn new(query: &Query, pipeline: Value, context: &Context, rewrites: bool) -> Self {
        let variables: crate::Object =
            context.constants().map(|(name, value)| (name, object! { "value": value })).collect();
        let definition = object! { "pipeline": pipeline, "collation": &query.collation, "variables": variables };
        let ReadOptions { keeps_nulls, keeps_polymorphic_groups, is_csv, ref types, .. } = query.reading;
        Self {
            name: String::new(),
            database: None,
            source: None,
            collections: Vec::new(),
            definition: bson::Binary { subtype: 0.into(), bytes: definition.document().as_bytes().into() },
            keeps_nulls,
            keeps_polymorphic_groups,
            is_csv,
            types: types.iter().map(|(path, kind)| (path.to_string(), *kind as u8)).collect(),
            may_spill: query.may_spill,
            uses_rollups: query.uses_rollups,
            rewrites,
        }
    }

    pub fn reading(&self) -> Result<ReadOptions> {
        let typed = |(path, kind): &(String, u8)| Ok((Path::parse(path)?, Kind::from_byte(*kind)));
        Ok(ReadOptions {
            keeps_nulls: self.keeps_nulls,
            keeps_polymorphic_groups: self.keeps_polymorphic_groups,
            is_csv: self.is_csv,
            types: self.types.iter().map(typed).collect::<Result<_>>()?,
            ..ReadOptions::default()
        })
    }

    /// Every machine gets the same stages, so they can be named by their numbers.
    pub fn compile(&self, has_source: bool) -> Result<(Pipeline, Context)> {
        let definition = Document::parse(&self.definition.bytes)?;
        let part = |name| if let Value::Document(part) = definition.get(name) { part } else { Document::EMPTY };
        let context = Context::new(Document::EMPTY, part("collation"))?.with_constants(part("variables"));
        let pipeline = Pipeline::parse_over(definition.get("pipeline"), &context, has_source)?;
        Ok((if self.rewrites { pipeline.rewritten() } else { pipeline }, context))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Holdings {
    /// For each of the job's collections.
    pub collections: Vec<Option<Holding>>,
    /// Whether a rollup of the worker's answers the pipeline.
    pub has_rollup: bool,
}

/// What one machine has of a collection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holding {
    /// The same for all versions of a stored collection, and for other files that have the same names and sizes.
    pub lineage: String,
    /// It rises with every write.
    pub age: (u64, u64),
    pub bytes: u64,
    sharding: Option<(String, u32)>,
    /// A collection that has no shards counts as the one shard 0.
    pub shards: Vec<u32>,
}

impl Holding {
    pub fn of(collection: &Collection) -> Result<Option<Self>> {
        let Some(version) = collection.version() else {
            let mut digest = DefaultHasher::new();
            collection.files().iter().for_each(|file| (file.name().rsplit('/').next(), file.size()).hash(&mut digest));
            let (lineage, bytes) = (digest.finish().to_string(), collection.byte_size());
            return Ok(collection.exists().then(|| Self {
                lineage,
                age: (0, 0),
                bytes,
                sharding: None,
                shards: vec![0],
            }));
        };
        let properties = &version.manifest().properties;
        let sharding = Sharding::of(properties)?;
        Ok(Some(Self {
            lineage: properties.get("uuid").to_string(),
            age: (version.number(), version.changes()),
            bytes: collection.byte_size(),
            shards: sharding.as_ref().map_or(Ok(vec![0]), |sharding| version.present_shards(sharding))?,
            sharding: sharding.map(|sharding| (sharding.key.to_string(), sharding.count)),
        }))
    }

    pub fn sharding(&self) -> Option<Sharding> {
        self.sharding.as_ref().and_then(|(key, count)| Some(Sharding { key: Path::parse(key).ok()?, count: *count }))
    }

    pub fn is_whole(&self) -> bool {
        self.shards.len() as u32 == self.sharding.as_ref().map_or(1, |(_, count)| *count)
    }
}

/// Some stages of a job, for the tasks of one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fragment {
    pub job: String,
    pub has_source: bool,
    pub branch: Branch,
    pub stages: Range<usize>,
    pub intake: Intake,
    pub outlet: Outlet,
}

/// Which pipeline the stages belong to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Branch {
    Main,
    /// That of the `$unionWith`, `$lookup` or `$graphLookup` with this index in the main one.
    Within(usize),
    /// An empty one over a collection.
    Plain(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Intake {
    /// Each task reads its own part of a collection. Those beyond the list have nothing to do.
    Scan(String, Vec<Portion>),
    /// The first stage is a `$group`, and merges the states of the step's input.
    States,
    /// The first stage is a `$lookup`, and joins the step's second input to its first.
    Join,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Portion {
    Everything,
    /// One of so many consecutive parts.
    Slice(u32, u32),
    Shard(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outlet {
    /// Documents for the coordinator, in the order of their keys.
    Results,
    /// The partial states of the `$group` that follows the stages.
    States,
    /// Documents, by their key in the `$lookup` that follows the stages.
    Locals,
    /// Documents, by their key in the `$lookup` that the branch is within.
    Foreigns,
}
