//! Cuts a flow of documents into files. One is written while the documents of the next are gathered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use aggrow_document::{Column, Result};
use aggrow_storage::shred::{Chunk, GROUP_BYTES, GROUP_ROWS, Reader, Size};
use aggrow_storage::stored::{FileEntry, Properties, Sharding, Transaction};

use super::Partitioning;
use crate::run::{Flow, Task, catching, in_order, worker_thread};

/// The documents of a file to be.
#[derive(Default)]
struct Gathered {
    chunks: Vec<Chunk>,
    size: Size,
}

type Partition = Option<i64>;

/// What decides which documents may share a file.
enum Division {
    Time(Partitioning),
    Shards(Sharding),
}

impl Division {
    fn of(properties: &Properties) -> Result<Option<Self>> {
        Ok(Partitioning::of(properties)?.map(Self::Time).or(Sharding::of(properties)?.map(Self::Shards)))
    }

    fn split(&self, documents: &Column) -> Result<Vec<(Partition, Column)>> {
        let partitions = match self {
            Self::Time(partitioning) => partitioning.of_each(documents),
            Self::Shards(sharding) => {
                sharding.shards_of(documents)?.into_iter().map(|shard| Some(shard as i64)).collect()
            }
        };
        let mut rows = BTreeMap::<_, Vec<u32>>::new();
        (0..).zip(partitions).for_each(|(row, partition)| rows.entry(partition).or_default().push(row));
        let part = |rows: Vec<u32>| {
            if rows.len() == documents.len() { documents.clone() } else { documents.take(&rows).compacted() }
        };
        Ok(rows.into_iter().map(|(partition, rows)| (partition, part(rows))).collect())
    }
}

/// How much BSON goes into a file. Two are in memory at a time, and one of those as columns too.
pub fn file_bytes(task: &Task) -> usize {
    GROUP_BYTES.min(task.resources.memory_limit / 8)
}

pub fn write(
    task: &Arc<Task>,
    flow: Flow,
    properties: &Properties,
    transaction: &mut Transaction,
) -> Result<Vec<FileEntry>> {
    let (pool, (sender, gathered)) = (task.resources.encoders()?, sync_channel(0));
    let division = Division::of(properties)?;
    let is_sharded = matches!(division, Some(Division::Shards(_)));
    let write_one = move |(partition, file): (Partition, Gathered)| {
        let written = pool.install(|| match partition.filter(|_| is_sharded) {
            Some(shard) => transaction.write_shard(&file.chunks, shard),
            None => transaction.write(&file.chunks),
        });
        Ok(FileEntry { partition, ..written? })
    };
    std::thread::scope(|scope| {
        let writer =
            worker_thread().spawn_scoped(scope, || catching(|| gathered.into_iter().map(write_one).collect()))?;
        let gathering = gather(task, flow, division, move |file| sender.send(file).is_ok());
        let written = writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        gathering.and(written)
    })
}

/// Stops early if `hand_over` returns false.
fn gather(
    task: &Arc<Task>,
    flow: Flow,
    division: Option<Division>,
    hand_over: impl Fn((Partition, Gathered)) -> bool,
) -> Result<()> {
    let cut = move |batch: Column| {
        let parts = division.as_ref().map_or_else(|| Ok(vec![(None, batch.clone())]), |by| by.split(&batch))?;
        let cut = |(partition, documents)| Ok((partition, Chunk::cut(&documents, Reader::Ourselves)?));
        parts.into_iter().map(cut).collect::<Result<Vec<_>>>()
    };
    let (mut open, mut held) = (BTreeMap::<Partition, Gathered>::new(), 0);
    let reservation = task.reserve("the files being written", false);
    for batch in in_order(task, || Ok(flow), cut)? {
        for (partition, chunk) in batch?.into_iter().flat_map(|(at, chunks)| std::iter::repeat(at).zip(chunks)) {
            let file = open.entry(partition).or_default();
            (file.size, held) = (file.size + chunk.size(), held + chunk.size().bytes);
            file.chunks.push(chunk);
            reservation.resize(reservation.size().max(3 * held));
            let due = match file.size.rows >= GROUP_ROWS || file.size.bytes >= file_bytes(task) {
                true => Some(partition),
                false if held < task.resources.memory_limit / 8 => None,
                false => open.iter().max_by_key(|(_, file)| file.size.bytes).map(|(partition, _)| *partition),
            };
            if let Some(due) = due.and_then(|partition| open.remove_entry(&partition)) {
                held -= due.1.size.bytes;
                if !hand_over(due) {
                    return Ok(());
                }
            }
        }
    }
    open.into_iter().all(hand_over);
    Ok(())
}
