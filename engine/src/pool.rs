//! The memory pool that all of an engine's queries share.

use std::fmt;

use datafusion_common::Result;
use datafusion_execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryPool, MemoryReservation};

/// Those who can spill share the pool fairly, but leave a reserve for the small needs of those who cannot.
///
/// Without it, the sorts of a query could take everything, and the merge that has to empty them nothing.
#[derive(Debug)]
pub struct Pool {
    shared: FairSpillPool,
    small: usize,
}

impl Pool {
    pub fn new(limit: usize) -> Self {
        Self { shared: FairSpillPool::new(limit - limit / 8), small: limit / 8 }
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "aggrow"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.shared.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.shared.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.shared.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.shared.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let consumer = reservation.consumer();
        let is_indispensable = match consumer.name() {
            // The last merge holds a batch or two of each sort, and a merge of spilled runs needs two of those at least.
            name if name.starts_with("SortPreservingMerge") => true,
            name if name.starts_with("ExternalSorterMerge") && reservation.size() < 2 * additional => true,
            _ => reservation.size() + additional <= self.small,
        };
        if consumer.can_spill() || !is_indispensable {
            return self.shared.try_grow(reservation, additional);
        }
        self.shared.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.shared.reserved()
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shared.fmt(f)
    }
}
