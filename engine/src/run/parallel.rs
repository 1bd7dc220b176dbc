//! Works through items on all of a query's threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use aggrow_document::{Error, Result, code, error};

use super::{Clock, Task};

/// Room for the deepest documents, expressions and pipelines, even in a debug build.
const STACK_BYTES: usize = 32 << 20;
const ENOUGH_STACK_BYTES: usize = if cfg!(debug_assertions) { 24 << 20 } else { 6 << 20 };

pub fn worker_thread() -> thread::Builder {
    thread::Builder::new().name("aggrow-worker".into()).stack_size(STACK_BYTES)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a fault of ours cost one query, and gives the work a deep stack even on a thread that is not ours.
pub fn catching<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(|| stacker::maybe_grow(ENOUGH_STACK_BYTES, STACK_BYTES, work))).unwrap_or_else(
        |panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(error!(code::INTERNAL, "internal error: {}", message.unwrap_or("unknown")))
        },
    )
}

/// Gives each thread a state of its own and the items in rising order, with their positions. Returns the states.
///
/// If several items fail, the error is the earliest one's, as it would be on a single thread.
pub fn fold<I: Send, S: Send>(
    task: &Task,
    items: impl Iterator<Item = Result<I>> + Send,
    start: impl Fn(usize) -> S + Sync,
    work: impl Fn(&mut S, usize, I) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let mut items = items.fuse();
    let first: Vec<_> = items.by_ref().take(task.threads).collect();
    let threads = first.len();
    let queue = Mutex::new(Some(first.into_iter().chain(items).enumerate()));
    let failures = Mutex::new(Vec::<(usize, Error)>::new());
    let clock = Clock::current();
    let run = |worker| {
        let mut state = start(worker);
        loop {
            let Some((position, item)) = lock(&queue).as_mut().and_then(Iterator::next) else { return state };
            if let Err(error) = catching(|| clock.charge(|| work(&mut state, position, task.check().and(item)?))) {
                lock(&failures).push((position, error));
                lock(&queue).take();
            }
        }
    };
    let states = thread::scope(|scope| {
        let run = &run;
        // A thread that cannot be started only costs time.
        let others = (1..threads).map_while(|worker| worker_thread().spawn_scoped(scope, move || run(worker)).ok());
        let others: Vec<_> = others.collect();
        let mut states = vec![run(0)];
        for other in others {
            states.push(
                Clock::default().charge(|| other.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        Ok(states)
    });
    lock(&failures).drain(..).min_by_key(|(position, _)| *position).map_or(states, |(_, error)| Err(error))
}

/// Works through the items on all of the task's threads, and gives the results in order.
pub fn map_in_parallel<I: Send, T: Send>(
    task: &Task,
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results = fold(
        task,
        items.map(Ok),
        |_| Vec::new(),
        |results, index, item| work(item).map(|result| results.push((index, result))),
    );
    let mut results: Vec<_> = results?.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
