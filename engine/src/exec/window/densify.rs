//! `$densify`, which walks along the sorted documents.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::window::{Densify, Series};
use aggrow_translator::Origin;

use crate::exec::sort::Sort;
use crate::exec::{Operator, Site};
use crate::run::{Flow, Morsel, Sink, from_datafusion, in_batches, in_order};

pub struct Densifier {
    pub densify: Densify,
    pub origin: Origin,
    pub output: Need,
}

impl Operator for Densifier {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let sort =
            Sort { order: self.densify.order().clone(), origin: self.origin, output: self.densify.need(&self.output) };
        let sorted = Arc::new(sort).open(site)?;
        let mut batches = in_order(&site.task, || Ok(sorted), Ok)?;
        let (mut series, rows) = (Some(Series::new(self.densify.clone())), site.task.batch_rows);
        let reservation = site.task.reserve("the list of partitions", false);
        let mut advance = move || {
            let Some(batch) = series.as_ref().and_then(|_| batches.next()) else {
                return series.take().map(Series::finish).transpose().map_err(|error| self.origin.blame(error));
            };
            let (mut walking, batch) = (series.take().expect("the series has not ended"), batch?);
            let results = walking.add(&batch, &self.output);
            let fits = reservation.try_resize(walking.memory_size()).map_err(from_datafusion);
            series = Some(walking).filter(|_| results.is_ok() && fits.is_ok());
            fits.and(results).map(Some).map_err(|error| self.origin.blame(error))
        };
        let morsel = move |results: Column| Box::new(move |sink: Sink| in_batches(&results, rows, sink)) as Morsel;
        Ok(Box::new(std::iter::from_fn(move || advance().transpose()).map(move |results| results.map(morsel))))
    }
}

impl fmt::Display for Densifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Densify: {}", self.densify)
    }
}
