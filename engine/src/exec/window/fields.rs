//! `$setWindowFields`. Threads number the partitions as they read, and then compute runs of whole partitions.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::window::{Collector, Windowing, number_partitions};
use aggrow_translator::Origin;
use datafusion_execution::memory_pool::MemoryReservation;

use super::join_for_sorting;
use super::runs::{Intake, Runs};
use crate::exec::{Operator, Site};
use crate::run::{Flow, Morsel, Sink, Task, fold, from_datafusion, until_failure};

pub struct Window {
    pub windowing: Windowing,
    pub origin: Origin,
    pub output: Need,
}

/// The results of one run, with the room that they take.
struct Computed {
    documents: Column,
    _reservation: MemoryReservation,
}

impl Window {
    fn consume(&self, site: &Site) -> Result<Runs> {
        let need = self.windowing.need_within_partitions(&self.output);
        let keys = |documents: &Column| self.windowing.keys(documents).map_err(|error| self.origin.blame(error));
        let start = |_| (Collector::new(&self.windowing), Intake::new(&site.task), site.task.reserve("Window", false));
        let workers =
            fold(&site.task, site.open_input()?, start, |(collector, intake, reservation), index, morsel| {
                let mut add = |documents: &Column, keys: Vec<Column>| {
                    let (documents, partitions) = collector.add(documents.prune(&need), &keys);
                    intake.push(index, documents, partitions)?;
                    reservation.try_resize(collector.memory_size() + intake.memory_size()).map_err(from_datafusion)
                };
                morsel(&mut |documents| until_failure(&documents, &keys, &mut add))
            })?;
        let (collectors, intakes, _reservations): (Vec<_>, Vec<_>, Vec<_>) = workers.into_iter().collect();
        Runs::deal(&site.task, intakes, &number_partitions(collectors))
    }

    fn compute(&self, task: &Task, runs: &Runs, run: usize) -> Result<Computed> {
        let (batches, partitions) = runs.load(run)?;
        let (documents, _reservation) = join_for_sorting(task, "Window", &batches)?;
        let documents = self.windowing.apply(&documents, &partitions).map_err(|error| self.origin.blame(error))?;
        Ok(Computed { documents: documents.prune(&self.output), _reservation })
    }
}

impl Computed {
    fn batches(self, task: &Task) -> impl Iterator<Item = Morsel> + use<> {
        let (len, step, computed) = (self.documents.len(), task.batch_rows, Arc::new(self));
        (0..len).step_by(step).map(move |start| {
            let computed = computed.clone();
            Box::new(move |sink: Sink| sink(computed.documents.slice(start, step.min(len - start)))) as Morsel
        })
    }
}

impl Operator for Window {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let (runs, task) = (Arc::new(self.consume(site)?), site.task.clone());
        if runs.len() == 1 {
            // With a morsel for each batch, at least the later stages have all the threads.
            return Ok(Box::new(self.compute(&task, &runs, 0)?.batches(&task).map(Ok)));
        }
        Ok(Box::new((0..runs.len()).map(move |run| {
            let (window, runs, task) = (self.clone(), runs.clone(), task.clone());
            let emit =
                move |sink: Sink| window.compute(&task, &runs, run)?.batches(&task).try_for_each(|batch| batch(sink));
            Ok(Box::new(emit) as Morsel)
        })))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Window: {}", self.windowing)
    }
}
