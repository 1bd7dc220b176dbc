//! Results that a client takes a batch at a time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use aggrow::{Batch, Cancellation, Kind, OwnedValue, Result, Results, code, ensure, error, write};

use crate::errors::CURSOR_NOT_FOUND;
use crate::lock;

/// Each may hold a query's threads, asleep until the client asks for more.
const MAX_CURSORS: usize = 2000;

const LARGE_BATCH_BYTES: usize = 1 << 20;
/// For a client that names no size. It stays in the cache, and the client works on one while the next is made.
pub const STREAMED_BYTES: usize = 2 << 20;

/// The documents of a query that have not been sent. The query runs only a little ahead of them.
pub struct Stream {
    results: Option<Results<Batch>>,
    batch: Option<Batch>,
    /// How much of the batch has been sent.
    sent: usize,
}

pub struct Cursor {
    pub stream: Stream,
    /// What is left of the `maxTimeMS` of the command that opened it.
    pub time_left: Option<Duration>,
}

/// What stays in the table while a command has the cursor.
pub struct Lease {
    pub namespace: String,
    pub user: Option<String>,
    pub session: OwnedValue,
    pub cancellation: Cancellation,
    pub expires: bool,
}

struct Slot {
    lease: Lease,
    /// The cursor and when it was last used, unless it is in use.
    idle: Option<(Cursor, Instant)>,
}

pub struct Cursors {
    timeout: Duration,
    open: Mutex<HashMap<i64, Slot>>,
}

impl Stream {
    pub fn new(results: Results<Batch>) -> Self {
        Self { results: Some(results), batch: None, sent: 0 }
    }

    /// Whether all has been sent. It waits for the query if it must.
    pub fn is_finished(&mut self) -> Result<bool> {
        while self.batch.as_ref().is_none_or(|batch| batch.iter().len() == self.sent) {
            (self.batch, self.sent) = (self.results.as_mut().and_then(Iterator::next).transpose()?, 0);
            if self.batch.is_none() {
                self.results = None;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a last batch was written. A batch that is full does not wait to learn if more follows.
    pub fn has_ended(&self) -> bool {
        self.results.is_none()
    }

    /// Appends an array of at most `limit` documents. It stays within `most_bytes`, unless its only document does not.
    pub fn write_batch(&mut self, out: &mut Vec<u8>, limit: usize, most_bytes: usize) -> Result<()> {
        let (start, mut count) = (write::begin(out), 0);
        'full: while count < limit && !self.is_finished()? {
            let sent = self.sent;
            for document in self.batch.iter().flat_map(|batch| batch.iter_from(sent)).take(limit - count) {
                let bytes = document.as_bytes();
                if count > 0 && out.len() - start + bytes.len() > most_bytes {
                    break 'full;
                }
                // Growing by doubling would copy a large batch several times over.
                if out.len() + bytes.len() > out.capacity().max(LARGE_BATCH_BYTES) {
                    out.reserve(most_bytes);
                }
                write::field_with(out, itoa::Buffer::new().format(count).as_bytes(), |out| {
                    out.extend_from_slice(bytes);
                    Kind::Document
                });
                (count, self.sent) = (count + 1, self.sent + 1);
            }
        }
        write::end(out, start);
        Ok(())
    }
}

impl Cursors {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, open: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        lock(&self.open).len()
    }

    /// Gives the cursor an id that cannot be guessed.
    pub fn open(&self, cursor: Cursor, lease: Lease) -> Result<i64> {
        let mut open = lock(&self.open);
        ensure!(open.len() < MAX_CURSORS, 96, "{MAX_CURSORS} cursors are open, which is the limit; close some");
        loop {
            let id = (uuid::Uuid::new_v4().as_u64_pair().1 as i64 & i64::MAX).max(1);
            if let Entry::Vacant(place) = open.entry(id) {
                place.insert(Slot { lease, idle: Some((cursor, Instant::now())) });
                return Ok(id);
            }
        }
    }

    /// Lends a cursor to its owner, who must then [`Cursors::give_back`] or [`Cursors::close`] it.
    pub fn borrow(&self, id: i64, namespace: &str, user: Option<&str>) -> Result<(Cursor, Cancellation)> {
        let mut open = lock(&self.open);
        let Slot { lease, idle } = open
            .get_mut(&id)
            .ok_or_else(|| error!(CURSOR_NOT_FOUND, "the cursor {id} has ended, expired or been killed"))?;
        ensure!(lease.user.as_deref() == user, code::UNAUTHORIZED, "not authorized: the cursor {id} is another user's");
        ensure!(lease.namespace == namespace, code::UNAUTHORIZED, "the cursor {id} is on {}", lease.namespace);
        let (cursor, _) = idle.take().ok_or_else(|| error!(143, "the cursor {id} is in use"))?;
        Ok((cursor, lease.cancellation.clone()))
    }

    pub fn give_back(&self, id: i64, cursor: Cursor) {
        if let Some(slot) = lock(&self.open).get_mut(&id) {
            slot.idle = Some((cursor, Instant::now()));
        }
    }

    pub fn close(&self, id: i64) {
        lock(&self.open).remove(&id);
    }

    /// Ends the chosen cursors and their queries, and gives their ids.
    pub fn kill(&self, is_chosen: impl Fn(i64, &Lease) -> bool) -> Vec<i64> {
        self.remove(|id, slot| is_chosen(id, &slot.lease))
    }

    pub fn expire(&self) {
        let is_stale = |(_, used): &(Cursor, Instant)| used.elapsed() > self.timeout;
        for id in self.remove(|_, slot| slot.lease.expires && slot.idle.as_ref().is_some_and(is_stale)) {
            tracing::info!("the cursor {id} expired");
        }
    }

    fn remove(&self, is_chosen: impl Fn(i64, &Slot) -> bool) -> Vec<i64> {
        // Dropping a query waits for its threads, so it is done outside the lock.
        let removed: Vec<_> = lock(&self.open).extract_if(|id, slot| is_chosen(*id, slot)).collect();
        removed.iter().for_each(|(_, slot)| slot.lease.cancellation.cancel());
        removed.into_iter().map(|(id, _)| id).collect()
    }
}
