//! `$bucket`: a `$group` by the boundary at or below each value, and then a `$sort`.

use std::sync::Arc;

use aggrow_document::column::{Data, Entries, rows_of};
use aggrow_document::order::{compare, equal};
use aggrow_document::{Column, Kind, OwnedValue, Path, Result, Value, ensure, error, fail};

use super::parse_group_by;
use crate::collation::Collation;
use crate::expression::operator::{Kernel, Prepared, Signature};
use crate::expression::{Context, Expr, Operator};
use crate::group::Grouping;
use crate::group::accumulators::read_doubles;
use crate::options::{Options, document};
use crate::sort::{SortKey, SortOrder};

/// Takes a value, the default or else missing, and then each boundary.
const KEY: Operator = Operator::new("$bucket", Signature::ANY, Kernel::Prepared(prepare));
const KEY_WITH_DEFAULT: Operator = KEY.infallible();
/// Comparing with each of this many boundaries is quicker than a binary search, as it vectorises.
const FEW_BOUNDARIES: usize = 16;
/// A long cannot pass a boundary of less than this size by being rounded to a double.
const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub fn parse_bucket(operand: Value, context: &Context) -> Result<(Grouping, SortOrder)> {
    let options = Options::checked(document(operand, 40201)?, &["groupBy", "boundaries", "default", "output"], 40197)?;
    let input = options.raw("groupBy").map(|source| parse_group_by(source, 40202, context)).transpose()?;
    let boundaries = options.raw("boundaries").map(|source| parse_boundaries(source, context)).transpose()?;
    let default = options.raw("default").map_or(Ok(OwnedValue::MISSING), |source| constant(source, 40195, context))?;
    let outputs = options.raw("output").map(|outputs| document(outputs, 40196)).transpose()?;
    let (Some(input), Some(boundaries)) = (input, boundaries) else {
        fail!(40198, "groupBy and boundaries are required")
    };
    let is_at_or_above = |boundary: &OwnedValue| context.collation().compare(default.get(), boundary.get()).is_ge();
    let is_inside = is_at_or_above(&boundaries[0]) && !is_at_or_above(&boundaries[boundaries.len() - 1]);
    ensure!(!is_inside, 40199, "the default, {default}, lies within the boundaries");
    let operator = if default.get().is_missing() { &KEY } else { &KEY_WITH_DEFAULT };
    let arguments = std::iter::once(input).chain(std::iter::once(default).chain(boundaries).map(Expr::Constant));
    let key =
        Expr::call(operator, arguments.collect(), context).map_err(|error| error!(40069, "{}", error.message()))?;
    let order = SortOrder::new(vec![SortKey { path: Path::parse("_id")?, descending: false }]);
    Ok((Grouping::of_buckets(key, outputs, context)?, order.collated(context.collation())))
}

fn constant(source: Value, code: i32, context: &Context) -> Result<OwnedValue> {
    let Expr::Constant(value) = Expr::parse(source, context)? else {
        fail!(code, "expected a constant, found {source}")
    };
    Ok(value)
}

fn parse_boundaries(source: Value, context: &Context) -> Result<Vec<OwnedValue>> {
    let Value::Array(items) = source else { fail!(40200, "boundaries must be an array, not {}", source.kind()) };
    let boundaries = items.values().map(|item| constant(item, 40191, context)).collect::<Result<Vec<_>>>()?;
    ensure!(boundaries.len() >= 2, 40192, "expected at least two boundaries");
    for (low, high) in boundaries.iter().zip(&boundaries[1..]) {
        ensure!(low.kind().rank() == high.kind().rank(), 40193, "the boundaries {low} and {high} differ in type");
        let is_rising = context.collation().compare(low.get(), high.get()).is_lt();
        ensure!(is_rising, 40194, "the boundaries must rise, but {high} follows {low}");
    }
    Ok(boundaries)
}

struct Boundaries {
    collation: Collation,
    keys: Vec<OwnedValue>,
    /// The same boundaries, if they are all doubles or else all dates.
    doubles: Option<Vec<f64>>,
    dates: Option<Vec<i64>>,
    /// The `_id` for each number of boundaries that a value may have reached.
    ids: Arc<Entries>,
    has_default: bool,
}

fn prepare(arguments: &[Expr], context: &Context) -> Result<Prepared> {
    let constants: Vec<Value> = arguments[1..].iter().filter_map(Expr::as_constant).collect();
    let (default, boundaries, collation) = (constants[0], &constants[1..], context.collation().clone());
    let is_sharp = |double: f64| double.abs() < MAX_EXACT || double.is_infinite();
    let as_double =
        |&value: &Value| value.as_f64().filter(|&double| is_sharp(double) && equal(Value::Double(double), value));
    let as_date = |value: &Value| if let Value::Date(millis) = value { Some(*millis) } else { None };
    let outside = if default.is_missing() { boundaries[0] } else { default };
    let ids = std::iter::once(outside).chain(boundaries[..boundaries.len() - 1].iter().copied()).chain([outside]);
    let boundaries = Boundaries {
        keys: boundaries.iter().map(|&boundary| collation.key(boundary)).collect(),
        doubles: boundaries.iter().map(as_double).collect(),
        dates: boundaries.iter().map(as_date).collect(),
        ids: Entries::new(&ids.collect()),
        has_default: !default.is_missing(),
        collation,
    };
    Ok(Prepared::columns(move |columns, _| boundaries.ids(&columns[0])))
}

impl Boundaries {
    fn ids(&self, values: &Column) -> Result<Column> {
        let values = values.flatten();
        let codes = self.codes(&values);
        let is_outside = |&code: &u32| code == 0 || code as usize == self.keys.len();
        if let Some(row) = (!self.has_default).then(|| codes.iter().position(is_outside)).flatten() {
            fail!(40066, "{} is in no bucket, and there is no default", values.slice(row, 1).values().get(0).or_null());
        }
        Ok(Column::dictionary(codes, self.ids.clone()))
    }

    /// How many of the boundaries each value has reached. A typed loop takes the usual values, and a search the rest.
    fn codes(&self, values: &Column) -> Vec<u32> {
        let gaps = || values.gaps().map_or_else(Vec::new, |gaps| rows_of(&!gaps.filled()));
        let (mut codes, others) = match (values.data(), &self.doubles, &self.dates) {
            (Data::Date(millis), _, Some(dates)) => (reached(millis, dates), gaps()),
            (Data::Int(ints), Some(doubles), _) => (reached(ints, doubles), gaps()),
            (_, Some(doubles), _) => (
                reached(&read_doubles(values), doubles),
                rows_of(&values.has_kind(|kind| !matches!(kind, Kind::Int | Kind::Long | Kind::Double))),
            ),
            _ => return self.search(values).collect(),
        };
        others.iter().zip(self.search(&values.take(&others))).for_each(|(&row, code)| codes[row as usize] = code);
        codes
    }

    fn search(&self, values: &Column) -> impl Iterator<Item = u32> + use<> {
        let keys: Vec<Value> = self.keys.iter().map(OwnedValue::get).collect();
        let count = |value: Value| keys.partition_point(|&key| compare(key, value).is_le()) as u64;
        self.collation.keys(values).map_to_words(count).into_iter().map(|count| count as u32)
    }
}

fn reached<V: Copy + Into<B>, B: Copy + PartialOrd>(values: &[V], boundaries: &[B]) -> Vec<u32> {
    if boundaries.len() > FEW_BOUNDARIES {
        return values.iter().map(|&value| boundaries.partition_point(|&low| value.into() >= low) as u32).collect();
    }
    let mut counts = vec![0; values.len()];
    for &low in boundaries {
        counts.iter_mut().zip(values).for_each(|(count, &value)| *count += u32::from(value.into() >= low));
    }
    counts
}
