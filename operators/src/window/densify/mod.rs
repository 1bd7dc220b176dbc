//! `$densify`: adds documents where a series skips a step.

mod parse;

use std::fmt;

use aggrow_document::column::Field;
use aggrow_document::order::{compare, equal};
use aggrow_document::text::join;
use aggrow_document::{Column, Kind, Name, Need, OwnedValue, Path, Result, Value, ensure};

use crate::functions::dates::Unit;
use crate::functions::scalars::arithmetic::{add, subtract};
use crate::group::index::Index;
use crate::group::ordering::RowOrder;
use crate::sort::SortOrder;

/// MongoDB's limit on the documents that one stage adds.
const MAX_ADDED: usize = 500_000;

#[derive(Clone, Debug)]
pub struct Densify {
    field: Path,
    partition_by: Vec<Path>,
    order: SortOrder,
    step: OwnedValue,
    unit: Option<Unit>,
    extent: Extent,
}

#[derive(Clone, Debug)]
enum Extent {
    /// From the lowest value of all to the highest.
    Full,
    /// From each partition's lowest value to its highest.
    Partition,
    /// From one value to just before another.
    Between(OwnedValue, OwnedValue),
}

/// The documents of the result, as they are found.
struct Series<'a> {
    densify: &'a Densify,
    input_len: u32,
    /// Rows of the input, and after those the added documents.
    rows: Vec<u32>,
    added_values: Vec<Value<'a>>,
    /// For each added document, a row of the input that is in its partition.
    models: Vec<u32>,
}

impl Densify {
    /// What must be read to give the `output` parts of the result.
    pub fn need(&self, output: &Need) -> Need {
        let mut need = self.order.need();
        need.add(&[], output);
        self.partition_by.iter().for_each(|path| need.add(path, &Need::Whole));
        need
    }

    /// Takes all the documents, and gives those that are to be added and the order of them all.
    ///
    /// In that order, the added documents are numbered on from the others.
    pub fn apply(&self, documents: &Column) -> Result<(Column, Vec<u32>)> {
        let read = |path: &Path| path.iter().fold(documents.clone(), |column, name| column.field(name));
        let keys: Vec<Column> = self.partition_by.iter().map(read).collect();
        let partitions = match keys.is_empty() || documents.is_empty() {
            true => vec![0; documents.len()],
            false => Index::new(keys.len(), 0, self.order.collation()).assign(&keys, 0),
        };
        let sorted = RowOrder::new(&self.order.evaluate(documents)?, &self.order.directions()).sorted(documents.len());
        let values = read(&self.field).values();
        let series =
            self.walk(sorted.into_iter().map(|row| (row, partitions[row as usize], values.get(row as usize))))?;
        let fields = keys.iter().map(|key| key.take(&series.models)).chain([series.added_values.into_iter().collect()]);
        let empty = Column::documents(series.models.len(), Vec::new());
        let paths = self.partition_by.iter().chain([&self.field]);
        Ok((paths.zip(fields).fold(empty, |added, (path, values)| with_path(added, path, values)), series.rows))
    }

    fn walk<'a>(&'a self, rows: impl ExactSizeIterator<Item = (u32, u32, Value<'a>)>) -> Result<Series<'a>> {
        let input_len = rows.len() as u32;
        let mut series =
            Series { densify: self, input_len, rows: Vec::new(), added_values: Vec::new(), models: Vec::new() };
        let (mut low, mut high) = match &self.extent {
            Extent::Between(low, high) => (Some(low.get()), Some(high.get())),
            _ => (None, None),
        };
        let limit = high;
        // For each partition, its first row and the next value that is due.
        let mut cursors = Vec::from_iter(low.filter(|_| self.partition_by.is_empty()).map(|low| Some((0, low))));
        for (row, partition, value) in rows {
            if !value.is_nullish() {
                self.check(value)?;
                if matches!(self.extent, Extent::Full) {
                    (low, high) = (low.or(Some(value)), Some(value));
                }
                cursors.resize(cursors.len().max(partition as usize + 1), None);
                let cursor = &mut cursors[partition as usize];
                let is_overlooked = cursor.is_none() && self.overlooks(low, value)?;
                let (_, due) = cursor.get_or_insert((row, low.unwrap_or(value)));
                if !is_overlooked {
                    if matches!(self.extent, Extent::Full)
                        && self.unit.is_none()
                        && low.is_some_and(|low| equal(low, *due) && !equal(low, value))
                    {
                        // MongoDB starts a late partition from a step before the lowest value, which shows in the type.
                        *due = self.after(subtract(*due, self.step.get())?)?;
                    }
                    let is_before = |due, end| compare(due, end).is_lt();
                    series.add_while(due, row, |due| {
                        is_before(due, value) && limit.is_none_or(|end| is_before(due, end))
                    })?;
                    if compare(*due, value).is_eq() {
                        *due = self.after(value)?;
                    }
                }
            }
            series.rows.push(row);
        }
        if let Some(high) = high {
            let includes_high = limit.is_none();
            for (model, mut due) in cursors.into_iter().flatten() {
                let is_due = |due| compare(due, high).is_lt() || (includes_high && compare(due, high).is_eq());
                series.add_while(&mut due, model, is_due)?;
            }
        }
        Ok(series)
    }

    /// MongoDB passes over a partition's first document, and later repeats its value, if it is within the first step.
    fn overlooks(&self, low: Option<Value>, value: Value) -> Result<bool> {
        let Some(low) = low.filter(|&low| matches!(self.extent, Extent::Full) && compare(low, value).is_lt()) else {
            return Ok(false);
        };
        Ok(compare(value, self.after(low)?).is_le())
    }

    fn check(&self, value: Value) -> Result<()> {
        let (field, is_date) = (&self.field, value.kind() == Kind::Date);
        ensure!(is_date || value.is_number(), 5733201, "'{field}' must hold numbers or dates, not {}", value.kind());
        ensure!(
            is_date == self.unit.is_some(),
            6053600,
            "dates need a unit and numbers take none, but '{field}' is {value}"
        );
        Ok(())
    }

    fn after<'a>(&'a self, value: Value<'a>) -> Result<Value<'a>> {
        match (self.unit, value) {
            (Some(unit), Value::Date(date)) => unit.add(date, self.step.get().as_whole().unwrap_or(1)).map(Value::Date),
            _ => add(value, self.step.get()),
        }
    }
}

impl<'a> Series<'a> {
    fn add_while(&mut self, due: &mut Value<'a>, model: u32, is_wanted: impl Fn(Value<'a>) -> bool) -> Result<()> {
        while is_wanted(*due) {
            ensure!(self.models.len() < MAX_ADDED, 5897900, "$densify adds at most {MAX_ADDED} documents");
            self.rows.push(self.input_len + self.models.len() as u32);
            self.models.push(model);
            self.added_values.push(*due);
            *due = self.densify.after(*due)?;
        }
        Ok(())
    }
}

fn with_path(documents: Column, path: &[Name], values: Column) -> Column {
    let Some((name, rest)) = path.split_first() else { return values };
    let inner = with_path(documents.field(name), rest, values);
    documents.with_field(Field::computed(name.clone(), inner))
}

impl fmt::Display for Densify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { field, step, .. } = self;
        let partitions = join(self.partition_by.iter().map(|path| format!("\"{path}\"")));
        let unit = self.unit.map(|unit| format!(", unit: \"{unit}\"")).unwrap_or_default();
        let bounds = match &self.extent {
            Extent::Full => "\"full\"".into(),
            Extent::Partition => "\"partition\"".into(),
            Extent::Between(low, high) => format!("[{low}, {high}]"),
        };
        let range = format!("{{step: {step}{unit}, bounds: {bounds}}}");
        write!(f, "{{$densify: {{field: \"{field}\", partitionByFields: [{partitions}], range: {range}}}}}")
    }
}
