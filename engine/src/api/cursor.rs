//! Results as a stream, and as an iterator.

use std::pin::Pin;

use std::task::{Context, Poll};

use aggrow_document::Result;
use futures::channel::mpsc;
use futures::executor::{BlockingStream, block_on, block_on_stream};
use futures::stream::{self, BoxStream};
use futures::{SinkExt, Stream, StreamExt};

use super::action::{Action, Interest};
use crate::run::{catching, worker_thread};
use crate::{Batch, Plan};

/// The results of a query, in order: a [`Stream`], or in a `for` loop a blocking iterator.
///
/// The query runs only a little ahead of the reader. Dropping the cursor stops it.
pub struct Cursor<T> {
    results: BoxStream<'static, Result<T>>,
    _interest: Interest,
}

impl<T: Send + 'static> Cursor<T> {
    /// Waits for the first batch, so that a pipeline that only writes has finished by the time there is a cursor.
    pub(super) fn start<B>(interest: Interest, open: impl FnOnce() -> Result<B> + Send + 'static) -> Action<Self>
    where
        B: Iterator<Item = Result<Vec<Result<T>>>>,
    {
        Action::of(async move {
            let (mut sender, mut batches) = mpsc::channel(1);
            worker_thread().spawn(move || {
                let mut send = |batch| block_on(sender.send(batch)).is_ok();
                if let Err(error) = catching(|| Ok(open()?.all(&mut send))) {
                    send(Err(error));
                }
            })?;
            let first = batches.next().await.transpose()?.unwrap_or_default();
            let rest = batches.flat_map(|batch| stream::iter(batch.unwrap_or_else(|error| vec![Err(error)])));
            Ok(Self { results: stream::iter(first).chain(rest).boxed(), _interest: interest })
        })
    }
}

impl Plan {
    /// Starts the query. `convert` makes the cursor's items from each batch, on the query's threads.
    pub fn cursor<T: Send + 'static>(
        self,
        convert: impl Fn(Batch) -> Vec<Result<T>> + Send + Sync + 'static,
    ) -> Action<Cursor<T>> {
        Cursor::start(Interest(self.task.clone()), move || self.run(move |batch| Ok(convert(batch))))
    }
}

impl<T> Stream for Cursor<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.results.poll_next_unpin(context)
    }
}

impl<T> IntoIterator for Cursor<T> {
    type Item = Result<T>;
    type IntoIter = BlockingStream<Self>;

    fn into_iter(self) -> Self::IntoIter {
        block_on_stream(self)
    }
}
