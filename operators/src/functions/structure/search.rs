//! Looks for a value in an array.

use std::ops::Range;

use aggrow_document::column::Mask;
use aggrow_document::{Column, Kind, Result, Value, ensure, error};

use super::keys::{Keys, Sets};
use super::lists::{Arrays, or_null};
use crate::choices::Choices;
use crate::collation::Collation;
use crate::comparison::{Comparison, compare_each};
use crate::expression::operator::{Kernel, Operator, Prepared, Signature};
use crate::expression::{Context, Expr};
use crate::functions::as_int;

pub const OPERATORS: &[Operator] = &[
    Operator::new("$in", Signature::exactly(2), Kernel::Prepared(prepare_in)),
    Operator::new("$indexOfArray", Signature::Positional(2, 4), Kernel::Collated(index_of))
        .guarded_by(1)
        .rewriting(|arguments, context| if context.is_optimized() { check_constant_array(arguments) } else { Ok(()) }),
];

/// Finds each row's needle among some of that row's elements.
struct Search<'a> {
    keys: &'a Keys,
    needles: Keys,
    /// Sorting repays only for arrays that are searched many times.
    sets: Option<Sets<'a>>,
}

impl<'a> Search<'a> {
    fn new(arrays: &'a Arrays, keys: &'a Keys, needles: &Column, collation: &Collation) -> Self {
        Self { keys, needles: Keys::new(needles, collation), sets: arrays.is_shared().then(|| Sets::new(arrays, keys)) }
    }

    #[inline]
    fn find(&self, row: usize, mut among: Range<u32>) -> Option<u32> {
        if let Some(sets) = &self.sets {
            among.start = among.start.max(sets.find(row, &self.needles, row as u32)?);
        }
        among.find(|&element| self.keys.compare_to(element, &self.needles, row as u32).is_eq())
    }
}

fn prepare_in(pair: &[Expr], context: &Context) -> Result<Prepared> {
    let collation = context.collation().clone();
    let Some(Value::Array(items)) = pair[1].as_constant() else {
        return Ok(Prepared::columns(move |pair, _| is_in(pair, &collation)));
    };
    let choices = Choices::new(items.values().map(|item| collation.key(item)).collect());
    Ok(Prepared::columns(move |pair, _| Ok(Column::bools(choices.find(&collation.keys(&pair[0]))))))
}

fn is_in(pair: &[Column], collation: &Collation) -> Result<Column> {
    let arrays = Arrays::new(&pair[1]);
    arrays.check("$in", 40081, |_| false)?;
    if let Some(needle) = pair[0].as_constant() {
        let is_equal = compare_each(&collation.keys(arrays.elements()), Comparison::EQ, collation.key(needle).get());
        return Ok(Column::bools(arrays.any(&is_equal)));
    }
    let keys = Keys::new(arrays.elements(), collation);
    let search = Search::new(&arrays, &keys, &pair[0], collation);
    Ok(Column::bools(Mask::collect_bool(arrays.rows(), |row| search.find(row, arrays.range(row)).is_some())))
}

/// A constant null makes the whole call one.
fn check_constant_array(arguments: &mut [Expr]) -> Result<()> {
    let is_folded = arguments.iter().all(|argument| argument.as_constant().is_some());
    let kind = arguments[0].as_constant().map_or(Kind::Array, Value::kind);
    ensure!(is_folded || kind == Kind::Array || kind.is_nullish(), 50809, "$indexOfArray takes an array, not {kind}");
    if kind.is_nullish() {
        arguments.fill(Expr::constant(Value::Null));
    }
    Ok(())
}

fn index_of(arguments: &[Column], collation: &Collation) -> Result<Column> {
    let arrays = Arrays::new(&arguments[0]);
    let keys = Keys::new(arrays.elements(), collation);
    let search = Search::new(&arrays, &keys, &arguments[1], collation);
    let bounds: Vec<_> = arguments[2..].iter().map(|column| column.outline().values()).collect();
    let index = |row| {
        let Some(range) = arrays.nullable(row, "$indexOfArray", 40090)? else { return Ok(0) };
        let bound = |which: usize, default| {
            let given = bounds.get(which).map(|values| position(values.get(row))).transpose()?;
            Result::<u32>::Ok(given.map_or(default, |given| range.end.min(range.start.saturating_add(given))))
        };
        let found = search.find(row, bound(0, range.start)?..bound(1, range.end)?);
        Ok(found.map_or(-1, |element| (element - range.start) as i32))
    };
    Ok(or_null(arrays.is_array(), &Column::ints((0..arrays.rows()).map(index).collect::<Result<Vec<_>>>()?)))
}

fn position(bound: Value) -> Result<u32> {
    let whole = as_int(bound).ok_or_else(|| error!(9711600, "a bound of $indexOfArray must fit an int: {bound}"))?;
    whole.try_into().map_err(|_| error!(9711601, "a bound of $indexOfArray cannot be negative: {bound}"))
}
