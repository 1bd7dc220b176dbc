//! Where MongoDB defines the order of a pipeline's documents.

use crate::tree::Tree;

/// The stages after which the order is undefined.
pub const SHUFFLING: [&str; 8] =
    ["$group", "$sortByCount", "$setWindowFields", "$fill", "$densify", "$unionWith", "$merge", "$out"];
/// The stages whose results may depend on the order.
pub const ORDERED: [&str; 8] =
    ["$limit", "$skip", "$group", "$sortByCount", "$bucket", "$bucketAuto", "$facet", "$merge"];

/// Whether the results are in a defined order, or `None` if even which they are is undefined.
///
/// A sort defines the order if it includes `n`, which generated pipelines keep different in every document.
pub fn is_defined(pipeline: &Tree) -> Option<bool> {
    pipeline.children().into_iter().try_fold(true, |is_defined, stage| match stage.operator().unwrap_or_default() {
        name if ORDERED.contains(&name) && !is_defined => None,
        "$sort" => Some(*stage.get("$sort").get("n") != Tree::MISSING),
        name => Some(is_defined && !SHUFFLING.contains(&name)),
    })
}
