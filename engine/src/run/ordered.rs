//! Runs morsels side by side and delivers their batches in order.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use aggrow_document::{Column, Result, code, ensure};
use datafusion_execution::memory_pool::MemoryReservation;

use super::pages::hold_whole;
use super::parallel::{catching, lock, worker_thread};
use super::task::interrupted;
use super::{BATCH_BYTES, Flow, Morsel, Task, deferred, fold};

/// Workers run ahead by this much and by what has been read since, so a reader that stops early costs little.
const FIRST_LEAD_BYTES: usize = 1 << 20;
/// A whole row group's batches keep every thread busy.
const LEAD_BYTES_PER_THREAD: usize = 32 << 20;
/// A document that uses one value many times over is refused before it is spelt out.
const MAX_DOCUMENT_BYTES: usize = 256 << 20;

/// Gives the flow's batches in order, each converted on the thread that made it. Nothing follows an error.
pub fn in_order<T: Send + 'static>(
    task: &Arc<Task>,
    open: impl FnOnce() -> Result<Flow> + Send + 'static,
    convert: impl Fn(Column) -> Result<T> + Send + Sync + 'static,
) -> Result<Box<dyn Iterator<Item = Result<T>> + Send>> {
    if task.is_inline {
        let mut batches = inline(task.clone(), deferred(open)).map(move |batch| convert(batch?));
        let mut next = move || catching(|| batches.next().transpose()).transpose();
        let mut has_failed = false;
        return Ok(Box::new(std::iter::from_fn(move || {
            (!has_failed).then(&mut next)?.inspect(|item| has_failed = item.is_err())
        })));
    }
    let queue = Arc::new(Queue::new(task));
    let (task, shared) = (task.clone(), queue.clone());
    let drive = move || {
        let run = |_: &mut (), position, (mut turn, morsel): (Turn<T>, Result<Morsel>)| {
            shared.begin(position)?;
            let mut add = |batch, weight| shared.add(position, convert(batch)?, weight);
            let outcome = catching(|| morsel?(&mut |batch| in_pieces(&batch, &mut add)));
            turn.outcome.insert(outcome).clone()
        };
        let turn = |(position, morsel)| Ok((Turn { queue: &shared, position, outcome: None }, morsel));
        let outcome = catching(|| fold(&task, open()?.enumerate().map(turn), drop, run).map(drop));
        shared.change(|state| state.outcome = Some(outcome));
    };
    Ok(Box::new(Ordered { queue, driver: Some(worker_thread().spawn(drive)?) }))
}

fn in_pieces(batch: &Column, take: &mut impl FnMut(Column, usize) -> Result<()>) -> Result<()> {
    batch.pieces(BATCH_BYTES).try_for_each(|(piece, weight)| {
        ensure!(weight <= MAX_DOCUMENT_BYTES, code::DOCUMENT_TOO_LARGE, "a document takes {} MiB", weight >> 20);
        take(piece, weight)
    })
}

/// Runs each morsel on the reader's thread, when its first batch is asked for. What is large waits in pages.
fn inline(task: Arc<Task>, flow: Flow) -> impl Iterator<Item = Result<Column>> {
    let run = move |morsel: Result<Morsel>| {
        let (mut batches, mut pages, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut keep = |batch, weight| {
            bytes += weight;
            if bytes <= BATCH_BYTES {
                batches.push(Ok(batch))
            } else {
                pages.push(hold_whole(&task, vec![batch])?)
            }
            Ok(())
        };
        let failure = morsel.and_then(|morsel| morsel(&mut |batch| in_pieces(&batch, &mut keep))).err();
        let paged = pages.into_iter().map(|page| Ok(page.load()?.remove(0)));
        batches.into_iter().chain(paged).chain(failure.map(Err))
    };
    flow.flat_map(run)
}

/// The batches that wait for the reader.
struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
    threads: usize,
    reservation: MemoryReservation,
}

struct State<T> {
    /// One for each morsel from the one that is being read on.
    slots: VecDeque<Slot<T>>,
    first: usize,
    /// The bytes that may wait.
    lead: usize,
    /// That of the whole flow, once no worker is left.
    outcome: Option<Result<()>>,
    is_closed: bool,
}

struct Slot<T> {
    /// With their weights.
    batches: VecDeque<(T, usize)>,
    outcome: Option<Result<()>>,
}

/// Ends a morsel's slot even if the morsel never runs, or the workers behind it would wait for ever.
struct Turn<'a, T> {
    queue: &'a Queue<T>,
    position: usize,
    outcome: Option<Result<()>>,
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        let outcome = self.outcome.take().unwrap_or_else(|| Err(interrupted()));
        self.queue.change(|state| state.slot(self.position).outcome = Some(outcome));
    }
}

impl<T> State<T> {
    fn slot(&mut self, position: usize) -> &mut Slot<T> {
        let len = self.slots.len().max(position - self.first + 1);
        self.slots.resize_with(len, || Slot { batches: VecDeque::new(), outcome: None });
        &mut self.slots[position - self.first]
    }
}

impl<T> Queue<T> {
    fn new(task: &Task) -> Self {
        let state = State { slots: VecDeque::new(), first: 0, lead: FIRST_LEAD_BYTES, outcome: None, is_closed: false };
        let reservation = task.reserve("results", true);
        Self { state: state.into(), changed: Condvar::new(), threads: task.threads, reservation }
    }

    fn change(&self, change: impl FnOnce(&mut State<T>)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    /// Fails once the reader has left.
    fn wait_until(&self, mut is_due: impl FnMut(&mut State<T>) -> bool) -> Result<MutexGuard<'_, State<T>>> {
        let state = self.changed.wait_while(lock(&self.state), |state| !state.is_closed && !is_due(state));
        Some(state.unwrap_or_else(PoisonError::into_inner)).filter(|state| !state.is_closed).ok_or_else(interrupted)
    }

    fn begin(&self, position: usize) -> Result<()> {
        self.wait_until(|state| position <= state.first + 2 * self.threads).map(drop)
    }

    fn add(&self, position: usize, batch: T, weight: usize) -> Result<()> {
        // A converted batch, such as JSON, is larger than its columns.
        let bytes = 3 * weight;
        let mut state = self.wait_until(|state| {
            let is_awaited = position == state.first && state.slot(position).batches.is_empty();
            if is_awaited {
                self.reservation.grow(bytes);
            }
            is_awaited || (self.reservation.size() + bytes <= state.lead && self.reservation.try_grow(bytes).is_ok())
        })?;
        state.slot(position).batches.push_back((batch, bytes));
        drop(state);
        self.changed.notify_all();
        Ok(())
    }

    fn take(&self) -> Result<Option<T>> {
        loop {
            let mut state = self.wait_until(|state| {
                let is_ready = |slot: &Slot<T>| !slot.batches.is_empty() || slot.outcome.is_some();
                state.outcome.is_some() || state.slots.front().is_some_and(is_ready)
            })?;
            let first = state.first;
            self.changed.notify_all();
            if let Some((batch, bytes)) = state.slot(first).batches.pop_front() {
                self.reservation.shrink(bytes);
                state.lead = (state.lead + bytes).min(self.threads * LEAD_BYTES_PER_THREAD);
                return Ok(Some(batch));
            }
            let Some(outcome) = state.slots.pop_front().and_then(|slot| slot.outcome) else {
                return state.outcome.clone().transpose().map(|_| None);
            };
            state.first += 1;
            outcome?;
        }
    }
}

/// Workers stop when it is dropped.
struct Ordered<T> {
    queue: Arc<Queue<T>>,

    driver: Option<JoinHandle<()>>,
}

impl<T> Iterator for Ordered<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let is_open = !lock(&self.queue.state).is_closed;
        let next = is_open.then(|| self.queue.take())?;
        if !matches!(next, Ok(Some(_))) {
            self.queue.change(|state| state.is_closed = true);
        }
        next.transpose()
    }
}

impl<T> Drop for Ordered<T> {
    fn drop(&mut self) {
        self.queue.change(|state| state.is_closed = true);
        self.driver.take().map(JoinHandle::join);
    }
}
