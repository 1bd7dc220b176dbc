//! Runs a flow once for several readers.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::thread;

use aggrow_document::{Column, Result};
use datafusion_execution::memory_pool::MemoryReservation;

use super::{Clock, Flow, Morsel, ROWS_PER_MORSEL, Sink, Task, catching, in_order, worker_thread};

/// Consecutive batches, which make one morsel for each reader.
struct Bundle {
    batches: Vec<Column>,
    reservation: MemoryReservation,
}

fn morsel(bundle: Arc<Bundle>) -> Result<Morsel> {
    Ok(Box::new(move |sink: Sink| bundle.batches.iter().cloned().try_for_each(sink)))
}

/// The next bundle, and whether it is the last.
fn bundle(task: &Task, batches: &mut impl Iterator<Item = Result<Column>>) -> Result<(Arc<Bundle>, bool)> {
    let (mut bundle, mut rows) =
        (Bundle { batches: Vec::new(), reservation: task.reserve("the input of facets", false) }, 0);
    let budget = task.resources.memory_limit / task.threads / 32;
    while rows < ROWS_PER_MORSEL && bundle.reservation.size() <= budget {
        let Some(batch) = Clock::default().charge(|| batches.next()).transpose()? else {
            return Ok((bundle.into(), true));
        };
        rows += batch.len();
        bundle.reservation.grow(batch.memory_size().min(budget + 1));
        bundle.batches.push(batch);
    }
    Ok((bundle.into(), false))
}

/// Calls `read` with each number below `readers` and a copy of the flow, which it must have dropped when it returns.
///
/// The readers run side by side, and the flow only a little ahead of the slowest, so it is never held as a whole.
pub fn broadcast<T: Send>(
    task: &Arc<Task>,
    flow: Flow,
    readers: usize,
    read: impl Fn(usize, Flow) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut batches = in_order(task, || Ok(flow), Ok)?;
    let (mut next, mut is_last) = bundle(task, &mut batches)?;
    if is_last {
        return (0..readers).map(|reader| read(reader, Box::new(std::iter::once(morsel(next.clone()))))).collect();
    }
    thread::scope(|scope| {
        let (mut senders, mut threads, read) = (Vec::new(), Vec::new(), &read);
        for reader in 0..readers {
            let (sender, bundles) = sync_channel(1);
            let run = move || catching(|| read(reader, Box::new(bundles.into_iter().map(morsel))));
            threads.push(worker_thread().spawn_scoped(scope, run)?);
            senders.push(sender);
        }
        loop {
            Clock::default().charge(|| senders.retain(|sender| sender.send(next.clone()).is_ok()));
            if is_last {
                break;
            }
            (next, is_last) = bundle(task, &mut batches)?;
        }
        drop(senders);
        let join = |thread: thread::ScopedJoinHandle<_>| thread.join().expect("a reader catches its panics");
        Clock::default().charge(|| threads.into_iter().map(join).collect())
    })
}
