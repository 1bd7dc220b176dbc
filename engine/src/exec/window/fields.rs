//! `$setWindowFields`. Threads number the partitions as they read, and then compute runs of whole partitions.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::window::{Collector, Windowing, number_partitions};
use aggrow_translator::Origin;
use datafusion_execution::memory_pool::MemoryReservation;

use super::runs::{Intake, Runs};
use super::working_bytes;
use crate::exec::{Operator, Site};
use crate::run::{Flow, Morsel, Ordinals, Sink, Sorter, Task, fold, map_in_parallel, until_failure};

pub struct Window {
    pub windowing: Windowing,
    pub origin: Origin,
    pub output: Need,
}

/// One thread's documents. They are held while there would be room to compute them all at once, and then sorted.
struct Worker<'a> {
    held: Option<(Collector<'a>, Intake, MemoryReservation)>,
    sorter: Sorter,
}

/// The results of one run, with the room that they take.
struct Computed {
    documents: Column,
    _reservation: MemoryReservation,
}

impl Worker<'_> {
    fn add(&mut self, window: &Window, documents: Column, keys: &[Column], first_ordinal: u64) -> Result<()> {
        let Some((collector, intake, reservation)) = &mut self.held else {
            return window.sort(&mut self.sorter, documents, &keys[0], first_ordinal);
        };
        let (documents, partitions) = collector.add(documents, keys);
        intake.push(first_ordinal, documents, partitions)?;
        let fits = reservation.try_resize(2 * collector.memory_size() + intake.working_bytes()).is_ok();
        if fits { Ok(()) } else { self.turn_to_sorting(window) }
    }

    fn turn_to_sorting(&mut self, window: &Window) -> Result<()> {
        let Some((collector, intake, reservation)) = self.held.take() else { return Ok(()) };
        let keys = collector.into_keys();
        reservation.resize(keys.memory_size());
        intake.drain(|first_ordinal, documents, partitions| {
            window.sort(&mut self.sorter, documents, &keys.take(partitions), first_ordinal)
        })
    }
}

impl Window {
    fn consume(&self, site: &Site) -> Result<Vec<Worker<'_>>> {
        let (task, need) = (&site.task, self.windowing.need_within_partitions(&self.output));
        let keys = |documents: &Column| self.windowing.keys(documents).map_err(|error| self.origin.blame(error));
        let start = |_| Worker {
            held: Some((Collector::new(&self.windowing), Intake::new(task), task.reserve("a window", true))),
            sorter: Sorter::new(task, &self.windowing.directions()),
        };
        fold(task, site.open_input()?, start, |worker, index, morsel| {
            let mut ordinals = Ordinals::of_morsel(index);
            let mut add = |documents: &Column, keys: Vec<Column>| {
                worker.add(self, documents.prune(&need), &keys, ordinals.take(documents.len()))
            };
            morsel(&mut |documents| until_failure(&documents, &keys, &mut add))
        })
    }

    fn compute(&self, task: &Task, runs: &Runs, run: usize) -> Result<Computed> {
        let (batches, partitions) = runs.load(run)?;
        let (documents, _reservation) = (Column::concat(&batches), task.reserve("a window", false));
        _reservation.grow(working_bytes(documents.len(), documents.memory_size()));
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
        let (workers, task) = (self.consume(site)?, site.task.clone());
        if workers.iter().any(|worker| worker.held.is_none()) {
            let sorter = |mut worker: Worker| worker.turn_to_sorting(&self).map(|()| worker.sorter);
            let sorters = map_in_parallel(&task, workers.into_iter(), sorter)?;
            return self.finish_sorted(&task, sorters);
        }
        let (collectors, intakes, _): (Vec<_>, Vec<_>, Vec<_>) =
            workers.into_iter().flat_map(|worker| worker.held).collect();
        let runs = Arc::new(Runs::deal(&task, intakes, &number_partitions(collectors))?);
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
