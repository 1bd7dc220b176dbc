//! Inequalities that narrow a join's candidates. They work on abbreviated values, so the exact test still follows.

use std::fmt;

use aggrow_document::{Column, Need, Result};

use super::condition::sides;
use crate::collation::Collation;
use crate::expression::{Expr, Scope};
use crate::query::Predicate;
use crate::sort::abbreviate;

/// A foreign value that must lie between local ones.
#[derive(Clone, Debug)]
pub struct Band {
    foreign: Expr,
    lowest: Option<Expr>,
    highest: Option<Expr>,
}

impl Band {
    /// The band that the terms of a correlated `$match` imply, with two ends if any has both.
    pub fn of<'a>(terms: impl Iterator<Item = &'a Predicate>) -> Option<Self> {
        let mut bands: Vec<Self> = Vec::new();
        for sides in terms.filter_map(sides).filter(|sides| !sides.foreign.can_fail()) {
            let is_lowest = match sides.operator {
                "$gt" | "$gte" => !sides.is_local_first,
                "$lt" | "$lte" => sides.is_local_first,
                _ => continue,
            };
            let at = bands.iter().position(|band| band.foreign.to_string() == sides.foreign.to_string());
            let at = at.unwrap_or_else(|| {
                bands.push(Self { foreign: sides.foreign, lowest: None, highest: None });
                bands.len() - 1
            });
            if is_lowest { &mut bands[at].lowest } else { &mut bands[at].highest }.get_or_insert(sides.local);
        }
        bands.into_iter().min_by_key(|band| band.lowest.is_none() || band.highest.is_none())
    }

    pub fn add_foreign_need(&self, need: &mut Need) {
        self.foreign.add_need(&Need::Whole, need);
    }

    /// A number for each foreign document, which is never lower for a higher value.
    pub fn ranks(&self, documents: &Column, collation: &Collation) -> Result<Vec<u64>> {
        Ok(abbreviate(&collation.keys(&self.foreign.evaluate(&Scope::new(documents))?), false))
    }

    /// The lowest and highest rank that each local document can match. An end that fails is left to the exact test.
    pub fn limits(&self, scope: &Scope, collation: &Collation) -> Vec<[u64; 2]> {
        let ranks = |end: &Option<Expr>, open: u64| match end.as_ref().map(|end| end.evaluate(scope)) {
            Some(Ok(values)) => abbreviate(&collation.keys(&values), false),
            _ => vec![open; scope.len()],
        };
        ranks(&self.lowest, 0).into_iter().zip(ranks(&self.highest, u64::MAX)).map(Into::into).collect()
    }
}

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.foreign.fmt(f)
    }
}
