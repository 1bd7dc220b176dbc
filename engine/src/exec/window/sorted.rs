//! `$setWindowFields` over more than fits in memory: a sort brings each partition together.

use std::ops::Range;
use std::sync::Arc;

use aggrow_document::order::equal;
use aggrow_document::{Column, Need, Result};
use aggrow_operators::window::{Slices, number_runs};

use super::Window;
use crate::run::{
    Flow, Morsel, Sink, Sorter, Spool, Task, from_datafusion, in_batches, map_in_parallel, merge, pair, unpair,
};

/// Computing on rows takes this many times their weight.
const COPIES: usize = 4;

/// The documents with the keys of their partitions, in order.
struct Sorted {
    window: Arc<Window>,
    task: Arc<Task>,
    spool: Spool,
}

impl Window {
    /// `partitions` has the key of each document's.
    pub(super) fn sort(
        &self,
        sorter: &mut Sorter,
        documents: Column,
        partitions: &Column,
        first_ordinal: u64,
    ) -> Result<()> {
        let keys = self.windowing.sort_keys(&documents, partitions).map_err(|error| self.origin.blame(error))?;
        let values = pair(keys[0].clone(), documents);
        sorter.add(keys, first_ordinal, values)
    }

    pub(super) fn finish_sorted(self: Arc<Self>, task: &Arc<Task>, sorters: Vec<Sorter>) -> Result<Flow> {
        let spool = Spool::collect(task, merge(task, sorters, &self.windowing.directions())?)?;
        let sorted = Arc::new(Sorted { window: self, task: task.clone(), spool });
        let run_rows = sorted.spool.rows_in(task.working_bytes() / 2);
        Ok(Box::new(runs(&sorted.boundaries()?, run_rows).into_iter().map(move |rows| {
            let sorted = sorted.clone();
            Ok(Box::new(move |sink: Sink| match rows {
                Run::Whole(rows) => sorted.compute(rows, sink),
                Run::Sliced(rows) => sorted.compute_slices(rows, run_rows, sink),
            }) as Morsel)
        })))
    }
}

enum Run {
    /// Any number of partitions.
    Whole(Range<usize>),
    /// One large partition.
    Sliced(Range<usize>),
}

/// Rows at which partitions end. Between two of them lies one partition, unless they are within one batch.
struct Boundary {
    row: usize,
    ends_several: bool,
}

fn runs(boundaries: &[Boundary], run_rows: usize) -> Vec<Run> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for &Boundary { row, ends_several } in boundaries {
        match runs.last_mut() {
            _ if row - start > run_rows && !ends_several => runs.push(Run::Sliced(start..row)),
            Some(Run::Whole(rows)) if row - rows.start <= run_rows => rows.end = row,
            _ => runs.push(Run::Whole(start..row)),
        }
        start = row;
    }
    runs
}

impl Sorted {
    /// The first and the last in each batch.
    fn boundaries(&self) -> Result<Vec<Boundary>> {
        let outline = |index| {
            let (keys, _) = unpair(&self.spool.batch(index)?);
            let (len, edge) = (keys.len(), |row| keys.slice(row, 1).compacted().values());
            let (first, last) = (edge(0), edge(len - 1));
            let numbers = if equal(first.get(0), last.get(0)) { Vec::new() } else { number_runs(&keys) };
            let start_of = |number| numbers.partition_point(|&other| other < number);
            Ok((len, first, last, numbers.last().map(|&highest| [start_of(1), start_of(highest)])))
        };
        let batches = map_in_parallel(&self.task, 0..self.spool.batch_count(), outline)?;
        let (mut boundaries, mut start) = (Vec::new(), 0);
        for (index, (len, _, last, inner)) in batches.iter().enumerate() {
            if let Some([first, last]) = *inner {
                boundaries.push(Boundary { row: start + first, ends_several: false });
                boundaries.extend((first < last).then_some(Boundary { row: start + last, ends_several: true }));
            }
            start += len;
            let goes_on = batches.get(index + 1).is_some_and(|(_, next, ..)| equal(last.get(0), next.get(0)));
            boundaries.extend((!goes_on).then_some(Boundary { row: start, ends_several: false }));
        }
        Ok(boundaries)
    }

    fn compute(&self, rows: Range<usize>, sink: Sink) -> Result<()> {
        let (Window { windowing, origin, output }, reservation) = (&*self.window, self.task.reserve("a window", false));
        let run = Column::concat(&self.spool.slices(rows).collect::<Result<Vec<_>>>()?);
        reservation.grow(COPIES * run.memory_size());
        let (keys, documents) = unpair(&run);
        let results = windowing.apply(&documents, &number_runs(&keys));
        in_batches(&results.map_err(|error| origin.blame(error))?.prune(output), self.task.batch_rows, sink)
    }

    fn compute_slices(&self, partition: Range<usize>, slice_rows: usize, sink: Sink) -> Result<()> {
        let Window { windowing, origin, output } = &*self.window;
        let reservation = self.task.reserve("a window frame", false);
        let load = |rows: Range<usize>, need: &Need| {
            let (mut batches, mut bytes) = (Vec::new(), 0);
            for batch in self.spool.slices(partition.start + rows.start..partition.start + rows.end) {
                let batch = unpair(&batch?).1.prune(need).compacted();
                bytes += COPIES * batch.weight();
                reservation.try_resize(reservation.size().max(bytes)).map_err(from_datafusion)?;
                batches.push(batch);
            }
            Ok(Column::concat(&batches))
        };
        let mut slices = Slices::new(windowing, partition.len(), &load);
        for start in (0..partition.len()).step_by(slice_rows) {
            let results = load(start..partition.len().min(start + slice_rows), output)
                .and_then(|documents| slices.apply(documents, start));
            in_batches(&results.map_err(|error| origin.blame(error))?.prune(output), self.task.batch_rows, sink)?;
        }
        Ok(())
    }
}
