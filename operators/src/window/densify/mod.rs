//! `$densify`: adds documents where a series skips a step.

mod parse;
mod series;

use std::fmt;

use aggrow_document::text::join;
use aggrow_document::{Kind, Need, OwnedValue, Path, Result, Value, ensure};
pub use series::Series;

use crate::functions::dates::Unit;
use crate::functions::scalars::arithmetic::{add, subtract};
use crate::sort::SortOrder;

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

impl Densify {
    /// What must be read to give the `output` parts of the result.
    pub fn need(&self, output: &Need) -> Need {
        let mut need = self.order.need();
        need.add(&[], output);
        self.partition_by.iter().for_each(|path| need.add(path, &Need::Whole));
        need
    }

    /// The order in which a [`Series`] takes the documents.
    pub fn order(&self) -> &SortOrder {
        &self.order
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

    fn before<'a>(&'a self, value: Value<'a>) -> Result<Value<'a>> {
        match (self.unit, value) {
            (Some(unit), Value::Date(date)) => {
                unit.add(date, -self.step.get().as_whole().unwrap_or(1)).map(Value::Date)
            }
            _ => subtract(value, self.step.get()),
        }
    }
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
