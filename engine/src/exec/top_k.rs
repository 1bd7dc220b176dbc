//! `$sort` with a `$limit`.

use std::convert::identity;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::{Column, Need, Result};
use aggrow_operators::TopK;
use aggrow_operators::sort::SortOrder;
use aggrow_storage::Rows;
use aggrow_translator::{Origin, Slice};
use datafusion_execution::memory_pool::MemoryReservation;

use super::fetch::{addresses, collect_addresses, fetch, row_groups};
use super::scan::Scanner;
use super::slice::Slicer;
use super::{Operator, Site};
use crate::run::{Flow, Morsel, Ordinals, Sorter, Task, fold, merge, ready, until_failure};

pub struct Top {
    pub order: SortOrder,
    pub limit: usize,
    pub origin: Origin,
    pub output: Need,
    /// A scan of just the keys, in place of an input. The winners are then fetched by their positions.
    pub scanner: Option<Scanner>,
}

/// One thread's leaders.
struct Contest<'a> {
    leaders: TopK<'a>,
    /// The best cutoff of any thread.
    cutoff: &'a AtomicU64,
    reservation: MemoryReservation,
    /// It takes the leaders whenever they outgrow the memory.
    sorter: Sorter,
    has_overflowed: bool,
}

impl Contest<'_> {
    fn offer(&mut self, keys: &[Column], payloads: &Column, first_ordinal: u64) -> Result<()> {
        self.leaders.offer(keys, payloads, first_ordinal, self.cutoff.load(Relaxed));
        self.cutoff.fetch_min(self.leaders.cutoff(), Relaxed);
        if self.reservation.try_resize(2 * self.leaders.memory_size()).is_ok() { Ok(()) } else { self.overflow() }
    }

    fn overflow(&mut self) -> Result<()> {
        let (keys, payloads) = self.leaders.drain();
        self.has_overflowed = true;
        self.reservation.free();
        self.sorter.add(vec![keys], 0, payloads)
    }
}

impl Top {
    /// The winners' payloads, in order.
    fn compete<I: Send>(
        &self,
        task: &Arc<Task>,
        items: impl Iterator<Item = Result<I>> + Send,
        enter: impl Fn(&mut Contest, usize, I) -> Result<()> + Sync,
    ) -> Result<Flow> {
        let cutoff = &AtomicU64::new(u64::MAX);
        let start = |_| Contest {
            leaders: TopK::new(&self.order, self.limit),
            cutoff,
            reservation: task.reserve("a top-k", true),
            sorter: Sorter::new(task, &[false]),
            has_overflowed: false,
        };
        let contests = fold(task, items, start, enter)?;
        if contests.iter().any(|contest| contest.has_overflowed) {
            let sorters = contests.into_iter().map(|mut contest| contest.overflow().map(|()| contest.sorter));
            let sorted = merge(task, sorters.collect::<Result<_>>()?, &[false])?;
            return Slicer(Slice { skip: 0, limit: Some(self.limit as u64) }).cut(task, sorted);
        }
        let mut winners = TopK::new(&self.order, self.limit);
        contests.into_iter().for_each(|contest| winners.merge(contest.leaders));
        Ok(Box::new(std::iter::once(Ok(ready(winners.finish())))))
    }

    fn keys(&self, documents: &Column) -> Result<Vec<Column>> {
        self.order.evaluate(documents).map_err(|error| self.origin.blame(error))
    }

    fn of_flow(&self, task: &Arc<Task>, flow: Flow) -> Result<Flow> {
        self.compete(task, flow, |contest, index, morsel: Morsel| {
            let mut ordinals = Ordinals::of_morsel(index);
            let mut offer = |documents: &Column, keys: Vec<Column>| {
                contest.offer(&keys, &documents.prune(&self.output), ordinals.take(documents.len()))
            };
            morsel(&mut |documents| until_failure(&documents, &|documents| self.keys(documents), &mut offer))
        })
    }

    /// Visits the most promising parts first, so that the statistics soon rule out the rest.
    fn of_scan(&self, task: &Arc<Task>, scanner: &Scanner) -> Result<Column> {
        let parts = row_groups(task, scanner)?;
        let best_case = |part: &Rows| {
            part.bounds(&self.order.keys[0].path).map_or(0, |bounds| TopK::best_case(&self.order, &bounds))
        };
        let mut visits: Vec<_> = parts.iter().enumerate().map(|(index, part)| (best_case(part), index, part)).collect();
        visits.sort_by_key(|&(best_case, index, _)| (best_case, index));
        let winners = self.compete(task, visits.into_iter().map(Ok), |contest, _, (best_case, index, part)| {
            if best_case > contest.cutoff.load(Relaxed) {
                scanner.scan.counters.row_groups_skipped.fetch_add(1, Relaxed);
                return Ok(());
            }
            let mut ordinals = Ordinals::of_morsel(index);
            scanner.scan.run_rows(part, &mut |batch| {
                let first_ordinal = ordinals.take(batch.documents.len());
                contest.offer(&self.keys(&batch.documents)?, &addresses(index, &batch), first_ordinal)
            })
        })?;
        fetch(task, scanner, &parts, &collect_addresses(task, winners, identity)?, &self.output)
    }
}

impl Operator for Top {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let winners = match &self.scanner {
            Some(scanner) if self.order.is_random() => self.sample(&site.task, scanner)?,
            Some(scanner) => self.of_scan(&site.task, scanner)?,
            None => return self.of_flow(&site.task, site.open_input()?),
        };
        Ok(Box::new(std::iter::once(Ok(ready(winners)))))
    }

    fn report(&self) -> Option<String> {
        self.scanner.as_ref()?.report()
    }
}

impl fmt::Display for Top {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TopK: {} by {}", self.limit, self.order)?;
        self.scanner.as_ref().map_or(Ok(()), |scanner| write!(f, ", fetching {} after {scanner}", self.output))
    }
}
