//! Walks along sorted documents and adds those that are missing.

use aggrow_document::column::Field;
use aggrow_document::order::{compare, equal};
use aggrow_document::{Column, Name, Need, OwnedValue, Path, Result, Value, ensure};

use super::{Densify, Extent};
use crate::group::index::Index;

/// MongoDB's limit on the documents that one stage adds.
const MAX_ADDED: usize = 500_000;

pub struct Series {
    densify: Densify,
    partitions: Index,
    /// The next value that is due in each partition, or missing before its first.
    cursors: Vec<OwnedValue>,
    low: OwnedValue,
    high: OwnedValue,
    added: Added,
}

#[derive(Default)]
struct Added {
    /// How many there have been in all.
    count: usize,
    /// For each one since the last batch, its value and the row that it comes before or the partition that it ends.
    values: Vec<OwnedValue>,
    models: Vec<u32>,
}

fn read(documents: &Column, path: &Path) -> Column {
    path.iter().fold(documents.clone(), |column, name| column.field(name))
}

fn is_before(value: Value, end: Value) -> bool {
    compare(value, end).is_lt()
}

impl Series {
    pub fn new(densify: Densify) -> Self {
        let (low, high) = match &densify.extent {
            Extent::Between(low, high) => (low.clone(), high.clone()),
            _ => Default::default(),
        };
        let partitions = Index::new(densify.partition_by.len(), 0, densify.order.collation());
        let cursors = Vec::from_iter(densify.partition_by.is_empty().then(|| low.clone()));
        Self { densify, partitions, cursors, low, high, added: Added::default() }
    }

    /// The `output` parts of the next documents in order, and of those that are added before each.
    pub fn add(&mut self, documents: &Column, output: &Need) -> Result<Column> {
        let keys: Vec<Column> = self.densify.partition_by.iter().map(|path| read(documents, path)).collect();
        let partitions = if keys.is_empty() { vec![0; documents.len()] } else { self.partitions.assign(&keys, 0) };
        self.cursors.resize(self.cursors.len().max(self.partitions.len()), OwnedValue::MISSING);
        let (values, mut is_given) = (read(documents, &self.densify.field).values(), Vec::new());
        for ((row, value), partition) in (0..).zip(values.iter()).zip(partitions) {
            if !value.is_nullish() {
                self.reach(row, partition as usize, value)?;
            }
            is_given.resize(row as usize + self.added.models.len(), false);
            is_given.push(true);
        }
        Ok(Column::merge(
            &is_given.into(),
            &documents.prune(output),
            &self.added.take(&self.densify, &keys).prune(output),
        ))
    }

    fn reach(&mut self, row: u32, partition: usize, value: Value) -> Result<()> {
        let (densify, due) = (&self.densify, &mut self.cursors[partition]);
        densify.check(value)?;
        let is_full = matches!(densify.extent, Extent::Full);
        if is_full {
            self.high = value.into();
            if self.low.get().is_missing() {
                self.low = value.into();
            }
        }
        let (low, high) = (self.low.get(), self.high.get());
        if due.get().is_missing() {
            *due = if low.is_missing() { value } else { low }.into();
            // MongoDB passes over a partition's first document, and later repeats its value, if it is within the first step.
            if is_full && is_before(low, value) && compare(value, densify.after(low)?).is_le() {
                return Ok(());
            }
        }
        if is_full && equal(low, due.get()) && !equal(low, value) {
            // MongoDB starts a late partition from a step before the lowest value, which shows in a number's type,
            // and in a day that the earlier month lacks.
            *due = densify.after(densify.before(due.get())?)?.into();
        }
        self.added
            .add_while(densify, due, row, |due| is_before(due, value) && (high.is_missing() || is_before(due, high)))?;
        if equal(due.get(), value) {
            *due = densify.after(value)?.into();
        }
        Ok(())
    }

    /// The documents that are added after the last.
    pub fn finish(mut self) -> Result<Column> {
        let (high, includes_high) = (self.high.get(), matches!(self.densify.extent, Extent::Full));
        for (partition, due) in (0..).zip(&mut self.cursors).filter(|(_, due)| !due.get().is_missing()) {
            let is_due =
                |due: Value| !high.is_missing() && (is_before(due, high) || (includes_high && equal(due, high)));
            self.added.add_while(&self.densify, due, partition, is_due)?;
        }
        Ok(self.added.take(&self.densify, &self.partitions.finish().0))
    }

    pub fn memory_size(&self) -> usize {
        self.partitions.memory_size() + size_of::<OwnedValue>() * self.cursors.capacity()
    }
}

impl Added {
    fn add_while(
        &mut self,
        densify: &Densify,
        due: &mut OwnedValue,
        model: u32,
        is_wanted: impl Fn(Value) -> bool,
    ) -> Result<()> {
        while is_wanted(due.get()) {
            ensure!(self.count < MAX_ADDED, 5897900, "$densify adds at most {MAX_ADDED} documents");
            self.count += 1;
            self.models.push(model);
            let next = densify.after(due.get())?.into();
            self.values.push(std::mem::replace(due, next));
        }
        Ok(())
    }

    /// Each has the partition `keys` of its model.
    fn take(&mut self, densify: &Densify, keys: &[Column]) -> Column {
        let (values, models) = (std::mem::take(&mut self.values), std::mem::take(&mut self.models));
        let fields = keys.iter().map(|key| key.take(&models)).chain([values.iter().map(OwnedValue::get).collect()]);
        let paths = densify.partition_by.iter().chain([&densify.field]);
        paths
            .zip(fields)
            .fold(Column::documents(models.len(), Vec::new()), |added, (path, values)| with_path(added, path, values))
    }
}

fn with_path(documents: Column, path: &[Name], values: Column) -> Column {
    let Some((name, rest)) = path.split_first() else { return values };
    let inner = with_path(documents.field(name), rest, values);
    documents.with_field(Field::computed(name.clone(), inner))
}
