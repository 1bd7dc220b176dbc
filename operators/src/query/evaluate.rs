//! Tests a batch of documents against a query.

use std::cell::OnceCell;

use aggrow_document::column::{Data, Lists, Mask, rows_of, uniform};
use aggrow_document::{Column, Kind, Name, Path, Result, Value};

use super::{FieldTest, Predicate, Test};
use crate::comparison::{Comparison, test_against};
use crate::expression::Scope;
use crate::pattern::Pattern;

/// With fewer than one row in this many undecided, it pays to gather them before the next term.
const SPARSE: usize = 8;

impl Predicate {
    /// The rows that match.
    pub fn evaluate(&self, documents: &Column) -> Result<Mask> {
        self.evaluate_in(&Scope::new(documents))
    }

    pub fn evaluate_in(&self, scope: &Scope) -> Result<Mask> {
        let documents = || scope.documents(|| self.need());
        match self {
            Self::And(terms) => still_open(terms, false, scope),
            Self::Or(terms) => Ok(!&still_open(terms, true, scope)?),
            Self::Not(inner) => Ok(!&inner.evaluate_in(scope)?),
            Self::Expr(expr) => expr.test(scope),
            Self::Field(field) if field.path.is_empty() => field.test_values(&documents()),
            Self::Field(field) => field.test_along(&documents(), &field.path),
        }
    }
}

/// The rows for which no term gives the `decisive` result.
fn still_open(terms: &[Predicate], decisive: bool, scope: &Scope) -> Result<Mask> {
    let mut open = uniform(true, scope.len());
    for term in terms {
        let results = match open.count_set_bits() {
            0 => break,
            count if term.can_fail() || count < scope.len() / SPARSE => {
                spread(&term.evaluate_in(&scope.filter(&open))?, &open)
            }
            _ => term.evaluate_in(scope)?,
        };
        open &= &if decisive { !&results } else { results };
    }
    Ok(open)
}

/// Puts the results for the `selected` rows back among all the rows, with false for the others.
pub fn spread(results: &Mask, selected: &Mask) -> Mask {
    if results.len() == selected.len() {
        return results.clone();
    }
    let mut words = vec![0u64; selected.len().div_ceil(64)];
    rows_of(selected)
        .into_iter()
        .zip(results)
        .for_each(|(row, result)| words[row as usize / 64] |= u64::from(result) << (row % 64));
    Mask::new(words.into(), 0, selected.len())
}

fn is_array(column: &Column) -> Mask {
    column.has_kind(|kind| kind == Kind::Array)
}

fn is_container(kind: Kind) -> bool {
    matches!(kind, Kind::Document | Kind::Array)
}

impl FieldTest {
    /// The rows in which `path`, followed from the values of `column`, reaches a value that passes.
    pub(super) fn test_along(&self, column: &Column, path: &[Name]) -> Result<Mask> {
        let Some((name, rest)) = path.split_first() else { return self.test_values_and_elements(column) };
        let direct = self.test_along(&column.field(name), rest)?;
        let Some(lists) = column.arrays() else { return Ok(direct) };
        let elements = lists.elements();
        let in_documents =
            &self.test_along(&elements.field(name), rest)? & &elements.has_kind(|kind| kind == Kind::Document);
        let mut results = &lists.any(&in_documents) | &(&direct & &!&is_array(column));
        if let Some(position) = Path::position(name) {
            results |= &self.test_element(&lists, position, rest)?;
        }
        Ok(results)
    }

    /// An element that the path ends at is tested as it stands, even if it is an array.
    fn test_element(&self, lists: &Lists, position: usize, rest: &[Name]) -> Result<Mask> {
        let element = lists.pick(|_, _| Some(position));
        Ok(match rest {
            [] => &self.test_values(&element)? & &element.has_kind(|kind| kind != Kind::Missing),
            _ => &self.test_along(&element, rest)? & &element.has_kind(is_container),
        })
    }

    fn test_values_and_elements(&self, column: &Column) -> Result<Mask> {
        let whole = self.test_values(column)?;
        if matches!(
            self.test,
            Test::Exists | Test::Size(_) | Test::Schema(_) | Test::ElementMatches(_) | Test::ElementPasses(_)
        ) {
            return Ok(whole);
        }
        match column.arrays() {
            Some(lists) => Ok(&whole | &lists.any(&self.test_values(lists.elements())?)),
            None => Ok(whole),
        }
    }

    pub(super) fn test_values(&self, column: &Column) -> Result<Mask> {
        let on_entries = match column.data() {
            Data::Dictionary(dictionary) => {
                dictionary.map(self.memo, |entries| self.test.apply(entries).ok().map(Column::bools))
            }
            _ => None,
        };
        on_entries.map_or_else(|| self.test.apply(column), |results| Ok(results.test(|result| result.is_truthy())))
    }
}

impl Test {
    fn apply(&self, column: &Column) -> Result<Mask> {
        let on_arrays = |test: &dyn Fn(&Lists) -> Result<Mask>| {
            column.arrays().map_or(Ok(uniform(false, column.len())), |lists| test(&lists))
        };
        Ok(match self {
            &Self::Compare(comparison, ref operand) => test_against(
                column,
                operand.get(),
                #[inline(always)]
                move |value, operand| compares(value, comparison, operand),
            ),
            Self::In(choices) => choices.find(&column.or_null()),
            Self::Regex(pattern) => matches(pattern, column)?,
            Self::Bits(bits) => column.test(|value| bits.passes(value)),
            Self::Schema(keyword) => keyword.apply(column)?,
            Self::Collated { collation, on_keys, .. } => on_keys.apply(&collation.keys(column))?,
            Self::Exists => column.has_kind(|kind| kind != Kind::Missing),
            Self::Type(kinds) => column.has_kind(|kind| kinds.contains(&kind)),
            &Self::Mod { divisor, remainder } => {
                column.test(|value| value.truncated().is_some_and(|whole| whole.wrapping_rem(divisor) == remainder))
            }
            Self::Size(size) => on_arrays(&|lists| {
                Ok(&Mask::collect_bool(lists.rows(), |row| lists.range(row).len() == *size) & &is_array(column))
            })?,
            Self::ElementPasses(predicate) => {
                on_arrays(&|lists| Ok(lists.any(&predicate.evaluate(lists.elements())?)))?
            }
            Self::ElementMatches(predicate) => on_arrays(&|lists| {
                let elements = lists.elements();
                Ok(lists
                    .any(&(&predicate.evaluate(&arrays_as_documents(elements))? & &elements.has_kind(is_container))))
            })?,
        })
    }
}

pub(crate) fn matches(pattern: &Pattern, column: &Column) -> Result<Mask> {
    if let (Data::String(strings), Some(_)) = (column.data(), column.kind())
        && let Some((candidates, are_sure)) = pattern.screen(strings)
    {
        let candidates = &candidates & &column.has_kind(|kind| kind == Kind::String);
        if are_sure {
            return Ok(candidates);
        }
        return Ok(spread(&matches_one_by_one(pattern, &column.filter(&candidates))?, &candidates));
    }
    matches_one_by_one(pattern, column)
}

fn matches_one_by_one(pattern: &Pattern, column: &Column) -> Result<Mask> {
    let failure = OnceCell::new();
    let results = column.test(|value| match value {
        Value::String(text) | Value::Symbol(text) => {
            failure.get().is_none() && pattern.matches(text).map_err(|error| failure.set(error)).unwrap_or(false)
        }
        Value::Regex(regex) => pattern.is_spelt(regex),
        _ => false,
    });
    match (failure.into_inner(), column.data()) {
        (None, _) => Ok(results),
        // The entry at fault may be one that no row uses.
        (Some(_), Data::Dictionary(_)) => matches(pattern, &column.flatten()),
        (Some(error), _) => Err(error),
    }
}

/// A query compares only within a type's rank, except with MinKey and MaxKey. Missing counts as null.
#[inline(always)]
pub(super) fn compares(value: Value, comparison: Comparison, operand: Value) -> bool {
    let value = value.or_null();
    let is_comparable = match operand {
        Value::MinKey | Value::MaxKey => true,
        _ => (value.kind().rank() == operand.kind().rank()) & (value.is_nan() == operand.is_nan()),
    };
    is_comparable & comparison.holds(value, operand)
}

fn arrays_as_documents(column: &Column) -> Column {
    if !is_array(column).has_true() {
        return column.clone();
    }
    column
        .values()
        .iter()
        .map(|value| if let Value::Array(array) = value { Value::Document(array) } else { value })
        .collect()
}
