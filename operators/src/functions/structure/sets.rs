//! Operators that treat arrays as sets.

use aggrow_document::column::Mask;
use aggrow_document::{Column, Kind, Result, Value, ensure};

use super::keys::{Keys, Sets, sort_distinct};
use super::lists::{Arrays, pick_arrays};
use crate::collation::Collation;
use crate::expression::operator::{Kernel, Operator, Signature};
use crate::expression::{Context, Expr};
use crate::functions::scalars::constants::gather_constants;

pub const OPERATORS: &[Operator] = &[
    Operator::new("$setUnion", Signature::ANY, Kernel::Collated(union))
        .stopping_at_null()
        .rewriting(|sets, context| gather_constants("$setUnion", sets, context)),
    Operator::new("$setIntersection", Signature::ANY, Kernel::Collated(intersection))
        .stopping_at_null()
        .rewriting(|sets, context| gather_constants("$setIntersection", sets, context)),
    Operator::new("$setDifference", Signature::exactly(2), Kernel::Collated(difference)),
    Operator::new("$setEquals", Signature::ANY, Kernel::Collated(are_equal))
        .unfolded()
        .rewriting(|sets, context| check_equals(sets, context)),
    Operator::new("$setIsSubset", Signature::exactly(2), Kernel::Collated(is_subset))
        .rewriting(|pair, context| check_subset(pair, context)),
    Operator::new(
        "$anyElementTrue",
        Signature::exactly(1),
        Kernel::Columns(|only| has_element("$anyElementTrue", 17041, &only[0], true).map(Column::bools)),
    ),
    Operator::new(
        "$allElementsTrue",
        Signature::exactly(1),
        Kernel::Columns(|only| {
            has_element("$allElementsTrue", 17040, &only[0], false).map(|has_false| Column::bools(!&has_false))
        }),
    ),
];

/// The type that MongoDB's optimizer takes a set to have.
fn constant_kind(set: &Expr, context: &Context) -> Kind {
    set.as_constant().filter(|_| context.is_optimized()).map_or(Kind::Array, Value::kind)
}

fn check_equals(sets: &[Expr], context: &Context) -> Result<()> {
    ensure!(sets.len() >= 2, 17045, "$setEquals needs at least two arguments");
    for kind in sets.iter().map(|set| constant_kind(set, context)) {
        ensure!(kind == Kind::Array, 5887502, "$setEquals takes an array, not {kind}");
    }
    Ok(())
}

fn check_subset(pair: &[Expr], context: &Context) -> Result<()> {
    let kind = constant_kind(&pair[1], context);
    ensure!(kind == Kind::Array || pair[0].as_constant().is_some(), 17311, "$setIsSubset takes an array, not {kind}");
    Ok(())
}

/// Whether all the arguments are arrays in this row, as opposed to a null coming before anything else.
fn are_arrays(all: &[Arrays], row: usize, operator: &str, code: i32) -> Result<bool> {
    let stop = all.iter().find(|arrays| !arrays.is_array().value(row));
    stop.map_or(Ok(true), |arrays| arrays.nullable(row, operator, code).map(|_| false))
}

fn union(columns: &[Column], collation: &Collation) -> Result<Column> {
    let (all, elements) = Arrays::pooled(columns);
    let (keys, mut set) = (Keys::new(&elements, collation), Vec::new());
    pick_arrays(&elements, columns.first().map_or(1, Column::len), |row, picked| {
        if !are_arrays(&all, row, "$setUnion", 17043)? {
            return Ok(false);
        }
        all.iter().for_each(|arrays| set.extend(arrays.range(row)));
        sort_distinct(&mut set, &keys);
        picked.append(&mut set);
        Ok(true)
    })
}

fn intersection(columns: &[Column], collation: &Collation) -> Result<Column> {
    let (all, elements) = Arrays::pooled(columns);
    let keys = Keys::new(&elements, collation);
    let sets: Vec<Sets> = all.iter().map(|arrays| Sets::new(arrays, &keys)).collect();
    let (mut held, mut next) = (Vec::new(), Vec::new());
    pick_arrays(&elements, columns.first().map_or(1, Column::len), |row, picked| {
        if !are_arrays(&all, row, "$setIntersection", 17047)? {
            return Ok(false);
        }
        let mut common = sets.first().map_or(&[][..], |first| first.members(row));
        for members in sets.iter().skip(1).map(|set| set.members(row)) {
            // Of two equal elements, the one in the smaller set is kept.
            let (smaller, larger) = if members.len() < common.len() { (members, common) } else { (common, members) };
            next.clear();
            next.extend(smaller.iter().filter(|&&member| contains(larger, member, &keys)));
            std::mem::swap(&mut held, &mut next);
            common = &held;
        }
        picked.extend_from_slice(common);
        Ok(true)
    })
}

#[inline]
fn contains(sorted: &[u32], wanted: u32, keys: &Keys) -> bool {
    sorted.binary_search_by(|&member| keys.compare(member, wanted)).is_ok()
}

fn difference(pair: &[Column], collation: &Collation) -> Result<Column> {
    let (left, right) = (Arrays::new(&pair[0]), Arrays::new(&pair[1]));
    let (left_keys, right_keys) = (Keys::new(left.elements(), collation), Keys::new(right.elements(), collation));
    let (kept, removed) = (Sets::new(&left, &left_keys), Sets::new(&right, &right_keys));
    pick_arrays(left.elements(), left.rows(), |row, picked| {
        if left.is_nullish(row) || right.is_nullish(row) {
            return Ok(false);
        }
        left.required(row, "$setDifference", 17048)?;
        right.required(row, "$setDifference", 17049)?;
        let start = picked.len();
        picked.extend(kept.members(row).iter().filter(|&&member| removed.find(row, &left_keys, member).is_none()));
        picked[start..].sort_unstable();
        Ok(true)
    })
}

fn are_equal(columns: &[Column], collation: &Collation) -> Result<Column> {
    let (all, elements) = Arrays::pooled(columns);
    let keys = Keys::new(&elements, collation);
    let sets: Vec<Sets> = all.iter().map(|arrays| Sets::new(arrays, &keys)).collect();
    let holds = |row| {
        all[0].required(row, "$setEquals", 17044)?;
        for (arrays, set) in all.iter().zip(&sets).skip(1) {
            arrays.required(row, "$setEquals", 17044)?;
            let (first, other) = (sets[0].members(row), set.members(row));
            if first.len() != other.len() || first.iter().zip(other).any(|(&a, &b)| keys.compare(a, b).is_ne()) {
                return Ok(false);
            }
        }
        Ok(true)
    };
    (0..columns[0].len()).map(holds).collect::<Result<_>>().map(Column::bools)
}

fn is_subset(pair: &[Column], collation: &Collation) -> Result<Column> {
    let (left, right) = (Arrays::new(&pair[0]), Arrays::new(&pair[1]));
    let (left_keys, right_keys) = (Keys::new(left.elements(), collation), Keys::new(right.elements(), collation));
    let supersets = Sets::new(&right, &right_keys);
    let holds = |row| {
        let mut elements = left.required(row, "$setIsSubset", 17046)?;
        right.required(row, "$setIsSubset", 17042)?;
        Ok(elements.all(|element| supersets.find(row, &left_keys, element).is_some()))
    };
    (0..left.rows()).map(holds).collect::<Result<_>>().map(Column::bools)
}

fn has_element(operator: &str, code: i32, column: &Column, truth: bool) -> Result<Mask> {
    let arrays = Arrays::new(column);
    arrays.check(operator, code, |_| false)?;
    Ok(arrays.any(&arrays.elements().test(|element| element.is_truthy() == truth)))
}
