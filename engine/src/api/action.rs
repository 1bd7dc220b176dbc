//! Blocking work as a future.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use aggrow_document::Result;
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;

use crate::Plan;
use crate::run::{Task, catching, interrupted, worker_thread};

/// Work that starts when it is awaited or [run](Action::run).
///
/// It happens on the engine's own threads, so any executor can await it and none is held up.
#[must_use = "an action does nothing until it is awaited or run"]
pub struct Action<T>(BoxFuture<'static, Result<T>>);

impl<T: Send + 'static> Action<T> {
    /// Makes any of the engine's blocking calls awaitable. Once it has started, dropping the action does not stop it.
    ///
    /// ```no_run
    /// # async fn load(engine: aggrow::Engine, import: aggrow::Import) -> aggrow::Result<()> {
    /// aggrow::Action::new(move || engine.import(&import)).await?;
    /// # Ok(()) }
    /// ```
    pub fn new(work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self::of(async {
            let (sender, outcome) = oneshot::channel();
            worker_thread().spawn(|| drop(sender.send(catching(work))))?;
            outcome.await.map_err(|_| interrupted())?
        })
    }

    pub(super) fn of(future: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(future.boxed())
    }

    /// Blocks until the work is done.
    pub fn run(self) -> Result<T> {
        futures::executor::block_on(self)
    }
}

impl<T> Future for Action<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.0.poll_unpin(context)
    }
}

impl Plan {
    /// Makes a blocking call that runs the query awaitable, such as [`Plan::analyze`]. Dropping the action stops it.
    pub fn watch<T: Send + 'static>(self, run: impl FnOnce(&Self) -> Result<T> + Send + 'static) -> Action<T> {
        let interest = Interest(self.task.clone());
        Action::of(async {
            let _interest = interest;
            Action::new(move || run(&self)).await
        })
    }
}

/// Stops a query when whoever waits for it goes away.
pub(super) struct Interest(pub Arc<Task>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
