//! The second half of a sort. The runs are cut at common keys, so that each range of keys is a morsel of its own.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use aggrow_document::order::count_until;
use aggrow_document::{Column, Result, sort_key};
use aggrow_operators::sort::sorted_rows;
use datafusion_execution::memory_pool::MemoryReservation;

use super::pages::{Page, concat, slice};
use super::sorter::{Run, Sorter, paged, reordered};
use super::{BATCH_BYTES, Flow, Morsel, Sink, Task, in_batches, map_in_parallel};

/// The values that the sorters were given, in order.
pub fn merge(task: &Arc<Task>, sorters: Vec<Sorter>, descending: &[bool]) -> Result<Flow> {
    let descending: Arc<[bool]> = descending.iter().copied().chain([false]).collect();
    let mut runs = VecDeque::from(map_in_parallel(task, sorters.into_iter(), Sorter::into_runs)?.concat());
    while let count @ 2.. = fan_in(&runs, 3 * task.working_bytes() / 2)
        && count < runs.len()
    {
        // No more are merged than it takes for all to fit the next time.
        let count = count.min(runs.len() + 1 - count);
        let ranges = Ranges::new(task, runs.drain(..count), &descending);
        let page_bytes = ranges.page_bytes / count / 2;
        let merged = map_in_parallel(task, ranges, |range| paged(task, range?.sorted(0), page_bytes))?;
        runs.push_back(merged.concat());
    }
    let (ranges, batch_rows) = (Ranges::new(task, runs, &descending), task.batch_rows);
    let morsel = move |mut range: Range| -> Morsel {
        Box::new(move |sink: Sink| in_batches(&range.sorted(range.descending.len())[0], batch_rows, sink))
    };
    Ok(Box::new(ranges.map(move |range| range.map(morsel))))
}

fn largest_page(run: &Run) -> usize {
    run.iter().map(Page::weight).max().unwrap_or_default()
}

/// How many of the first runs can have a page each in so many bytes. Two always can.
fn fan_in(runs: &VecDeque<Run>, bytes: usize) -> usize {
    let totals = runs.iter().scan(0, |total, run| Some(std::mem::replace(total, *total + largest_page(run))));
    totals.take_while(|&total| total <= bytes).count().max(2)
}

/// Reads the runs side by side.
struct Ranges {
    descending: Arc<[bool]>,
    /// For each run, the unread pages and what is left of the latest.
    runs: Vec<(std::vec::IntoIter<Page>, Option<Vec<Column>>)>,
    /// The runs that have unread pages, by the last key that has been read of them.
    frontier: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
    /// The weight of a page of each run.
    page_bytes: usize,
    range_bytes: usize,
    reservation: MemoryReservation,
}

/// All the rows between two keys, as sorted slices.
struct Range {
    slices: Vec<Vec<Column>>,
    descending: Arc<[bool]>,
    _reservation: MemoryReservation,
}

impl Ranges {
    fn new(task: &Task, runs: impl IntoIterator<Item = Run>, descending: &Arc<[bool]>) -> Self {
        let runs: Vec<Run> = runs.into_iter().collect();
        let (page_bytes, reservation) = (runs.iter().map(largest_page).sum(), task.reserve("a sort", false));
        reservation.grow(page_bytes);
        Self {
            descending: descending.clone(),
            frontier: (0..runs.len()).map(|run| Reverse((Vec::new(), run))).collect(),
            runs: runs.into_iter().map(|run| (run.into_iter(), None)).collect(),
            page_bytes,
            range_bytes: page_bytes.max(task.working_bytes().min(BATCH_BYTES)),
            reservation,
        }
    }

    fn advance(&mut self) -> Result<Range> {
        let (mut slices, mut bytes) = (Vec::new(), 0);
        while let Some(&Reverse((ref last, run))) = self.frontier.peek()
            && (bytes < self.range_bytes || last.is_empty())
        {
            self.frontier.pop();
            let (pages, rest) = &mut self.runs[run];
            let page = pages.next().expect("the frontier has only runs with unread pages");
            let columns = page.load()?;
            if pages.len() > 0 {
                self.frontier.push(Reverse((key(&columns, page.rows().len() - 1, &self.descending), run)));
            }
            slices.extend(rest.replace(columns));
            bytes += page.weight();
        }
        // No unread row sorts before the lowest key of the frontier.
        let bound = self.frontier.peek().map(|Reverse((last, _))| last);
        for (_, rest) in &mut self.runs {
            let Some(columns) = rest.take() else { continue };
            let len = columns[0].len();
            let end = bound.map_or(len, |bound| count_until(len, |row| key(&columns, row, &self.descending) > *bound));
            slices.extend((end > 0).then(|| slice(&columns, 0..end)));
            *rest = (end < len).then(|| slice(&columns, end..len));
        }
        let reservation = self.reservation.new_empty();
        reservation.grow(3 * bytes);
        Ok(Range { slices, descending: self.descending.clone(), _reservation: reservation })
    }
}

impl Iterator for Ranges {
    type Item = Result<Range>;

    fn next(&mut self) -> Option<Result<Range>> {
        (!self.frontier.is_empty()).then(|| self.advance().inspect_err(|_| self.frontier.clear()))
    }
}

impl Range {
    /// The columns from the given one on.
    fn sorted(&mut self, first: usize) -> Vec<Column> {
        let mut columns = concat(std::mem::take(&mut self.slices));
        let rows = sorted_rows(&columns[..self.descending.len()], &self.descending);
        columns.drain(first..).map(|column| reordered(column, &rows)).collect()
    }
}

fn key(columns: &[Column], row: usize, descending: &[bool]) -> Vec<u8> {
    let mut key = Vec::new();
    for (column, &descending) in columns.iter().zip(descending) {
        sort_key::append(&mut key, column.slice(row, 1).values().get(0), descending);
    }
    key
}
