//! Computes a partition that is too large to hold, one slice after another.
//!
//! Most functions need only some rows around a slice. Those whose frame grows from the start carry a summary along.

use std::ops::Range;

use aggrow_document::{Column, Kind, Need, Result};

use super::frame::{Bound, Frame};
use super::frames::Frames;
use super::function::{Call, Numbering};

use super::{Collector, Output, Run, Windowing, selections};
use crate::expression::Scope;
use crate::functions::summaries::RunningTotal;
use crate::group::accumulation::{Accumulation, Criterion, Function};
use crate::group::accumulators::{collect_numbers, read_words};
use crate::group::ordering::RowOrder;
use crate::sort::SortOrder;

/// Gives the needed parts of some rows of the sorted partition.
pub type Load<'a> = &'a dyn Fn(Range<usize>, &Need) -> Result<Column>;

pub struct Slices<'a> {
    windowing: &'a Windowing,
    calls: Vec<SlicedCall<'a>>,
}

struct SlicedCall<'a> {
    call: &'a Call,
    order: &'a SortOrder,
    load: Load<'a>,
    need: Need,
    len: usize,
    /// How many rows on each side of a slice have proved to be enough.
    margin: usize,
    /// The results for some rows from the given one on.
    known: (usize, Column),
    prefix: Prefix,
}

/// What a frame that starts with the partition holds of the first so many rows.
#[derive(Default)]
struct Prefix {
    len: usize,
    total: RunningTotal,
    leader: Option<Column>,
}

impl Windowing {
    /// The direction of the partition's key, and then those of the sort keys.
    pub fn directions(&self) -> Vec<bool> {
        [vec![false], self.order.directions()].concat()
    }

    /// The keys that put documents of the given partitions in the order of the results.
    pub fn sort_keys(&self, documents: &Column, partitions: &Column) -> Result<Vec<Column>> {
        Ok([vec![self.collation().keys(partitions)], self.order.evaluate(documents)?].concat())
    }
}

impl Collector<'_> {
    /// The key of each partition.
    pub fn into_keys(self) -> Column {
        self.index.finish().0.remove(0)
    }
}

/// Numbers the runs of equal keys.
pub fn number_runs(keys: &Column) -> Vec<u32> {
    let (order, mut number) = (RowOrder::new(std::slice::from_ref(keys), &[false]), 0);
    let next = |row: u32| {
        number += u32::from(row > 0 && !order.ties(row - 1, row));
        number
    };
    (0..keys.len() as u32).map(next).collect()
}

impl<'a> Slices<'a> {
    /// The partition has `len` rows.
    pub fn new(windowing: &'a Windowing, len: usize, load: Load<'a>) -> Self {
        let sliced = |Output { call, .. }: &'a Output| {
            let (order, mut need) = (&windowing.order, windowing.order.need());
            call.add_need(&mut need);
            SlicedCall {
                call,
                order,
                load,
                need,
                len,
                margin: 1,
                known: (0, Column::missing(0)),
                prefix: Prefix::default(),
            }
        };
        Self { windowing, calls: windowing.outputs.iter().map(sliced).collect() }
    }

    /// Adds the computed fields to the documents from `start` on, which must follow those of the last call.
    pub fn apply(&mut self, mut documents: Column, start: usize) -> Result<Column> {
        for (Output { path, setter, .. }, call) in self.windowing.outputs.iter().zip(&mut self.calls) {
            let results = call.results(start..start + documents.len()).map_err(|error| error.in_field(path))?;
            documents = setter.apply_reading(&documents, &results)?;
        }
        Ok(documents)
    }
}

impl<'a> SlicedCall<'a> {
    fn results(&mut self, rows: Range<usize>) -> Result<Column> {
        if rows.end > self.known.0 + self.known.1.len() {
            let results = match self.call {
                Call::Number(numbering) => self.number(rows.clone(), *numbering)?,
                Call::Accumulate(call, frame) if !frame.slides() && Prefix::serves(call.function) => {
                    self.accumulate(rows.clone(), call, frame)?
                }
                _ => {
                    let (run, inner) = self.surround(rows.clone(), true)?;
                    self.call.evaluate(&run)?.slice(inner.start, inner.len())
                }
            };
            self.known = (rows.start, results);
        }
        Ok(self.known.1.slice(rows.start - self.known.0, rows.len()))
    }

    fn run(&self, rows: Range<usize>) -> Result<Run<'a>> {
        let offsets = vec![0, rows.len() as u32];
        Ok(Run { documents: (self.load)(rows, &self.need)?, offsets, order: self.order })
    }

    /// Goes on from the number of the row before.
    fn number(&self, rows: Range<usize>, numbering: Numbering) -> Result<Column> {
        let Some(previous) = rows.start.checked_sub(1) else { return self.call.evaluate(&self.run(rows)?) };
        let last = read_words(&self.known.1.slice(previous - self.known.0, 1))[0];
        let carry_on = |&number: &u64| match numbering {
            Numbering::DenseRank => last + number - 1,
            _ if number == 1 => last,
            _ => previous as u64 + number,
        } as i32;
        let numbers = read_words(&self.call.evaluate(&self.run(previous..rows.end)?)?);
        Ok(Column::ints(numbers[1..].iter().map(carry_on).collect::<Vec<_>>()))
    }

    /// A run with all that the rows' frames hold or, without `holds_frames`, with their ends. Gives the rows within it.
    fn surround(&mut self, rows: Range<usize>, holds_frames: bool) -> Result<(Run<'a>, Range<usize>)> {
        loop {
            // A wide margin is only worth computing for as many rows.
            let end = if holds_frames { rows.end.max(self.len.min(rows.start + self.margin)) } else { rows.end };
            let span = rows.start.saturating_sub(self.margin)..self.len.min(end + self.margin);
            let (run, inner) = (self.run(span.clone())?, rows.start - span.start..end - span.start);
            let (before, after) = self.stays_within(&run, inner.clone(), holds_frames)?;
            if (before || span.start == 0) && (after || span.end == self.len) {
                return Ok((run, inner));
            }
            self.margin *= 4;
        }
    }

    /// Whether the results for the rows are sure not to depend on what comes before the run, and on what comes after.
    fn stays_within(&self, run: &Run, rows: Range<usize>, holds_frames: bool) -> Result<(bool, bool)> {
        Ok(match self.call {
            Call::Shift { by, .. } => {
                (self.margin >= by.unsigned_abs() as usize, self.margin >= by.unsigned_abs() as usize)
            }
            Call::Locf(input) | Call::LinearFill(input) => {
                let known = run.evaluate(input)?.has_kind(|kind| !kind.is_nullish());
                let is_followed = known.slice(rows.end - 1, run.len() + 1 - rows.end).has_true();
                (known.slice(0, rows.start + 1).has_true(), is_followed || matches!(self.call, Call::Locf(_)))
            }
            Call::Accumulate(_, frame) | Call::Measure { frame, .. } => {
                let frames = frame.locate(run)?;
                let (starts, ends) = (edges(&frames, |rows| rows.start), edges(&frames, |rows| rows.end));
                (if holds_frames { &starts } else { &ends }[rows.start] > 0, ends[rows.end - 1] < run.len())
            }
            Call::Number(_) | Call::ExpMovingAvg { .. } => (false, true),
        })
    }

    fn accumulate(&mut self, rows: Range<usize>, call: &Accumulation, frame: &Frame) -> Result<Column> {
        let ends = match frame.upper {
            Bound::Unbounded => vec![self.len; rows.len()],
            _ => {
                let (run, inner) = self.surround(rows.clone(), false)?;
                let ends = edges(&frame.locate(&run)?, |rows| rows.end);
                ends[inner.clone()].iter().map(|end| end + rows.start - inner.start).collect()
            }
        };
        while self.prefix.len + rows.len() < ends[0] {
            self.extend_prefix(call, &[self.prefix.len + rows.len()])?;
        }
        self.extend_prefix(call, &ends)
    }

    /// The results of the frames with these ends, which the prefix then takes in.
    fn extend_prefix(&mut self, call: &Accumulation, ends: &[usize]) -> Result<Column> {
        let (start, end) = (self.prefix.len, ends[ends.len() - 1]);
        let run = self.run(start..end)?;
        let values = if start < end { call.values(&Scope::new(&run.documents))? } else { Column::missing(0) };
        let ends = ends.iter().map(|end| end - start);
        self.prefix.len = end;
        match call.function {
            Function::One(criterion) => self.prefix.select(call, criterion, &run, values, ends),
            function => Ok(self.prefix.add_up(&values, ends, function == Function::Avg)),
        }
    }
}

/// One edge of each row's frame.
fn edges(frames: &Frames, edge: fn(Range<usize>) -> usize) -> Vec<usize> {
    let edges = Column::longs(frames.ranges().map(|rows| edge(rows) as i64).collect::<Vec<_>>());
    read_words(&frames.spread(edges)).iter().map(|&edge| edge as usize).collect()
}

impl Prefix {
    fn serves(function: Function) -> bool {
        use Criterion::{First, Last, Max, Min};
        matches!(function, Function::Sum | Function::Avg | Function::One(First | Last | Min | Max))
    }

    fn add_up(&mut self, values: &Column, ends: impl Iterator<Item = usize>, is_mean: bool) -> Column {
        let (values, mut added) = (values.outline().values(), 0);
        collect_numbers(ends.map(|end| {
            let fresh = (std::mem::replace(&mut added, end)..end).map(|row| values.get(row));
            fresh.filter(|value| value.is_number()).for_each(|number| self.total.change(number, 1));
            self.total.result(false, is_mean)
        }))
    }

    /// The leader so far stands in for all the rows before.
    fn select(
        &mut self,
        call: &Accumulation,
        criterion: Criterion,
        run: &Run,
        values: Column,
        ends: impl Iterator<Item = usize>,
    ) -> Result<Column> {
        let ends: Vec<u32> = ends.map(|end| end as u32 + u32::from(self.leader.is_some())).collect();
        let values = Column::concat(&Vec::from_iter(self.leader.take().into_iter().chain([values])));
        let has_leader = values.has_kind(|kind: Kind| !(criterion.is_extreme() && kind.is_nullish())).has_true();
        let frames = Frames::new(vec![0; ends.len()], ends, &[0], false);
        let results = frames.spread(selections::evaluate(call, run, values, &frames)?);
        self.leader = has_leader.then(|| results.slice(results.len() - 1, 1).compacted());
        Ok(results)
    }
}
