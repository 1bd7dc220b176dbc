//! Charges each thread's time to the operator that it is working for.

use std::cell::RefCell;
use std::time::Instant;

use datafusion_physical_plan::metrics::Time;

thread_local! {
    static RUNNING: RefCell<Option<(Time, Instant)>> = const { RefCell::new(None) };
}

/// An operator's timer, or nobody's.
#[derive(Clone, Default)]
pub struct Clock(pub Option<Time>);

impl Clock {
    pub fn current() -> Self {
        Self(RUNNING.with_borrow(|running| running.as_ref().map(|(time, _)| time.clone())))
    }

    /// Stops the thread's clock and runs this one for the length of `work`.
    pub fn charge<T>(&self, work: impl FnOnce() -> T) -> T {
        let interrupted = self.clone().start();
        let result = work();
        interrupted.start();
        result
    }

    fn start(self) -> Self {
        let now = Instant::now();
        let stopped = RUNNING.replace(self.0.map(|time| (time, now)));
        Self(stopped.map(|(time, since)| {
            time.add_duration(now - since);
            time
        }))
    }
}
