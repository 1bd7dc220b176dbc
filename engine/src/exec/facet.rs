//! `$facet`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::column::Field;
use aggrow_document::text::join;
use aggrow_document::{Column, Name, Result, code};
use aggrow_translator::{Origin, Pipeline};

use super::replay::Feed;
use super::{Input, Operator, Site};
use crate::run::{Flow, Spool, collect_array, ready};

/// Reads its first input once, and replays it to each of the others.
pub struct Facet {
    pub facets: Vec<(Name, Pipeline)>,
    pub origin: Origin,
    pub feed: Feed,
}

impl Operator for Facet {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let task = &site.task;
        self.feed.fill(Spool::collect(task, site.open_input()?)?);
        let run = |((name, pipeline), input): (&(Name, Pipeline), &Input)| {
            let array = input
                .open(task)
                .and_then(|flow| collect_array(task, flow, &pipeline.output, code::EXCEEDED_MEMORY_LIMIT));
            let array = array.map_err(|error| self.origin.blame(error.in_field(name)))?;
            Ok(Field::stored(name.clone(), Column::constant(array, 1)))
        };
        let fields = self.facets.iter().zip(&site.inputs[1..]).map(run).collect::<Result<_>>();
        self.feed.clear();
        Ok(Box::new(std::iter::once(Ok(ready(Column::documents(1, fields?))))))
    }
}

impl fmt::Display for Facet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Facet: {}", join(self.facets.iter().map(|(name, _)| name)))
    }
}
