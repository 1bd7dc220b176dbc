//! Waits for the engine with the GIL released, and still heeds Ctrl-C.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::failure;

pyo3::import_exception!(pymongo.errors, ExecutionTimeout);

const TIME_LIMIT_EXCEEDED: i32 = 50;
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// How much longer a query may keep its caller waiting.
#[derive(Clone, Copy)]
pub struct Patience(pub Duration);

struct Sleeper(Thread);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Patience {
    pub const ENDLESS: Self = Self(Duration::MAX);

    /// Giving up drops the work, which stops a query.
    pub fn wait<T: Send>(&mut self, py: Python, work: impl Future<Output = aggrow::Result<T>> + Send) -> PyResult<T> {
        let (mut work, waker) = (pin!(work), Waker::from(Arc::new(Sleeper(thread::current()))));
        loop {
            let (start, span) = (Instant::now(), self.0.min(SIGNAL_INTERVAL));
            let poll = py.detach(|| {
                loop {
                    match (work.as_mut().poll(&mut Context::from_waker(&waker)), span.checked_sub(start.elapsed())) {
                        (Poll::Pending, Some(left)) => thread::park_timeout(left),
                        (poll, _) => return poll,
                    }
                }
            });
            self.0 = self.0.saturating_sub(start.elapsed());
            py.check_signals()?;
            match poll {
                Poll::Ready(outcome) => return outcome.map_err(failure),
                Poll::Pending if self.0.is_zero() => {
                    return Err(ExecutionTimeout::new_err((
                        "the query took longer than maxTimeMS",
                        TIME_LIMIT_EXCEEDED,
                    )));
                }
                Poll::Pending => {}
            }
        }
    }
}

/// Makes a blocking call on another thread. After Ctrl-C it goes on there, unwatched.
pub fn call<T: Send + 'static>(py: Python, work: impl FnOnce() -> aggrow::Result<T> + Send + 'static) -> PyResult<T> {
    { Patience::ENDLESS }.wait(py, aggrow::Action::new(work))
}
