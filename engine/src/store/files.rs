//! Cuts a flow of documents into files. One is written while the documents of the next are gathered.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use aggrow_document::Result;
use aggrow_storage::shred::{Chunk, GROUP_BYTES, GROUP_ROWS, Reader, Size};
use aggrow_storage::stored::{FileEntry, Transaction};

use crate::run::{Flow, Task, catching, in_order, worker_thread};

/// How much BSON goes into a file. Two are in memory at a time, and one of those as columns too.
pub fn file_bytes(task: &Task) -> usize {
    GROUP_BYTES.min(task.resources.memory_limit / 8)
}

pub fn write(task: &Arc<Task>, flow: Flow, transaction: &mut Transaction) -> Result<Vec<FileEntry>> {
    let (pool, (sender, gathered)) = (task.resources.encoders()?, sync_channel::<Vec<Chunk>>(0));
    let write_each =
        move || catching(|| gathered.into_iter().map(|chunks| pool.install(|| transaction.write(&chunks))).collect());
    std::thread::scope(|scope| {
        let writer = worker_thread().spawn_scoped(scope, write_each)?;
        let gathering = gather(task, flow, move |chunks| sender.send(chunks).is_ok());
        let written = writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        gathering.and(written)
    })
}

/// Stops early if `hand_over` returns false.
fn gather(task: &Arc<Task>, flow: Flow, hand_over: impl Fn(Vec<Chunk>) -> bool) -> Result<()> {
    let (mut chunks, mut size) = (Vec::new(), Size::default());
    for batch in in_order(task, || Ok(flow), |batch| Chunk::cut(&batch, Reader::Ourselves))? {
        for chunk in batch? {
            size = size + chunk.size();
            chunks.push(chunk);
            if size.rows >= GROUP_ROWS || size.bytes >= file_bytes(task) {
                size = Size::default();
                if !hand_over(std::mem::take(&mut chunks)) {
                    return Ok(());
                }
            }
        }
    }
    if !chunks.is_empty() {
        hand_over(chunks);
    }
    Ok(())
}
