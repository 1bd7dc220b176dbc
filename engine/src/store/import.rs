//! Copies exports into stored collections.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aggrow_document::{Document, Error, Path, Result, Value, code, ensure, fail};
use aggrow_operators::expression::Context;
use aggrow_storage::store::Location;
use aggrow_storage::stored::Sharding;
use aggrow_storage::{Collection, Database, ReadOptions, dump};
use aggrow_translator::Pipeline;

use super::{Draft, Mode, Partitioning};
use crate::catalog::Catalog;
use crate::run::{Task, catching, lock};
use crate::{Encode, Engine, Object, Properties, exec, object};

/// What to import, and where to.
#[derive(Clone, Default)]
pub struct Import {
    /// Files, folders, globs, dumps, `s3://` URLs, or `-` for standard input.
    pub sources: Vec<PathBuf>,
    /// A folder or an `s3://` URL. The databases of a dump that has several become folders in it.
    pub database: PathBuf,
    /// The one collection that takes all the sources. Without it, each is named after its file.
    pub collection: Option<String>,
    pub existing: Existing,
    /// The documents are stored in rising order of these fields, which lets queries on them skip most files.
    pub sort_by: Vec<String>,
    /// Keeps each file within an hour, day, month or year of a date field, such as `time:month`.
    pub partition_by: Option<String>,
    /// How long a partition stays after it has ended.
    pub retention: Option<Duration>,
    /// Deals the documents into so many shards, which workers can hold apart, by the hash of this field.
    pub shards: Option<(String, u32)>,
    pub reading: ReadOptions,
    pub progress: Progress,
}

/// What to do about a collection that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    #[default]
    Refuse,
    /// Add to it, unless it has one of the new `_id`s.
    Append,
    Replace,
}

#[derive(Debug)]
pub struct Imported {
    /// `collection`, or `database/collection` for a dump of several databases.
    pub name: String,
    pub documents: u64,
}

/// Lets another thread watch an import.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Vec<Arc<Collection>>>>);

impl Progress {
    /// The bytes that have been read, and how many there are. A pipe adds nothing to the latter.
    pub fn bytes(&self) -> (u64, u64) {
        lock(&self.0).iter().fold((0, 0), |(read, all), source| (read + source.bytes_read(), all + source.byte_size()))
    }
}

struct Job {
    /// The folder below the import's own, if any.
    database: Option<String>,
    name: String,
    source: Arc<Collection>,
}

impl Import {
    fn jobs(&self, reading: &Arc<ReadOptions>) -> Result<Vec<Job>> {
        let mut members = Vec::new();
        for source in &self.sources {
            let mut found = dump::members(&Location::parse(source)?, reading)?;
            if let (Some(wanted), 2..) = (&self.collection, found.len()) {
                found.retain(|member| member.name.as_ref() == Some(wanted));
                ensure!(
                    found.len() == 1,
                    code::INVALID_NAMESPACE,
                    "{} has several collections, and {} of them are '{wanted}'",
                    source.display(),
                    found.len()
                );
            }
            if self.collection.is_none() && found.iter().any(|member| member.name.is_none()) {
                fail!(code::INVALID_NAMESPACE, "{} has no name of its own; pass --collection", source.display());
            }
            members.extend(found);
        }
        if let Some(name) = self.collection.clone() {
            let source = Collection::concat(members.into_iter().map(|member| member.collection)).into();
            return Ok(vec![Job { database: None, name, source }]);
        }
        let has_several =
            members.iter().filter_map(|member| member.database.as_ref()).collect::<BTreeSet<_>>().len() > 1;
        let mut names = BTreeSet::new();
        let job = |member: dump::Member| {
            let (database, name) = (member.database.filter(|_| has_several), member.name.unwrap_or_default());
            ensure!(
                names.insert((database.clone(), name.clone())),
                code::NAMESPACE_EXISTS,
                "two sources are named '{name}'; pass --collection to join them"
            );
            Ok(Job { database, name, source: member.collection.into() })
        };
        members.into_iter().map(job).collect()
    }

    /// Gives a draft the partitions or shards that the import asks for.
    fn partition(&self, draft: &mut Draft, name: &str) -> Result<()> {
        let layout =
            |properties: &Properties| Ok::<_, Error>((Partitioning::of(properties)?, Sharding::of(properties)?));
        let old = layout(&draft.properties)?;
        let seconds = self.retention.map(|retention| retention.as_secs().min(i64::MAX as u64) as i64);
        if self.partition_by.is_none() && seconds.is_none() && self.shards.is_none() {
            return Ok(());
        }
        let is_new = self.existing != Existing::Append || draft.properties == Properties::default();
        let (key, count) = self.shards.clone().map(|(key, count)| (key, i64::from(count))).unzip();
        let options = object! { "partitionBy": &self.partition_by, "expireAfterSeconds": seconds, "shardKey": key, "shards": count };
        draft.properties.set("options", Value::Document(options.document()));
        let is_allowed = layout(&draft.properties)? == old || is_new;
        ensure!(
            is_allowed,
            code::ILLEGAL_OPERATION,
            "'{name}' has other partitions, shards or retention; an append keeps those without being told"
        );
        Ok(())
    }

    /// Sorting by the partitions' date makes their files few and full.
    fn pipeline(&self, draft: &Draft) -> Result<Pipeline> {
        let date =
            Partitioning::of(&draft.properties)?.filter(|_| self.sort_by.is_empty()).map(|by| by.path.to_string());
        let keys = self.sort_by.iter().chain(&date).map(|field| Path::parse(field).map(|_| (field.as_str(), 1)));
        let keys = Some(keys.collect::<Result<Object>>()?).filter(|keys| !keys.document().is_empty());
        let stages = [keys.map(|keys| object! { "$sort": keys })].to_value();
        Pipeline::parse(stages.get(), &Context::new(Document::EMPTY, Document::EMPTY)?)
    }
}

impl Engine {
    /// Nothing is committed until every source has been read without fault.
    pub fn import(&self, import: &Import) -> Result<Vec<Imported>> {
        catching(|| {
            let (task, reading) = (Arc::new(Task::new(self.0.clone())), self.reading(&import.reading));
            let (root, jobs) = (Database(self.locate(&import.database)?), import.jobs(&reading)?);
            *lock(&import.progress.0) = jobs.iter().map(|job| job.source.clone()).collect();
            let mode = match import.existing {
                Existing::Refuse => Mode::Create,
                Existing::Append => Mode::Append,
                Existing::Replace => Mode::Replace,
            };
            let begin = |job: &Job| {
                let database = job.database.as_deref().map_or(Ok(root.clone()), |name| root.child(name))?;
                let mut draft = Draft::begin(&database, &job.name, mode, &task)?;
                import.partition(&mut draft, &job.name).map(|()| draft)
            };
            let mut drafts = jobs.iter().map(begin).collect::<Result<Vec<_>>>()?;
            let mut imported = Vec::new();
            for (Job { database, name, source }, draft) in jobs.into_iter().zip(&mut drafts) {
                let catalog = Catalog::new(source, None, root.clone(), reading.clone());
                draft.write(exec::plan(&import.pipeline(draft)?.lower(), &catalog, &task)?.open(&task)?)?;
                imported.push(Imported {
                    name: database.map_or(name.clone(), |database| format!("{database}/{name}")),
                    documents: draft.rows(),
                });
            }
            // The first draft checks itself as it commits. None of the others may fail after that.
            drafts.iter().skip(1).try_for_each(Draft::check)?;
            drafts.into_iter().try_for_each(Draft::commit).map(|()| imported)
        })
    }
}
