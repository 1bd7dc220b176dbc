//! Runs morsels side by side and delivers their batches in order.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use aggrow_document::{Column, Result};

use super::parallel::{catching, worker_thread};
use super::task::interrupted;
use super::{Flow, Morsel, Task, fold};

/// Workers run ahead of the reader only as far as the channels let them, and stop when it is dropped.
struct Ordered<T> {
    /// A channel for each morsel, in order.
    morsels: Option<Receiver<Receiver<Result<T>>>>,
    current: Option<Receiver<Result<T>>>,
    driver: Option<JoinHandle<()>>,
}

/// Gives the flow's batches in order, each converted on the thread that made it. Nothing follows an error.
pub fn in_order<T: Send + 'static>(
    task: &Arc<Task>,
    open: impl FnOnce() -> Result<Flow> + Send + 'static,
    convert: impl Fn(Column) -> Result<T> + Send + Sync + 'static,
) -> Result<Box<dyn Iterator<Item = Result<T>> + Send>> {
    if task.is_inline {
        return Ok(Box::new(inline(open()?, convert)));
    }
    let (announce, morsels) = sync_channel(2 * task.threads);
    let task = task.clone();
    let drive = move || {
        let channel = || {
            let (sender, receiver) = sync_channel(task.batches_ahead());
            announce.send(receiver).map(|()| sender).map_err(|_| interrupted())
        };
        let outcome = catching(|| {
            let morsels = open()?.map(|morsel| Ok((morsel?, channel()?)));
            fold(&task, morsels, drop, |(), _, (morsel, sender)| {
                let mut send = |batch| sender.send(Ok(convert(batch)?)).map_err(|_| interrupted());
                catching(|| morsel(&mut send)).inspect_err(|error| drop(sender.send(Err(error.clone()))))
            })
        });
        if let (Err(error), Ok(sender)) = (outcome, channel()) {
            drop(sender.send(Err(error)));
        }
    };
    Ok(Box::new(Ordered { morsels: Some(morsels), current: None, driver: Some(worker_thread().spawn(drive)?) }))
}

/// Runs each morsel on the reader's thread, when its first batch is asked for.
fn inline<T>(flow: Flow, convert: impl Fn(Column) -> Result<T>) -> impl Iterator<Item = Result<T>> {
    let run = move |has_failed: &mut bool, morsel: Result<Morsel>| {
        let mut batches = Vec::new();
        let mut keep = |batch| convert(batch).map(|batch| batches.push(Ok(batch)));
        let failure = (!*has_failed).then(|| morsel.and_then(|morsel| morsel(&mut keep)))?.err();
        *has_failed = failure.is_some();
        Some(batches.into_iter().chain(failure.map(Err)))
    };
    flow.scan(false, run).flatten()
}

impl<T> Iterator for Ordered<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        loop {
            match self.current.as_ref().map(Receiver::recv) {
                Some(Ok(Ok(batch))) => return Some(Ok(batch)),
                Some(Ok(Err(error))) => {
                    (self.morsels, self.current) = (None, None);
                    return Some(Err(error));
                }
                _ => self.current = Some(self.morsels.as_ref()?.recv().ok()?),
            }
        }
    }
}

impl<T> Drop for Ordered<T> {
    fn drop(&mut self) {
        (self.morsels, self.current) = (None, None);
        self.driver.take().map(JoinHandle::join);
    }
}
