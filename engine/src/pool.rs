//! The memory pool that all of an engine's queries share.
//!
//! Memory is either *pinned* by an operator that is working on it, or lies in *blocks* that wait to be read again. Any
//! query that needs room moves the oldest blocks to disk, whoever's they are. Nobody ever waits for memory, and no
//! request that would fail a query depends on what the others hold.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use aggrow_document::Result;
use aggrow_storage::Cache;
use datafusion_common::resources_err;
use datafusion_execution::memory_pool::{MemoryPool, MemoryReservation};

use crate::run::{Block, lock};

/// What MongoDB lets one stage hold.
const STAGE_BYTES: usize = 100 << 20;
/// An operator that can spill gets this part of the pool even when all is taken, so that it goes on at a fair pace.
const SURE_SHARES: usize = 256;
/// The allocator keeps what is freed for a while, so blocks count twice up to this much.
const SLACK_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub struct Pool {
    /// A quarter of the limit is left for the batches that threads are decoding, unwinding and printing.
    capacity: usize,
    cache: Arc<Cache>,
    /// The size of the cache when it was last asked.
    cached: AtomicUsize,
    pinned: AtomicUsize,
    in_blocks: AtomicUsize,
    /// The oldest first.
    blocks: Mutex<VecDeque<Weak<Block>>>,
}

impl Pool {
    pub fn new(limit: usize, cache: Arc<Cache>) -> Self {
        let [cached, pinned, in_blocks] = Default::default();
        Self { capacity: limit - limit / 4, cache, cached, pinned, in_blocks, blocks: Mutex::default() }
    }

    /// What would be free if every block were on disk.
    pub fn room(&self) -> usize {
        self.capacity.saturating_sub(self.cached.load(Relaxed) + self.pinned.load(Relaxed))
    }

    /// Counts a block until it is [`Pool::release`]d. The error is that of spilling this one or another.
    pub fn admit(&self, block: &Arc<Block>, bytes: usize) -> Result<()> {
        self.add(&self.in_blocks, bytes);
        let mut blocks = lock(&self.blocks);
        if blocks.len() == blocks.capacity() {
            blocks.retain(|block| block.strong_count() > 0);
            let kept = blocks.len();
            blocks.reserve(kept);
        }
        blocks.push_back(Arc::downgrade(block));
        drop(blocks);
        self.make_room()
    }

    pub fn release(&self, bytes: usize) {
        self.in_blocks.fetch_sub(bytes, Relaxed);
    }

    /// Asking the cache takes locks, so that is done once for each mebibyte.
    fn add(&self, total: &AtomicUsize, bytes: usize) {
        let before = total.fetch_add(bytes, Relaxed);
        if before >> 20 != (before + bytes) >> 20 {
            self.cached.store(self.cache.size(), Relaxed);
        }
    }

    fn make_room(&self) -> Result<()> {
        let with_slack = |bytes: usize| bytes + bytes.min(SLACK_BYTES);
        while with_slack(self.in_blocks.load(Relaxed)) > self.room() {
            let Some(oldest) = lock(&self.blocks).pop_front() else { break };
            if let Some(Err(error)) = oldest.upgrade().map(|block| block.spill()) {
                lock(&self.blocks).push_back(oldest);
                return Err(error);
            }
        }
        Ok(())
    }
}

/// The pool as one query sees it.
#[derive(Debug)]
pub struct Allowance {
    pub pool: Arc<Pool>,
    pub may_spill: bool,
}

impl Allowance {
    /// An operator that can spill may hold twice what it leaves free. So a lone one gets most of the pool, many settle
    /// at equal shares, and there is always room for a newcomer.
    fn grants(&self, size: usize, more: usize) -> bool {
        let capacity = self.pool.capacity;
        let sure = if self.may_spill { capacity / SURE_SHARES } else { STAGE_BYTES.min(capacity) };
        size + more <= sure.max(2 * self.pool.room().saturating_sub(more))
    }
}

impl MemoryPool for Allowance {
    fn name(&self) -> &str {
        "aggrow"
    }

    fn grow(&self, _: &MemoryReservation, more: usize) {
        self.pool.add(&self.pool.pinned, more);
        // If the disk fails, the next one to add a block is told.
        drop(self.pool.make_room());
    }

    fn shrink(&self, _: &MemoryReservation, less: usize) {
        self.pool.pinned.fetch_sub(less, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> datafusion_common::Result<()> {
        let (consumer, size) = (reservation.consumer(), reservation.size());
        let ceiling = self.pool.capacity.max(STAGE_BYTES);
        let is_granted = if consumer.can_spill() { self.grants(size, more) } else { size + more <= ceiling };
        if !is_granted {
            return resources_err!("{} needs over {} MiB at once", consumer.name(), ceiling >> 20);
        }
        self.grow(reservation, more);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.pool.pinned.load(Relaxed) + self.pool.in_blocks.load(Relaxed)
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a pool of {} bytes", self.pool.capacity)
    }
}
