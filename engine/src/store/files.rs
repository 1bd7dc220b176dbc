//! Cuts a flow of documents into files. One is written while the documents of the next are gathered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use aggrow_document::{Column, Result};
use aggrow_storage::shred::{Chunk, GROUP_BYTES, GROUP_ROWS, Reader, Size};
use aggrow_storage::stored::{FileEntry, Transaction};

use super::Partitioning;
use crate::run::{Flow, Task, catching, in_order, worker_thread};

/// The documents of a file to be.
#[derive(Default)]
struct Gathered {
    chunks: Vec<Chunk>,
    size: Size,
}

type Partition = Option<i64>;

/// How much BSON goes into a file. Two are in memory at a time, and one of those as columns too.
pub fn file_bytes(task: &Task) -> usize {
    GROUP_BYTES.min(task.resources.memory_limit / 8)
}

pub fn write(
    task: &Arc<Task>,
    flow: Flow,
    partitioning: Option<Partitioning>,
    transaction: &mut Transaction,
) -> Result<Vec<FileEntry>> {
    let (pool, (sender, gathered)) = (task.resources.encoders()?, sync_channel(0));
    let write_one = move |(partition, file): (Partition, Gathered)| {
        Ok(FileEntry { partition, ..pool.install(|| transaction.write(&file.chunks))? })
    };
    std::thread::scope(|scope| {
        let writer =
            worker_thread().spawn_scoped(scope, || catching(|| gathered.into_iter().map(write_one).collect()))?;
        let gathering = gather(task, flow, partitioning, move |file| sender.send(file).is_ok());
        let written = writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        gathering.and(written)
    })
}

/// Stops early if `hand_over` returns false.
fn gather(
    task: &Arc<Task>,
    flow: Flow,
    partitioning: Option<Partitioning>,
    hand_over: impl Fn((Partition, Gathered)) -> bool,
) -> Result<()> {
    let cut = move |batch: Column| {
        let parts = partitioning.as_ref().map_or_else(|| vec![(None, batch.clone())], |by| by.split(&batch));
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
            let due = match file.size.rows >= GROUP_ROWS {
                true => Some(partition),
                false if held < file_bytes(task) => None,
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
