//! Deals documents out to runs of consecutive partitions, in memory or on disk.

use std::sync::Arc;

use aggrow_document::column::gather;
use aggrow_document::{Column, Result};
use datafusion_execution::memory_pool::MemoryReservation;

use super::working_bytes;
use crate::run::{Ordinals, Spool, Task, by_partition, fold};

/// A run of this many rows is sorted within the cache.
const RUN_ROWS: usize = 1 << 15;
/// More runs would cut each batch into slivers.
const MAX_RUNS_FOR_SPEED: usize = 128;
/// This much is dealt out at a time.
const BUNDLE_BYTES: usize = 2 << 20;

/// The batches that one thread has read.
pub struct Intake {
    spool: Spool,
    /// For each batch, its first ordinal and the partition of each document.
    batches: Vec<(u64, Vec<u32>)>,
    bytes: usize,
}

pub struct Runs {
    spools: Vec<Spool>,
    /// The pieces of each run, in the order of the input.
    runs: Vec<Vec<Piece>>,
    _reservation: MemoryReservation,
}

/// The documents of one batch that belong to one run.
struct Piece {
    /// The batch's place in the input.
    position: u64,
    /// Which spool holds the documents, and as which of its batches.
    address: (usize, usize),
    partitions: Vec<u32>,
}

impl Intake {
    pub fn new(task: &Arc<Task>) -> Self {
        Self { spool: Spool::new(task), batches: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, first_ordinal: u64, documents: Column, partitions: Vec<u32>) -> Result<()> {
        self.bytes += documents.weight();
        self.batches.extend((!documents.is_empty()).then_some((first_ordinal, partitions)));
        self.spool.push(documents)
    }

    pub fn working_bytes(&self) -> usize {
        working_bytes(self.spool.row_count(), self.bytes)
    }

    /// Hands back what was pushed.
    pub fn drain(self, mut take: impl FnMut(u64, Column, &[u32]) -> Result<()>) -> Result<()> {
        let mut batches = self.spool.batches().zip(&self.batches);
        batches.try_for_each(|(documents, (first_ordinal, partitions))| take(*first_ordinal, documents?, partitions))
    }
}

impl Runs {
    /// Takes the common `numbers` of each intake's partitions.
    pub fn deal(task: &Arc<Task>, intakes: Vec<Intake>, numbers: &[Vec<u32>]) -> Result<Self> {
        let (mut spools, mut batches) = (Vec::new(), Vec::new());
        for (Intake { spool, batches: own, .. }, numbers) in intakes.into_iter().zip(numbers) {
            for (index, (position, mut partitions)) in own.into_iter().enumerate() {
                partitions.iter_mut().for_each(|partition| *partition = numbers[*partition as usize]);
                batches.push(Piece { position, address: (spools.len(), index), partitions });
            }
            spools.push(spool);
        }
        batches.sort_by_key(|batch| batch.position);
        let (rows, _reservation) =
            (spools.iter().map(Spool::row_count).sum::<usize>(), task.reserve("a window", false));
        _reservation.grow(4 * rows);
        let wanted = (rows / RUN_ROWS).clamp(1, MAX_RUNS_FOR_SPEED);
        let partition_count = numbers.iter().flatten().max().map_or(0, |&highest| highest as usize + 1);
        let run_of = assign_runs(&batches, partition_count, rows.div_ceil(wanted));
        let run_count = run_of.last().map_or(0, |&last| last as usize + 1);
        if run_count <= 1 {
            return Ok(Self { spools, runs: Vec::from_iter((rows > 0).then_some(batches)), _reservation });
        }
        let start = |worker| (worker, Spool::new(task), Vec::new());
        let bundle_rows = spools.iter().map(|spool| spool.rows_in(task.working_bytes().min(BUNDLE_BYTES))).min();
        let bundles = bundles(&batches, bundle_rows.unwrap_or(1));
        let dealt = fold(task, bundles.map(Ok), start, |(worker, spool, pieces), _, bundle| {
            let (documents, partitions) = load(&spools, bundle)?;
            let runs: Vec<u8> = partitions.iter().map(|&partition| run_of[partition as usize]).collect();
            let (documents, (rows, ranges)) = (Column::concat(&documents), by_partition(&runs, run_count));
            for (run, range) in ranges {
                let (address, partitions) = ((*worker, spool.batch_count()), gather(&partitions, &rows[range.clone()]));
                pieces.push((run, Piece { position: bundle[0].position, address, partitions }));
                spool.push(documents.take(&rows[range]))?;
            }
            Ok(())
        })?;
        let (mut spools, mut runs) = (Vec::new(), Vec::from_iter((0..run_count).map(|_| Vec::new())));
        for (_, spool, pieces) in dealt {
            spools.push(spool);
            pieces.into_iter().for_each(|(run, piece)| runs[run].push(piece));
        }
        runs.iter_mut().for_each(|pieces: &mut Vec<Piece>| pieces.sort_by_key(|piece| piece.position));
        runs.retain(|pieces| !pieces.is_empty());
        Ok(Self { spools, runs, _reservation })
    }

    pub fn len(&self) -> usize {
        self.runs.len()
    }

    /// A run's batches, and the partition of each of their documents.
    pub fn load(&self, run: usize) -> Result<(Vec<Column>, Vec<u32>)> {
        load(&self.spools, &self.runs[run])
    }
}

fn load(spools: &[Spool], pieces: &[Piece]) -> Result<(Vec<Column>, Vec<u32>)> {
    let batches = pieces.iter().map(|piece| spools[piece.address.0].batch(piece.address.1));
    Ok((batches.collect::<Result<_>>()?, pieces.iter().flat_map(|piece| &piece.partitions).copied().collect()))
}

/// Neighbours that have about so many rows in all. They come from one morsel, and so share their dictionaries.
fn bundles(batches: &[Piece], rows: usize) -> impl Iterator<Item = &[Piece]> {
    let morsels = batches.chunk_by(|a, b| Ordinals::split(a.position).0 == Ordinals::split(b.position).0);
    morsels.flat_map(move |batches| {
        let longest = batches.iter().map(|batch| batch.partitions.len()).max().unwrap_or(1);
        batches.chunks(rows.div_ceil(longest))
    })
}

/// The run of each partition. A run ends with the partition that brings it to `run_rows`.
fn assign_runs(batches: &[Piece], partition_count: usize, run_rows: usize) -> Vec<u8> {
    let mut sizes = vec![0; partition_count];
    batches.iter().flat_map(|batch| &batch.partitions).for_each(|&partition| sizes[partition as usize] += 1);
    let (mut run, mut rows) = (0, 0);
    let place = |size: usize| {
        if rows >= run_rows {
            (run, rows) = (run + 1, 0);
        }
        rows += size;
        run
    };
    sizes.into_iter().map(place).collect()
}
