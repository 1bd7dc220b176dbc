//! `$densify`, which holds all of its input in memory.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::window::Densify;
use aggrow_translator::Origin;

use super::join_for_sorting;
use crate::exec::{Operator, Site};
use crate::run::{Flow, Morsel, Sink, Spool};

pub struct Densifier {
    pub densify: Densify,
    pub origin: Origin,
    pub output: Need,
}

impl Operator for Densifier {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let batches = Spool::collect(&site.task, site.open_input()?)?.batches().collect::<Result<Vec<_>>>()?;
        let (documents, reservation) = join_for_sorting(&site.task, "Densify", &batches)?;
        let (added, rows) = self.densify.apply(&documents).map_err(|error| self.origin.blame(error))?;
        let (len, step) = (rows.len(), site.task.batch_rows);
        let shared = Arc::new((documents.prune(&self.output), added.prune(&self.output), rows, reservation));
        Ok(Box::new((0..len).step_by(step).map(move |start| {
            let shared = shared.clone();
            Ok(Box::new(move |sink: Sink| {
                let (documents, added, rows, _) = &*shared;
                sink(interleave(documents, added, &rows[start..len.min(start + step)]))
            }) as Morsel)
        })))
    }
}

/// The given rows of two columns that are numbered as one.
fn interleave(first: &Column, second: &Column, rows: &[u32]) -> Column {
    let split = first.len() as u32;
    let of_first: Vec<u32> = rows.iter().copied().filter(|&row| row < split).collect();
    let of_second: Vec<u32> = rows.iter().filter_map(|row| row.checked_sub(split)).collect();
    Column::merge(&Column::pack(rows, |row| row < split), &first.take(&of_first), &second.take(&of_second))
}

impl fmt::Display for Densifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Densify: {}", self.densify)
    }
}
