//! `$facet`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::column::Field;
use aggrow_document::text::join;
use aggrow_document::{Column, Name, Result, code};
use aggrow_translator::{Origin, Pipeline};

use super::replay::Feed;
use super::{Operator, Site};
use crate::run::{Flow, broadcast, collect_array, ready};

/// Reads its first input once, and feeds it to each of the others.
pub struct Facet {
    pub facets: Vec<(Name, Pipeline)>,
    pub feeds: Vec<Feed>,
    pub origin: Origin,
}

impl Operator for Facet {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let run = |facet: usize, input| {
            let ((name, pipeline), task) = (&self.facets[facet], &site.task);
            let array = self.feeds[facet].lend(input, || {
                collect_array(task, site.inputs[facet + 1].open(task)?, &pipeline.output, code::EXCEEDED_MEMORY_LIMIT)
            });
            let array = array.map_err(|error| self.origin.blame(error.in_field(name)))?;
            Ok(Field::stored(name.clone(), Column::constant(array, 1)))
        };
        let fields = broadcast(&site.task, site.open_input()?, self.facets.len(), run)?;
        Ok(Box::new(std::iter::once(Ok(ready(Column::documents(1, fields))))))
    }
}

impl fmt::Display for Facet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Facet: {}", join(self.facets.iter().map(|(name, _)| name)))
    }
}
