//! Other ways to write a variant, which mean the same in aggrow and which mongod runs as its manual says.

use aggrow::{Kind, Value};

use crate::examples::{Example, Family};
use crate::tree::Tree;

pub fn respelt(example: &Example, variant: &Tree) -> Option<Tree> {
    let respelt = match example.family {
        Family::Window => with_lowest_bound_raised(variant),
        Family::Stage if example.operator == "$group" => with_id_spelt_out(variant)?,
        _ => return None,
    };
    (respelt != *variant).then_some(respelt)
}

/// Both bounds reach back to the start of a partition, but mongod overflows as it negates the lower.
fn with_lowest_bound_raised(call: &Tree) -> Tree {
    let is_bound =
        |place: &Vec<usize>| place.starts_with(&[1, 0]) && call.at(place).value().as_whole() == Some(i32::MIN.into());
    call.places()
        .iter()
        .filter(|place| is_bound(place))
        .fold(call.clone(), |call, place| call.with(place, Value::Int(-i32::MAX).into()))
}

/// aggrow also takes `_id: {a: 1}`, which the first versions of MongoDB read as `_id: {a: "$a"}`.
fn with_id_spelt_out(group: &Tree) -> Option<Tree> {
    let Tree::Document(keys) = group.get("$group").get("_id") else { return None };
    let spelt = |(name, value): &(String, Tree)| {
        let is_flag = value.kind().is_number() || value.kind() == Kind::Bool;
        (name.clone(), if is_flag { Tree::text(&format!("${name}")) } else { value.clone() })
    };
    Some(group.with(&[0, 0], Tree::Document(keys.iter().map(spelt).collect())))
}
