//! Decides a query for many documents at once from their statistics.

use aggrow_document::column::Field;
use aggrow_document::order::compare;
use aggrow_document::{Bounds, Column, Kind, OwnedValue, Path, Statistics, Value};

use super::evaluate::compares;
use super::{FieldTest, Predicate, Test};
use crate::comparison::Comparison;

impl Predicate {
    /// The terms that the statistics leave to be tested, or `None` if they prove that no document matches.
    pub fn undecided(&self, statistics: &dyn Statistics) -> Option<Self> {
        let mut open = Vec::new();
        for term in self.clone().into_terms() {
            match term.decide(statistics) {
                Some(false) => return None,
                Some(true) => {}
                None => open.push(term),
            }
        }
        Some(Self::all(open))
    }

    /// The result that all of the documents have, if the statistics prove that they have the same.
    pub fn decide(&self, statistics: &dyn Statistics) -> Option<bool> {
        match self {
            Self::And(terms) => decide_terms(terms, false, statistics),
            Self::Or(terms) => decide_terms(terms, true, statistics),
            Self::Not(inner) => inner.decide(statistics).map(|result| !result),
            Self::Expr(expr) => expr.as_constant().map(Value::is_truthy),
            Self::Field(field) => field.decide(statistics),
        }
    }
}

fn decide_terms(terms: &[Predicate], decisive: bool, statistics: &dyn Statistics) -> Option<bool> {
    let mut result = Some(!decisive);
    for term in terms {
        match term.decide(statistics) {
            Some(decided) if decided == decisive => return Some(decisive),
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

impl FieldTest {
    fn decide(&self, statistics: &dyn Statistics) -> Option<bool> {
        if let Test::ElementMatches(inner) | Test::ElementPasses(inner) = &self.test {
            return self.rules_out_elements(inner, statistics).then_some(false);
        }
        let bounds = statistics.bounds(&self.path)?;
        if bounds.exceptions.iter().any(|(values, rest)| self.may_pass_within(values, rest)) {
            return None;
        }
        let passes_gap = |gap| self.test_values(&Column::constant(gap, 1)).map(|results| results.has_true());
        let gaps_may_pass = bounds.has_gaps && (passes_gap(Value::Missing).ok()? || passes_gap(Value::Null).ok()?);
        if gaps_may_pass || (bounds.has_arrays && self.may_pass_array()) {
            return None;
        }
        let Some((low, high)) = &bounds.range else { return Some(false) };
        let may_equal = |operand: &OwnedValue| {
            may_compare(low.get(), high.get(), Comparison::EQ, operand.get())
                && statistics.may_contain(&self.path, operand.get())
        };
        let in_range = match &self.test {
            Test::Compare(comparison, operand) if all_compare(&bounds, *comparison, operand.get()) => {
                return Some(true);
            }
            Test::Compare(Comparison::EQ, operand) => may_equal(operand),
            Test::Compare(comparison, operand) => {
                return (!may_compare(low.get(), high.get(), *comparison, operand.get())).then_some(false);
            }
            Test::In(operands) => operands.iter().any(may_equal),
            Test::Exists => return bounds.is_regular().then_some(true),
            _ => return None,
        };
        let any_listed_passes =
            |values: Column| self.test_values(&values).ok().is_none_or(|results| results.has_true());
        (!in_range || !statistics.distinct_values(&self.path).is_none_or(any_listed_passes)).then_some(false)
    }

    fn may_pass_within(&self, values: &Column, rest: &Path) -> bool {
        let holder = Path::from_iter(["value".into()]);
        let documents = Column::documents(values.len(), vec![Field::stored(holder[0].clone(), values.clone())]);
        let test = Predicate::Field(Self { path: holder.join(rest), ..self.clone() });
        test.evaluate(&documents).ok().is_none_or(|results| results.has_true())
    }

    /// Whether the test can pass on an array as a whole, of which statistics say nothing.
    fn may_pass_array(&self) -> bool {
        let reaches_arrays = |operand: &OwnedValue| matches!(operand.kind(), Kind::Array | Kind::MinKey | Kind::MaxKey);
        match &self.test {
            Test::Compare(_, operand) => reaches_arrays(operand),
            Test::In(operands) => operands.iter().any(reaches_arrays),
            _ => true,
        }
    }

    /// No element can meet all the conditions if no element meets one of them.
    fn rules_out_elements(&self, conditions: &Predicate, statistics: &dyn Statistics) -> bool {
        match conditions {
            Predicate::And(terms) => terms.iter().any(|term| self.rules_out_elements(term, statistics)),
            Predicate::Field(field) => {
                Self { path: self.path.join(&field.path), ..field.clone() }.decide(statistics) == Some(false)
            }
            _ => false,
        }
    }
}

fn may_compare(low: Value, high: Value, comparison: Comparison, operand: Value) -> bool {
    let holds = |value| compares(value, comparison, operand);
    let is_between = compare(low, operand).is_le() && compare(operand, high).is_le();
    holds(low) || holds(high) || (comparison.equal && (is_between || operand.is_nan()))
}

/// The bounds of doubles leave out NaN, so they never prove that all values compare.
fn all_compare(bounds: &Bounds, comparison: Comparison, operand: Value) -> bool {
    let holds = |bound: &OwnedValue| bound.kind() != Kind::Double && compares(bound.get(), comparison, operand);
    bounds.is_regular() && bounds.range.as_ref().is_some_and(|(low, high)| holds(low) && holds(high))
}
