//! Small collections, from tidy ones that make typed columns to untidy ones that make dynamic columns.

use aggrow::Value;
use aggrow_document::Decimal;
use fastrand::Rng;

use crate::case::Collections;
use crate::documents::{FIELDS, document, pick, usual};
use crate::probes::Probe;
use crate::tree::Tree;

pub const MAIN: &str = "c";
pub const OTHER: &str = "other";

/// How far a value may be from what its field usually holds. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Oddity {
    None,
    Nullish,
    OtherNumber,
    OtherField,
    Boundary,
}

const ODDITIES: [Oddity; 5] =
    [Oddity::None, Oddity::Nullish, Oddity::OtherNumber, Oddity::OtherField, Oddity::Boundary];

pub fn generate(random: &mut Rng, probes: &[Probe]) -> Collections {
    let (worst, share) = (random.usize(..ODDITIES.len()), pick(random, &[0.03, 0.1, 0.3]));
    let mut collection = |name: &str, sizes: &[usize]| {
        let rows = pick(random, sizes);
        let mut value = |field: &str| {
            let value = usual(random, field);
            Spoiler { random, probes, oddities: &ODDITIES[..=worst], share }.spoil(value)
        };
        (name.into(), (0..rows).map(|row| document(row, &mut value)).collect())
    };
    [collection(MAIN, &[0, 1, 3, 5, 8, 8, 12, 12, 20, 20, 70]), collection(OTHER, &[0, 4, 7, 7, 12])].into()
}

struct Spoiler<'a> {
    random: &'a mut Rng,
    probes: &'a [Probe],
    oddities: &'a [Oddity],
    /// The share of values that are odd.
    share: f64,
}

impl Spoiler<'_> {
    fn spoil(&mut self, tree: Tree) -> Tree {
        let oddity = if self.random.f64() < self.share { pick(self.random, self.oddities) } else { Oddity::None };
        match (oddity, tree) {
            (Oddity::Nullish, _) => pick(self.random, &[Tree::MISSING, Value::Null.into()]),
            (Oddity::OtherNumber, tree) if tree.value().is_number() => {
                let whole = tree.value().truncated().unwrap_or_default();
                let kinds = [
                    Value::integer(whole),
                    Value::Long(whole),
                    Value::Double(whole as f64),
                    Value::Decimal(Decimal::from(whole)),
                ];
                pick(self.random, &kinds).into()
            }
            (Oddity::OtherField, _) => {
                let field = pick(self.random, &FIELDS);
                usual(self.random, field)
            }
            (Oddity::Boundary, _) => self.probes[self.random.usize(..self.probes.len())].value.clone(),
            (_, Tree::Array(items)) => Tree::Array(
                items.into_iter().map(|item| self.spoil(item)).filter(|item| *item != Tree::MISSING).collect(),
            ),
            (_, Tree::Document(mut fields)) => {
                if self.oddities.contains(&Oddity::OtherField) && self.random.f64() < self.share {
                    fields.reverse();
                }
                Tree::document(fields.iter().map(|(name, value)| (name.as_str(), self.spoil(value.clone()))))
            }
            (_, leaf) => leaf,
        }
    }
}
