//! Rows and partial states, dealt out by the hash of their keys, in memory or on disk.

use std::ops::Range;

use aggrow_document::{Column, Result};
use aggrow_operators::group::{Grouping, Table};
use arrow_buffer::Buffer;
use datafusion_execution::memory_pool::MemoryReservation;
use datafusion_physical_plan::metrics::{Count, MetricBuilder};

use crate::exec::Site;
use crate::run::{SpillFile, SpillFolder};

const PARTITIONS: usize = 256;
/// Rows are aggregated early once they take this much, so that memory follows the groups and not the input.
const FIRST_COMPACTION_BYTES: usize = 256 << 20;

pub struct Partitions {
    partitions: Vec<Partition>,
    bytes: usize,
    compact_at: usize,
    file: Option<SpillFile>,
    reservation: MemoryReservation,
}

#[derive(Default)]
pub struct Partition {
    pieces: Vec<Piece>,
    spilled: Vec<(SpillFile, Range<u64>)>,
}

struct Piece {
    /// `None` for states. The ordinals of rows keep their order but not their values.
    first_ordinal: Option<u64>,
    columns: Vec<Column>,
}

pub struct Spiller {
    folder: std::sync::Arc<SpillFolder>,
    spills: Count,
    bytes: Count,
}

impl Spiller {
    pub fn new(site: &Site) -> Self {
        let metric = || MetricBuilder::new(&site.metrics);
        Self {
            folder: site.task.resources.spill_folder.clone(),
            spills: metric().spill_count(0),
            bytes: metric().spilled_bytes(0),
        }
    }
}

impl Partitions {
    pub fn new(reservation: MemoryReservation) -> Self {
        Self { partitions: Vec::new(), bytes: 0, compact_at: FIRST_COMPACTION_BYTES, file: None, reservation }
    }

    pub fn is_empty(&self) -> bool {
        self.partitions.is_empty()
    }

    /// Whether the pool has room for the partitions and `more`.
    pub fn try_reserve(&self, more: usize) -> bool {
        self.reservation.try_resize(self.bytes + more).is_ok()
    }

    pub fn deal(&mut self, grouping: &Grouping, columns: &[Column], first_ordinal: Option<u64>) {
        let (rows, ends) = sort_by_partition(&grouping.partition(columns));
        // Copying the strings puts each partition's side by side.
        let columns: Vec<Column> = columns.iter().map(|column| column.take(&rows).compacted()).collect();
        self.bytes +=
            columns.iter().map(|column| column.memory_size() + PARTITIONS * size_of::<Column>()).sum::<usize>();
        self.partitions.resize_with(PARTITIONS, Partition::default);
        let mut start = 0;
        for (partition, end) in self.partitions.iter_mut().zip(ends) {
            if end > start {
                let columns = columns.iter().map(|column| column.slice(start, end - start)).collect();
                partition
                    .pieces
                    .push(Piece { first_ordinal: first_ordinal.map(|first| first + start as u64), columns });
            }
            start = end;
        }
    }

    pub fn compact_if_due(&mut self, grouping: &Grouping) -> Result<()> {
        if self.bytes < self.compact_at {
            return Ok(());
        }
        self.bytes = 0;
        for partition in self.partitions.iter_mut().filter(|partition| !partition.pieces.is_empty()) {
            let in_memory = Partition { pieces: std::mem::take(&mut partition.pieces), spilled: Vec::new() };
            let columns = in_memory.aggregate(grouping, 0)?.into_states();
            self.bytes += columns.iter().map(Column::memory_size).sum::<usize>();
            partition.pieces.push(Piece { first_ordinal: None, columns });
        }
        self.compact_at = FIRST_COMPACTION_BYTES.max(3 * self.bytes);
        Ok(())
    }

    pub fn spill(&mut self, spiller: &Spiller) -> Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(spiller.folder.create()?),
        };
        let mut bytes = Vec::new();
        for partition in self.partitions.iter_mut().filter(|partition| !partition.pieces.is_empty()) {
            bytes.clear();
            partition.pieces.drain(..).for_each(|piece| piece.serialize(&mut bytes));
            partition.spilled.push((file.clone(), file.append(&bytes)?));
            spiller.bytes.add(bytes.len());
        }
        spiller.spills.add(1);
        self.bytes = 0;
        self.reservation.free();
        Ok(())
    }

    /// Brings together each partition's pieces from all the threads, and gives the reservations that cover them.
    pub fn join(all: Vec<Self>) -> (Vec<Partition>, Vec<MemoryReservation>) {
        let (mut joined, mut reservations) = (Vec::new(), Vec::new());
        joined.resize_with(PARTITIONS, Partition::default);
        for Self { partitions, bytes, reservation, .. } in all {
            for (joined, partition) in joined.iter_mut().zip(partitions) {
                joined.pieces.extend(partition.pieces);
                joined.spilled.extend(partition.spilled);
            }
            reservation.resize(bytes);
            reservations.push(reservation);
        }
        joined.retain(|partition| !partition.pieces.is_empty() || !partition.spilled.is_empty());
        (joined, reservations)
    }
}

/// A stable counting sort. Returns the rows in order, and where each partition's end.
fn sort_by_partition(partitions: &[u8]) -> (Vec<u32>, [usize; PARTITIONS]) {
    let mut next = [0; PARTITIONS];
    partitions.iter().for_each(|&partition| next[usize::from(partition)] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut rows = vec![0; partitions.len()];
    for (&partition, row) in partitions.iter().zip(0..) {
        rows[next[usize::from(partition)]] = row;
        next[usize::from(partition)] += 1;
    }
    (rows, next)
}

impl Partition {
    pub fn aggregate(mut self, grouping: &Grouping, capacity: usize) -> Result<Table<'_>> {
        for (file, range) in self.spilled {
            let mut bytes = Buffer::from_vec(file.read(range)?);
            while !bytes.is_empty() {
                self.pieces.push(Piece::deserialize(&mut bytes));
            }
        }
        self.pieces.sort_by_key(|piece| piece.first_ordinal.unwrap_or(u64::MAX));
        let mut table = Table::new(grouping, capacity);
        for Piece { first_ordinal, columns } in self.pieces {
            match first_ordinal {
                Some(first_ordinal) => table.update(&columns, first_ordinal),
                None => table.merge(&columns),
            }
        }
        Ok(table)
    }
}

impl Piece {
    fn serialize(&self, out: &mut Vec<u8>) {
        let header = [self.first_ordinal.unwrap_or(u64::MAX), self.columns[0].len() as u64, self.columns.len() as u64];
        out.extend(header.into_iter().flat_map(u64::to_le_bytes));
        self.columns.iter().for_each(|column| column.serialize(out));
    }

    fn deserialize(bytes: &mut Buffer) -> Self {
        let [first_ordinal, rows, columns] = std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        bytes.advance(3 * size_of::<u64>());
        let columns = (0..columns).map(|_| Column::deserialize(bytes, rows as usize)).collect();
        Self { first_ordinal: Some(first_ordinal).filter(|&first| first != u64::MAX), columns }
    }
}
