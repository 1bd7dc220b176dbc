//! Keeps each file of a collection within one hour, day, month or year of a date field, in UTC.

use aggrow_document::calendar::{MILLIS_PER_DAY, Moment, days_from_civil};
use aggrow_document::{Column, Path, Result, Value, code, ensure, error, fail};
use aggrow_storage::stored::{FileEntry, Manifest, Properties, Sharding};

#[derive(Clone, PartialEq)]
pub struct Partitioning {
    pub path: Path,
    unit: Unit,
    /// How many milliseconds a partition stays after it has ended.
    retention: Option<i64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Hour,
    Day,
    Month,
    Year,
}

impl Partitioning {
    /// From the options `partitionBy`, such as `"time:month"`, and `expireAfterSeconds`.
    pub fn of(properties: &Properties) -> Result<Option<Self>> {
        let retention = match properties.option("expireAfterSeconds") {
            Value::Missing => None,
            seconds => match seconds.as_whole() {
                Some(seconds @ 0..) => Some(seconds.saturating_mul(1000)),
                _ => fail!(code::BAD_VALUE, "expireAfterSeconds must be a whole number from 0, not {seconds}"),
            },
        };
        let written = properties.option("partitionBy");
        if matches!(written, Value::Missing) {
            ensure!(retention.is_none(), code::BAD_VALUE, "only a partitioned collection can have a retention period");
            return Ok(None);
        }
        ensure!(
            Sharding::of(properties)?.is_none(),
            code::BAD_VALUE,
            "a collection has partitions or shards, not both"
        );
        let miswritten =
            || error!(code::BAD_VALUE, "partition by FIELD:hour, FIELD:day, FIELD:month or FIELD:year, not {written}");
        let (field, unit) = written.as_str().and_then(|text| text.rsplit_once(':')).ok_or_else(miswritten)?;
        let unit = match unit.trim().to_ascii_lowercase().as_str() {
            "hour" => Unit::Hour,
            "day" => Unit::Day,
            "month" => Unit::Month,
            "year" => Unit::Year,
            _ => return Err(miswritten()),
        };
        Ok(Some(Self { path: Path::parse(field)?, unit, retention }))
    }

    /// When the partition of a moment starts.
    fn start(&self, millis: i64) -> i64 {
        let floor = |length: i64| millis.saturating_sub(millis.rem_euclid(length));
        let first_of = |month: Option<i64>| {
            let date = Moment(millis).date();
            days_from_civil(date.year.into(), month.unwrap_or(date.month.into()), 1).saturating_mul(MILLIS_PER_DAY)
        };
        match self.unit {
            Unit::Hour => floor(MILLIS_PER_DAY / 24),
            Unit::Day => floor(MILLIS_PER_DAY),
            Unit::Month => first_of(None),
            Unit::Year => first_of(Some(1)),
        }
    }

    fn of_value(&self, value: Value) -> Option<i64> {
        if let Value::Date(millis) = value { Some(self.start(millis)) } else { None }
    }

    /// `None` for a document that has no date there. Such documents are never dropped.
    pub fn of_document(&self, document: Value) -> Option<i64> {
        let step = |value, name: &_| if let Value::Document(inner) = value { inner.get(name) } else { Value::Missing };
        self.of_value(self.path.iter().fold(document, |value, name| step(value, &**name)))
    }

    pub fn of_each(&self, documents: &Column) -> Vec<Option<i64>> {
        let dates = self.path.iter().fold(documents.clone(), |column, name| column.field(name));
        dates.outline().values().iter().map(|date| self.of_value(date)).collect()
    }

    pub fn ends_by(&self, file: &FileEntry, moment: i64) -> bool {
        file.partition.is_some_and(|start| start < self.start(moment))
    }

    /// Whether the retention period of a file is over.
    pub fn has_expired(&self, file: &FileEntry) -> bool {
        let now = bson::DateTime::now().timestamp_millis();
        self.retention.is_some_and(|retention| self.ends_by(file, now.saturating_sub(retention)))
    }

    /// Puts the files in the order of their partitions or shards, and leaves out those that have expired.
    pub fn arrange(mut manifest: Manifest) -> Result<Manifest> {
        if let Some(partitioning) = Self::of(&manifest.properties)? {
            manifest.files.retain(|file| !partitioning.has_expired(file));
        }
        manifest.files.sort_by_key(|file| file.partition);
        Ok(manifest)
    }
}
