//! How alike two vectors are.

use std::borrow::Cow;

use aggrow_document::column::{Lists, Mask, ScalarBuffer, Values};
use aggrow_document::{Column, Kind, Result, Value, ensure, fail};

use super::convert::binary::ByteOrder;
use super::rows::Nulls;
use super::vector;
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::expression::{Context, Expr};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$similarityCosine", VECTORS, Kernel::Columns(|all| compare(all, cosine, centred_score)))
        .unoptimized(),
    Operator::new("$similarityDotProduct", VECTORS, Kernel::Columns(|all| compare(all, dot_product, centred_score)))
        .unoptimized(),
    Operator::new("$similarityEuclidean", VECTORS, Kernel::Columns(|all| compare(all, distance, distance_score)))
        .unoptimized(),
];

const VECTORS: Signature = Signature::Custom(parse);

fn dot_product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b)
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    let add = |[ab, aa, bb]: [f64; 3], (a, b): (&f64, &f64)| [ab + a * b, aa + a * a, bb + b * b];
    let [ab, aa, bb] = a.iter().zip(b).fold([0.0; 3], add);
    let magnitudes = aa.sqrt() * bb.sqrt();
    if magnitudes == 0.0 { 0.0 } else { ab / magnitudes }
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + (a - b) * (a - b)).sqrt()
}

fn centred_score(similarity: f64) -> f64 {
    (1.0 + similarity) / 2.0
}

fn distance_score(distance: f64) -> f64 {
    1.0 / (1.0 + distance)
}

/// Reads `[a, b]` or `{vectors: [a, b], score: flag}` as the two vectors and the flag.
fn parse(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    let (mut vectors, mut score) = (Vec::new(), Value::Bool(false));
    match operand {
        Value::Array(items) => vectors = items.values().collect(),
        Value::Document(arguments) => {
            for argument in arguments.entries() {
                match argument {
                    ("vectors", Value::Array(items)) => vectors = items.values().collect(),
                    ("vectors", other) => fail!(10413205, "the vectors of {name} must be an array, not {other}"),
                    ("score", flag @ Value::Bool(_)) => score = flag,
                    ("score", other) => fail!(10413206, "the score of {name} must be a boolean, not {other}"),
                    (unknown, _) => fail!(10413207, "{name} has no argument '{unknown}'; it takes vectors, score"),
                }
            }
        }
        _ => fail!(10413208, "{name} needs an array or a document, not {}", operand.kind()),
    }
    ensure!(vectors.len() == 2, 10413209, "{name} takes exactly 2 vectors, not {}", vectors.len());
    vectors.into_iter().chain([score]).map(|argument| Expr::parse_operand(argument, context)).collect()
}

fn compare(columns: &[Column], measure: fn(&[f64], &[f64]) -> f64, score: fn(f64) -> f64) -> Result<Column> {
    let (left, right) = (Vectors::new(&columns[0]), Vectors::new(&columns[1]));
    let is_scored = columns[2].as_constant().is_some_and(Value::is_truthy);
    let (mut results, mut nulls) = (vec![0.0; columns[0].len()], Nulls::default());
    for (row, result) in results.iter_mut().enumerate() {
        if left.outline(row).is_nullish() || right.outline(row).is_nullish() {
            nulls.add(row);
            continue;
        }
        let (a, b) = (left.get(row)?, right.get(row)?);
        ensure!(a.len() == b.len(), 10413202, "cannot compare vectors of {} and {} elements", a.len(), b.len());
        ensure!(left.is_numeric(row), 10413203, "the first vector has an element that is not a number");
        ensure!(right.is_numeric(row), 10413204, "the second vector has an element that is not a number");
        *result = if is_scored { score(measure(&a, &b)) } else { measure(&a, &b) };
    }
    Ok(nulls.apply(Column::doubles(results)))
}

/// A column of vectors, with the elements of all its arrays as one run of doubles.
struct Vectors {
    outlines: Values,
    lists: Lists,
    numbers: ScalarBuffer<f64>,
    /// The rows with an element that is not a number.
    faulty: Mask,
    /// A constant is held as one row.
    last_row: usize,
}

impl Vectors {
    fn new(column: &Column) -> Self {
        let column = if column.as_constant().is_some() { column.slice(0, 1) } else { column.clone() };
        let lists = column.arrays().unwrap_or_else(|| Lists::new(vec![0; column.len() + 1], Column::missing(0)));
        let elements = lists.elements().outline();
        let numbers = ScalarBuffer::from(elements.map_to_words(|element| coordinate(element).to_bits()));
        let faulty = lists.any(&elements.has_kind(|kind| !kind.is_number() && kind != Kind::Bool));
        let (outlines, last_row) = (column.outline().values(), column.len().saturating_sub(1));
        Self { outlines, lists, numbers: numbers.into_inner().into(), faulty, last_row }
    }

    fn outline(&self, row: usize) -> Value<'_> {
        self.outlines.get(row.min(self.last_row))
    }

    fn get(&self, row: usize) -> Result<Cow<'_, [f64]>> {
        match self.outline(row) {
            Value::Array(_) => Ok(Cow::Borrowed(&self.numbers[self.lists.range(row.min(self.last_row))])),
            Value::Binary(vector::SUBTYPE, bytes) => {
                Ok(vector::unpack(bytes, ByteOrder::Little)?.into_iter().map(coordinate).collect())
            }
            other => fail!(10413200, "a vector must be an array or binary data of subtype 9, not {}", other.kind()),
        }
    }

    fn is_numeric(&self, row: usize) -> bool {
        !self.faulty.value(row.min(self.last_row))
    }
}

#[inline(always)]
fn coordinate(element: Value) -> f64 {
    element.as_f64().unwrap_or_else(|| element.is_truthy().into())
}
