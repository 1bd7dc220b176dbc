//! Tells projections where the fields that they drop must keep their places, which decides the order of later ones.

use aggrow_operators::ReplaceRoot;
use aggrow_operators::expression::Expr;

use crate::{Action, Stage};

/// Introduces a new stage and the earlier ones to each other.
pub fn arrange(earlier: &mut [Stage], action: &mut Action) {
    if any_reshapes(earlier) {
        follow_reshaping(action);
    }
    for stage in earlier {
        if let Action::Project(projection) = &mut stage.action {
            projection.precede_setting(|name| may_set(action, name));
        }
    }
}

/// Whether dropped fields keep their places on one side of a union, and not on the other.
pub fn differ_in_unions(stages: &[Stage]) -> bool {
    let holds_places = any_reshapes(stages);
    stages
        .iter()
        .any(|stage| matches!(&stage.action, Action::Union(other) if any_reshapes(&other.stages) != holds_places))
}

fn any_reshapes(stages: &[Stage]) -> bool {
    stages.iter().any(|stage| reshapes(&stage.action))
}

/// Whether MongoDB builds the stage's documents field by field, and does not just pass on or cut their BSON.
fn reshapes(action: &Action) -> bool {
    match action {
        Action::Project(projection) => projection.computes(),
        Action::ReplaceRoot(ReplaceRoot(root)) => matches!(root, Expr::Object(_)),
        Action::Redact(redact) => redact.may_descend(),
        Action::Group(_)
        | Action::BucketAuto(_)
        | Action::Documents(_)
        | Action::Window(_)
        | Action::Unwind(_)
        | Action::Lookup(_)
        | Action::GraphLookup(_) => true,
        _ => false,
    }
}

fn follow_reshaping(action: &mut Action) {
    match action {
        Action::Project(projection) => projection.follow_reshaping(),
        Action::Facet(facets) => facets
            .iter_mut()
            .flat_map(|(_, facet)| &mut facet.stages)
            .for_each(|stage| follow_reshaping(&mut stage.action)),
        _ => {}
    }
}

fn may_set(action: &Action, name: &str) -> bool {
    match action {
        Action::Project(projection) => projection.adds(name),
        Action::Lookup(lookup) => *lookup.into[0] == *name,
        Action::GraphLookup(lookup) => *lookup.into[0] == *name,
        Action::Window(_) => true,
        Action::Facet(facets) => {
            facets.iter().flat_map(|(_, facet)| &facet.stages).any(|stage| may_set(&stage.action, name))
        }
        _ => false,
    }
}
