//! `$facet`.

use aggrow_document::{Name, Path, Result, Value, ensure, fail};
use aggrow_operators::options::document;

use super::{Host, Place};
use crate::{Action, Pipeline, Source};

pub fn facet(operand: Value, place: &Place) -> Result<Vec<Action>> {
    let facets = document(operand, 40169)?;
    ensure!(!facets.is_empty(), 40169, "expected at least one pipeline");
    ensure!(!place.is_in_facet, 40600, "it cannot be used within $facet");
    let place = Place { host: Some(Host::Facet), source: Source::Given, is_in_facet: true, ..place.clone() };
    let mut parsed: Vec<(Name, Pipeline)> = Vec::new();
    for (name, stages) in facets.entries() {
        Path::check_name(name)?;
        let Value::Array(array) = stages else { fail!(40170, "'{name}' must be a pipeline, not {}", stages.kind()) };
        let has_only_stages = array.values().all(|stage| matches!(stage, Value::Document(_)));
        ensure!(has_only_stages, 40171, "every stage of '{name}' must be a document");
        let pipeline = place.pipeline(stages).map_err(|error| error.in_field(name))?;
        match parsed.iter_mut().find(|(known, _)| **known == *name) {
            Some((_, earlier)) => *earlier = pipeline,
            None => parsed.push((name.into(), pipeline)),
        }
    }
    Ok(vec![Action::Facet(parsed)])
}
