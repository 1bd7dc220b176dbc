//! A collection whose files each hold one shard's documents, by the hash of a field.
//!
//! Each document is stored with its place in natural order, so that reading the shards side by side restores that.

use std::sync::Arc;

use aggrow_document::column::Field;
use aggrow_document::{Column, Document, Kind, Need, Path, Result, Value, code, ensure, error, fail, sort_key};
use aggrow_operators::expression::Context;
use aggrow_operators::query::Predicate;

use super::properties::document;
use super::{Properties, Version};
use crate::{Collection, ReadOptions, Scan, Supply, corrupt};

/// The field that holds a document's place. Nothing but the code that reads shards ever sees it.
pub const PLACE: &str = "_aggrow_place";
/// Places are this many bits apart, which leaves room for the rows that a document is unwound into.
pub const PLACE_SPACING: u32 = 20;
pub const MAX_SHARDS: u32 = 1024;
const BLOCK_ROWS: u64 = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Sharding {
    pub key: Path,
    pub count: u32,
}

pub fn with_places(documents: Column, places: Column) -> Column {
    documents.with_field(Field::stored(PLACE.into(), places))
}

/// Gives the documents the places from `next` on.
pub fn numbered(documents: Column, next: &mut u64) -> Result<Column> {
    let is_free = !documents.field(PLACE).has_kind(|kind| kind != Kind::Missing).has_true();
    ensure!(is_free, code::BAD_VALUE, "a sharded collection keeps the field '{PLACE}' for itself");
    let places: Vec<_> = (*next..).take(documents.len()).map(|number| (number << PLACE_SPACING) as i64).collect();
    *next += places.len() as u64;
    Ok(with_places(documents, Column::longs(places)))
}

pub fn without_places(documents: Column) -> Column {
    let gone = Column::missing(documents.len());
    with_places(documents, gone)
}

pub fn places(documents: &Column) -> Vec<u64> {
    documents.field(PLACE).map_to_words(|place| place.as_integer().unwrap_or_default() as u64)
}

/// The need, and the place too.
pub fn with_place(need: &Need) -> Need {
    let mut need = need.clone();
    need.add(&[PLACE.into()], &Need::Whole);
    need
}

impl Sharding {
    /// From the options `shardKey` and `shards`.
    pub fn of(properties: &Properties) -> Result<Option<Self>> {
        let (key, count) = match (properties.option("shardKey"), properties.option("shards")) {
            (Value::Missing, Value::Missing) => return Ok(None),
            (key, count) => (key.as_str(), count.as_whole().and_then(|count| u32::try_from(count).ok())),
        };
        let (Some(key), Some(count @ 1..=MAX_SHARDS)) = (key, count) else {
            fail!(code::BAD_VALUE, "sharding takes the name of a field, and from 1 to {MAX_SHARDS} shards");
        };
        Ok(Some(Self { key: Path::parse(key)?, count }))
    }

    /// Equal values have one shard, in every version of aggrow. Missing counts as null.
    fn shard_of(&self, value: Value) -> u32 {
        let mut key = Vec::new();
        sort_key::append(&mut key, if value.kind().is_nullish() { Value::Null } else { value }, false);
        (xxhash_rust::xxh64::xxh64(&key, 0) % u64::from(self.count)) as u32
    }

    pub fn shards_of(&self, documents: &Column) -> Result<Vec<u64>> {
        let step = |column: Column, name: &aggrow_document::Name| {
            let field = column.field(name);
            let has_array = field.has_kind(|kind| kind == Kind::Array).has_true();
            ensure!(!has_array, code::BAD_VALUE, "the shard key '{}' cannot be in or hold an array", self.key);
            Ok(field)
        };
        Ok(self.key.iter().try_fold(documents.clone(), step)?.map_to_words(|value| self.shard_of(value).into()))
    }

    /// The shards in which a document may pass the filter, in order.
    pub fn shards_for(&self, filter: &Predicate) -> Vec<u32> {
        let Some(values) = filter.allowed_values(&self.key) else { return (0..self.count).collect() };
        let shards = values.iter().map(|value| self.shard_of(value.get()));
        shards.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

impl Version {
    /// The documents of one shard, with their places.
    pub fn shard(&self, shard: u32, options: &Arc<ReadOptions>) -> Collection {
        let files = self.manifest().files.iter().enumerate();
        self.part_of_collection(
            files.filter(|(_, file)| file.partition == Some(shard.into())).map(|(at, _)| at),
            options,
        )
    }

    /// The shards of which all files are in the folder. A machine may have been given only some.
    pub fn present_shards(&self, sharding: &Sharding) -> Result<Vec<u32>> {
        let entries = self.folder().list()?;
        let is_there = |name: &str| entries.binary_search_by(|(entry, _)| entry.name().cmp(name)).is_ok();
        let absent = self.manifest().files.iter().filter(|file| !is_there(&file.name));
        let absent: Vec<_> = absent.filter_map(|file| file.partition).collect();
        Ok((0..sharding.count).filter(|&shard| !absent.contains(&shard.into())).collect())
    }
}

/// All the shards as one collection.
pub(super) struct Interleaved {
    pub version: Arc<Version>,
    pub files: Collection,
}

impl Supply for Interleaved {
    fn block_count(&self) -> usize {
        self.version.documents().div_ceil(BLOCK_ROWS) as usize
    }

    fn block(&self, index: usize, need: &Need) -> Result<Column> {
        let numbers = index as u64 * BLOCK_ROWS..self.version.documents().min((index as u64 + 1) * BLOCK_ROWS);
        let [from, to] = [numbers.start, numbers.end].map(|number| Value::Long((number << PLACE_SPACING) as i64));
        let query = document([(PLACE, document([("$gte", from), ("$lt", to)]).get())]);
        let Value::Document(query) = query.get() else { unreachable!("it has just been built") };
        let filter = Predicate::parse(query, &Context::new(Document::EMPTY, Document::EMPTY)?)?;
        let (scan, mut batches) = (Scan::new(filter.clone(), with_place(need), 8192), Vec::new());
        for (file, entry) in self.files.files().iter().zip(&self.version.manifest().files) {
            let shard = entry.partition.unwrap_or_default();
            let is_wanted = crate::store::if_found(file.prepare(&filter))?.ok_or_else(|| {
                error!(code::NON_EXISTENT_PATH, "shard {shard} is not in {}; ask its worker", self.version.folder())
            })?;
            for rows in if is_wanted { file.row_groups(usize::MAX)? } else { Vec::new() } {
                scan.run_rows(&rows, &mut |batch| {
                    batches.push(batch.documents);
                    Ok(())
                })?;
            }
        }
        let documents = Column::concat(&batches);
        let (places, mut rows): (_, Vec<u32>) = (places(&documents), (0..documents.len() as u32).collect());
        rows.sort_by_key(|&row| places[row as usize]);
        let is_whole = rows.iter().map(|&row| places[row as usize] >> PLACE_SPACING).eq(numbers);
        is_whole
            .then(|| without_places(documents.take(&rows)))
            .ok_or_else(|| corrupt("the shards have gaps between them"))
    }
}

impl std::fmt::Debug for Interleaved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the shards of {}", self.version.folder())
    }
}
