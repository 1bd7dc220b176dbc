//! `$sort`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::sort::SortOrder;
use aggrow_translator::Origin;

use super::{Operator, Site};
use crate::run::{Flow, Ordinals, Sorter, fold, merge, until_failure};

pub struct Sort {
    pub order: SortOrder,
    pub origin: Origin,
    pub output: Need,
}

impl Operator for Sort {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let (task, descending) = (&site.task, self.order.directions());
        let keys = |documents: &Column| self.order.evaluate(documents).map_err(|error| self.origin.blame(error));
        let start = |_| Sorter::new(task, &descending);
        let sorters = fold(task, site.open_input()?, start, |sorter, index, morsel| {
            let mut ordinals = Ordinals::of_morsel(index);
            let mut add = |documents: &Column, keys| {
                sorter.add(keys, ordinals.take(documents.len()), documents.prune(&self.output))
            };
            morsel(&mut |documents| until_failure(&documents, &keys, &mut add))
        })?;
        merge(task, sorters, &descending)
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sort: {}", self.order)
    }
}
