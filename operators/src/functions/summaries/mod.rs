//! Accumulators as expressions, over an array or a list of arguments. Each row is a group.

mod running;
mod sums;

use std::cmp::Ordering;

use aggrow_document::{Column, Kind, OwnedValue, Result, Value, order};

pub use self::running::{Carried, RunningTotal, is_finite};
use self::sums::sum;
use crate::collation::Collation;
use crate::expression::drivers::run_binary;
use crate::expression::operator::{Kernel, Prepared, Signature};
use crate::expression::{Context, Expr, Operator};
use crate::group::accumulation::{Accumulation, Function};
use crate::group::accumulators::{Accumulator, Deviation, Groups, Percentiles};
use crate::group::ordering::order_words;

pub const FAMILIES: &[&[Operator]] = &[&[
    statistic("$sum", |arguments| Ok(sum(arguments, false))),
    statistic("$avg", |arguments| Ok(sum(arguments, true))).inexact(),
    statistic("$stdDevPop", |arguments| Ok(summarize(arguments, Deviation::new(false)))),
    statistic("$stdDevSamp", |arguments| Ok(summarize(arguments, Deviation::new(true)))),
    Operator::new("$min", Signature::ANY, Kernel::Collated(extreme::<false>)).infallible(),
    Operator::new("$max", Signature::ANY, Kernel::Collated(extreme::<true>)).infallible(),
    Operator::new("$median", Signature::Custom(parse_percentile), Kernel::Prepared(percentiles::<false>))
        .infallible()
        .unfolded(),
    Operator::new("$percentile", Signature::Custom(parse_percentile), Kernel::Prepared(percentiles::<true>))
        .infallible()
        .unfolded(),
]];

const fn statistic(name: &'static str, kernel: fn(&[Column]) -> Result<Column>) -> Operator {
    Operator::new(name, Signature::ANY, Kernel::Columns(kernel)).infallible()
}

fn row_count(arguments: &[Column]) -> usize {
    arguments.first().map_or(1, Column::len)
}

/// Only an argument that stands alone has its elements counted. The accumulators pass over arrays themselves.
fn summarize(arguments: &[Column], mut accumulator: impl Accumulator) -> Column {
    let count = row_count(arguments);
    let rows: Vec<u32> = (0..count as u32).collect();
    let none = [Column::missing(count)];
    for argument in if arguments.is_empty() { &none } else { arguments } {
        accumulator.update(Groups { of_rows: &rows, count }, std::slice::from_ref(argument), 0);
    }
    if let [only] = arguments
        && let Some(lists) = only.arrays()
    {
        accumulator.update(Groups { of_rows: &lists.parents(), count }, std::slice::from_ref(lists.elements()), 0);
    }
    Box::new(accumulator).finish().remove(0)
}

fn extreme<const IS_MAX: bool>(arguments: &[Column], collation: &Collation) -> Result<Column> {
    let nulls = Column::constant(Value::Null, row_count(arguments));
    match arguments {
        [] => Ok(nulls),
        [only] => {
            let scalars = Column::choose(&only.has_kind(|kind| kind.is_nullish() || kind == Kind::Array), &nulls, only);
            let Some(lists) = only.arrays() else { return Ok(scalars) };
            let lists = lists.retain(&lists.elements().has_kind(|kind| !kind.is_nullish()));
            let words = order_words(&collation.keys(lists.elements()), IS_MAX);
            let best = lists.pick(|row, len| (0..len).min_by_key(|position| words[lists.range(row).start + position]));
            Ok(Column::choose(&only.has_kind(|kind| kind == Kind::Array), &best.or_null(), &scalars))
        }
        [first, rest @ ..] => rest.iter().try_fold(first.clone(), |best, next| {
            if collation.is_simple() {
                run_binary!(&best, next, |a, b| better::<IS_MAX>(a, b, order::compare))
            } else {
                run_binary!(&best, next, |a, b| better::<IS_MAX>(a, b, |a, b| collation.compare(a, b)))
            }
        }),
    }
}

#[inline(always)]
fn better<'a, const IS_MAX: bool>(
    best: Value<'a>,
    next: Value<'a>,
    compare: impl Fn(Value, Value) -> Ordering,
) -> Result<Value<'a>> {
    Ok(match (best.is_nullish(), next.is_nullish()) {
        (true, true) => Value::Null,
        (true, false) => next,
        (false, false) if compare(next, best) == if IS_MAX { Ordering::Greater } else { Ordering::Less } => next,
        (false, _) => best,
    })
}

/// The input, and then each fraction as a constant.
fn parse_percentile(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    let (function, code) =
        if name == "$median" { (Function::Median, 7436201) } else { (Function::Percentile, 7436200) };
    let parse = |context| Accumulation::parse_percentile(function, operand, code, context);
    // An invalid constant in the input fails only once a document reaches it.
    let lenient = context.unoptimized();
    let Accumulation { argument, fractions, .. } =
        parse(context).or_else(|error| parse(&lenient).map_err(|_| error))?;
    let fractions = fractions.into_iter().map(|fraction| Expr::constant(Value::Double(fraction)));
    Ok(std::iter::once(argument).chain(fractions).collect())
}

fn percentiles<const IS_ARRAY: bool>(arguments: &[Expr], _: &Context) -> Result<Prepared> {
    let fractions: Vec<f64> = arguments[1..].iter().filter_map(|fraction| fraction.as_constant()?.as_f64()).collect();
    let of_nan = Column::doubles(vec![f64::NAN; fractions.len()]);
    let of_nan =
        OwnedValue::from(if IS_ARRAY { Percentiles::arrays(of_nan, fractions.len()) } else { of_nan }.values().get(0));
    Ok(Prepared::columns(move |columns, len| {
        let results = summarize(&columns[..1], Percentiles::new(fractions.clone(), IS_ARRAY, false));
        // NaN is left out of an array, but is its own percentile when it stands alone.
        Ok(Column::choose(&columns[0].test(|value| value.is_nan()), &Column::constant(of_nan.clone(), len), &results))
    }))
}
