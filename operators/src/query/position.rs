//! Which element of an array a query matched: the expressions that `find`'s `$` and `$elemMatch` are written with.

use aggrow_document::column::{Lists, Mask};
use aggrow_document::{Column, Name, Path, Result, Value, ensure, fail};
use bumpalo::Bump;

use super::{FieldTest, Predicate, Test};
use crate::comparison::Comparison;
use crate::expression::operator::{Kernel, Prepared, Signature};
use crate::expression::{Context, Expr, Operator};
use crate::options::document;

/// They are no part of the documented language.
pub const INTERNAL_OPERATORS: &[Operator] = &[
    Operator::new("$_matchedPosition", Signature::Custom(parse), Kernel::Prepared(matched_position)).unfolded(),
    Operator::new("$_matchedElement", Signature::Positional(2, 2), Kernel::Rows(matched_element)).unfolded(),
];

/// The arguments are the query, and the document that it looks at.
fn parse(_: &str, query: Value, context: &Context) -> Result<Vec<Expr>> {
    Predicate::parse(document(query, 2)?, context)?;
    Ok(vec![Expr::constant(query), Expr::Path(Path::default())])
}

/// Gives a position, or missing. As in MongoDB, the last test that matched an element decides.
fn matched_position(arguments: &[Expr], context: &Context) -> Result<Prepared> {
    let query = document(arguments[0].as_constant().unwrap_or(Value::Missing), 2)?;
    let mut tests: Vec<FieldTest> =
        Predicate::parse(query, context)?.into_terms().into_iter().flat_map(telling).collect();
    tests.sort_by(|a, b| (a.test.rank(), &a.path[..]).cmp(&(b.test.rank(), &b.path[..])));
    Ok(Prepared::columns(move |columns, len| {
        let mut positions = vec![Value::Missing; len];
        tests.iter().try_for_each(|test| test.note_positions(&columns[1], &test.path, &mut positions))?;
        Ok(positions.into_iter().collect())
    }))
}

/// The test of a term that tells a position. An `$or` does so only if it is an `$in` at heart.
fn telling(term: Predicate) -> Option<FieldTest> {
    match term {
        Predicate::Field(field) if !matches!(field.test, Test::Size(_) | Test::Schema(_)) => Some(field),
        Predicate::Or(terms) => {
            let equality = |term| match term {
                Predicate::Field(FieldTest { path, test: Test::Compare(Comparison::EQ, value), .. }) => {
                    Some((path, value))
                }
                _ => None,
            };
            let (paths, values): (Vec<_>, Vec<_>) = terms.into_iter().map(equality).collect::<Option<_>>()?;
            let path = paths.first().filter(|first| paths.iter().all(|path| path == *first))?;
            telling(Predicate::field(path, Test::one_of(values)))
        }
        _ => None,
    }
}

impl Test {
    /// The order in which MongoDB tries the terms of a query.
    fn rank(&self) -> u8 {
        match self {
            Self::ElementMatches(_) => 0,
            Self::ElementPasses(_) => 1,
            Self::Compare(Comparison::EQ, _) => 2,
            Self::Compare(Comparison::LTE, _) => 3,
            Self::Compare(Comparison::LT, _) => 4,
            Self::Compare(Comparison::GT, _) => 5,
            Self::Compare(..) => 6,
            Self::Regex(_) => 7,
            Self::Mod { .. } => 8,
            Self::Exists => 9,
            Self::In(_) => 10,
            Self::Collated { written, .. } => written.rank(),
            Self::Bits(_) | Self::Type(_) | Self::Size(_) | Self::Schema(_) => 11,
        }
    }
}

impl FieldTest {
    /// Notes, for each row, the first element that passes in the first array along `path`.
    fn note_positions(&self, column: &Column, path: &[Name], positions: &mut [Value]) -> Result<()> {
        if let Some((name, rest)) = path.split_first() {
            self.note_positions(&column.field(name), rest, positions)?;
        }
        let is_indexed = path.first().is_some_and(|name| Path::position(name).is_some());
        let Some(lists) = column.arrays().filter(|_| !is_indexed) else { return Ok(()) };
        let passes = self.test_each(lists.elements(), path)?;
        for (row, position) in positions.iter_mut().enumerate() {
            if let Some(first) = lists.range(row).position(|element| passes.value(element)) {
                *position = Value::Int(first as i32);
            }
        }
        Ok(())
    }

    /// Tests each element as if it were the only one in its array.
    fn test_each(&self, elements: &Column, path: &[Name]) -> Result<Mask> {
        if path.is_empty()
            && matches!(self.test, Test::Compare(..) | Test::In(_) | Test::Type(_) | Test::Collated { .. })
        {
            return self.test_values(elements);
        }
        let alone = Lists::new(Vec::from_iter(0..=elements.len() as u32), elements.clone());
        self.test_along(&alone.into(), path)
    }
}

/// An array of just the element at a position.
fn matched_element<'a>(arguments: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    let (Value::Array(elements), Some(position)) = (arguments[0], arguments[1].as_integer()) else {
        fail!(51246, "the positional $ needs a filter that matches an element of an array");
    };
    let element = elements.values().nth(position as usize);
    ensure!(element.is_some(), 51247, "the filter matched element {position}, which the projected array lacks");
    Ok(crate::functions::new_array(element, arena))
}
