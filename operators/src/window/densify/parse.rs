//! Checks the specification of `$densify`.

use aggrow_document::order::compare;
use aggrow_document::{Kind, Path, Result, Value, code, ensure, fail};

use super::{Densify, Extent};
use crate::expression::Context;
use crate::functions::dates::Unit;
use crate::options::{Options, document, required};
use crate::sort::{SortKey, SortOrder};

impl Densify {
    pub fn parse(operand: Value, context: &Context) -> Result<Self> {
        let options =
            Options::new(document(operand, code::FAILED_TO_PARSE)?, &["field", "partitionByFields", "range"])?;
        let (field, partition_names) =
            (options.string("field")?, options.strings("partitionByFields")?.unwrap_or_default());
        let range =
            options.document("range")?.map(|range| Options::new(range, &["step", "unit", "bounds"])).transpose()?;
        let (field, range) = (required(field, "field")?, required(range, "range")?);
        let step = range.typed("step", "a number", |step| step.is_number().then_some(step))?;
        let (unit, bounds, step) = (range.string("unit")?, range.needed("bounds", 40414)?, required(step, "step")?);
        ensure!(compare(step, Value::Int(0)).is_gt(), 5733401, "the step must be positive, not {step}");
        let unit = unit.map(Unit::named).transpose()?;
        ensure!(unit.is_none() || step.as_whole().is_some(), 6586400, "with a unit the step must be whole, not {step}");
        let extent = Extent::parse(bounds, step, unit.is_some())?;
        for name in &partition_names {
            ensure!(!name.starts_with(field), 8993000, "cannot partition by '{name}', which starts with the field");
            ensure!(!field.starts_with(name), 9554500, "cannot partition by '{name}', which the field starts with");
        }
        let is_valid = !matches!(extent, Extent::Partition) || !partition_names.is_empty();
        ensure!(is_valid, 5733408, "bounds of \"partition\" need partitionByFields");
        let partition_by = partition_names.into_iter().map(Path::parse).collect::<Result<Vec<_>>>()?;
        let field = Path::parse(field)?;
        let sorted_first = if matches!(extent, Extent::Full) { &[] } else { &partition_by[..] };
        let keys = sorted_first.iter().chain([&field]).map(|path| SortKey { path: path.clone(), descending: false });
        let order = SortOrder::new(keys.collect()).collated(context.collation());
        Ok(Self { field, partition_by, order, step: step.into(), unit, extent })
    }
}

impl Extent {
    fn parse(bounds: Value, step: Value, has_unit: bool) -> Result<Self> {
        let pair: Vec<Value> = match (bounds, bounds.as_str()) {
            (_, Some("full")) => return Ok(Self::Full),
            (_, Some("partition")) => return Ok(Self::Partition),
            (Value::Array(pair), _) => pair.values().collect(),
            (_, word) => {
                let code = if word.is_some() { 5946802 } else { 5733404 };
                fail!(code, "bounds must be \"full\", \"partition\" or an array of two values, not {bounds}");
            }
        };
        let [low, high] = pair[..] else { fail!(5733403, "expected two bounds, found {}", pair.len()) };
        ensure!(compare(low, high).is_le(), 5733402, "the bounds must be in rising order");
        if low.is_number() {
            ensure!(!has_unit, 5733409, "bounds that are numbers take no unit");
            ensure!(high.is_number(), 5733406, "the bounds must be two numbers or two dates");
            let is_uniform = low.kind() == high.kind() && low.kind() == step.kind();
            ensure!(is_uniform, 5876900, "the bounds and the step must have one type");
        } else {
            ensure!(low.kind() == Kind::Date, 5946800, "the bounds must be two numbers or two dates");
            ensure!(high.kind() == Kind::Date, 5733405, "the bounds must be two numbers or two dates");
            ensure!(has_unit, 5733410, "bounds that are dates need a unit");
        }
        Ok(Self::Between(low.into(), high.into()))
    }
}
