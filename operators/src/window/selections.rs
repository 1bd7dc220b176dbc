//! The accumulators that pick values out of frames.

use std::collections::BTreeSet;
use std::ops::Range;

use aggrow_document::column::{Builder, Lists};
use aggrow_document::{Column, Kind, Result, Value, code, ensure, write};
use hashbrown::HashMap;

use super::frames::{Frames, Slider};
use super::{Run, take_or};
use crate::expression::Expr;
use crate::group::accumulation::{Accumulation, Criterion, Function, count};
use crate::group::accumulators::lists_of;
use crate::group::ordering::{RowOrder, order_words};

/// The most values that the arrays of one field may hold for the documents that are computed together.
const MAX_ELEMENTS: usize = 1 << 27;

pub(super) fn evaluate(call: &Accumulation, run: &Run, values: Column, frames: &Frames) -> Result<Column> {
    let (values, frames) = &counted(call.function, values, frames);
    let keys = || run.order.collation().keys(values);
    let limit = call.count.as_ref().and_then(Expr::as_constant).map_or(Ok(1), count)?;
    match call.function {
        Function::One(Criterion::First) => Ok(pick(values, frames.ranges().map(|mut range| range.next()))),
        Function::One(Criterion::Last) => Ok(pick(values, frames.ranges().map(|mut range| range.next_back()))),
        Function::One(criterion) => {
            let standings = Standings::new(call, criterion, run, keys(), frames)?;
            Ok(pick(values, standings.leaders(frames)))
        }
        Function::Several(Criterion::First) => {
            gather(values, frames.ranges().map(|range| range.start..range.start + range.len().min(limit)))
        }
        Function::Several(Criterion::Last) => {
            gather(values, frames.ranges().map(|range| range.end - range.len().min(limit)..range.end))
        }
        Function::Several(criterion) => {
            let standings = Standings::new(call, criterion, run, keys(), frames)?.keeping(criterion, limit, frames);
            gather(
                values,
                frames.slide(standings, |standings, _| {
                    let mut leaders: Vec<_> =
                        standings.held.iter().take(limit).map(|&entry| standings.open(entry)).collect();
                    if criterion == Criterion::Bottom {
                        leaders.sort_unstable_by_key(|&(word, row)| (!word, row));
                    }
                    leaders.into_iter().map(|(_, row)| row)
                }),
            )
        }
        Function::AddToSet | Function::SetUnion => {
            let standings = Standings::by(order_words(&keys(), false), false);
            gather(values, frames.slide(standings, |standings, _| standings.distinct().collect::<Vec<_>>()))
        }
        Function::MergeObjects => Ok(merge(values, frames)),
        _ => {
            check_size(frames.ranges().map(|range| range.len()).sum())?;
            gather(values, frames.ranges())
        }
    }
}

/// The values that the function takes notice of, and the frames over those.
fn counted(function: Function, values: Column, frames: &Frames) -> (Column, Frames) {
    if matches!(function, Function::ConcatArrays | Function::SetUnion) {
        let lists = lists_of(&values);
        let frames = frames.map(|edges| edges.iter().map(|&edge| lists.offsets()[edge as usize]).collect());
        return (lists.elements().clone(), frames);
    }
    // `$top` and its kin keep every row, even one that no frame reads, to stay in step with their sort keys.
    let counted = values.has_kind(|kind| match function.criterion() {
        Some(criterion) => !(criterion.is_extreme() && kind.is_nullish()),
        None => kind != Kind::Missing,
    });
    (values.filter(&counted), frames.among(&counted))
}

fn pick(values: &Column, rows: impl Iterator<Item = Option<usize>>) -> Column {
    take_or(values, &rows.map(|row| row.map(|row| row as u32)).collect::<Vec<_>>(), Value::Null)
}

/// The lowest or the highest value of each frame.
pub fn extremes(values: &Column, frames: &Frames, is_max: bool) -> Column {
    pick(values, Standings::by(order_words(values, is_max), is_max && frames.slides).leaders(frames))
}

fn gather(values: &Column, lists: impl Iterator<Item = impl IntoIterator<Item = usize>>) -> Result<Column> {
    let (mut offsets, mut rows) = (vec![0], Vec::new());
    for list in lists {
        rows.extend(list.into_iter().map(|row| row as u32));
        check_size(rows.len())?;
        offsets.push(rows.len() as u32);
    }
    Ok(Lists::new(offsets, values.repeat(&rows.into())).into())
}

fn check_size(elements: usize) -> Result<()> {
    let rule = "the arrays of a window function hold at most";
    ensure!(elements <= MAX_ELEMENTS, code::EXCEEDED_MEMORY_LIMIT, "{rule} {MAX_ELEMENTS} values in a partition");
    Ok(())
}

/// Rows in the order of a word for each.
struct Standings {
    words: Vec<u64>,
    /// Flips the bits of the rows' numbers if a later row wins a tie.
    flip: u32,
    held: BTreeSet<(u64, u32)>,
    /// Once it holds this many rows, another enters only by beating the last, which leaves.
    room: usize,
}

impl Standings {
    fn by(words: Vec<u64>, later_row_wins_tie: bool) -> Self {
        Self { words, flip: if later_row_wins_tie { u32::MAX } else { 0 }, held: BTreeSet::new(), room: usize::MAX }
    }

    fn new(call: &Accumulation, criterion: Criterion, run: &Run, keys: Column, frames: &Frames) -> Result<Self> {
        let is_reversed = criterion.is_reversed();
        let words = match &call.order {
            Some(order) => {
                let directions: Vec<bool> = order.keys.iter().map(|key| key.descending != is_reversed).collect();
                RowOrder::new(&order.evaluate(&run.documents)?, &directions).into_words()
            }
            None => order_words(&keys, is_reversed),
        };
        Ok(Self::by(words, is_reversed && frames.slides))
    }

    /// A frame that only grows need hold no more than its leaders.
    fn keeping(self, criterion: Criterion, limit: usize, frames: &Frames) -> Self {
        if frames.slides { self } else { Self { room: limit, ..Self::by(self.words, criterion.is_reversed()) } }
    }

    fn entry(&self, row: usize) -> (u64, u32) {
        (self.words[row], row as u32 ^ self.flip)
    }

    fn open(&self, (word, row): (u64, u32)) -> (u64, usize) {
        (word, (row ^ self.flip) as usize)
    }

    fn leaders<'a>(&'a self, frames: &'a Frames) -> impl Iterator<Item = Option<usize>> {
        let leaders = frames.fold((u64::MAX, u32::MAX), |row| self.entry(row), Ord::min);
        leaders.zip(frames.ranges()).map(|(entry, range)| (!range.is_empty()).then(|| self.open(entry).1))
    }

    /// The first held row of each word.
    fn distinct(&self) -> impl Iterator<Item = usize> {
        let next = |&&(word, _): &&(u64, u32)| self.held.range((word.checked_add(1)?, 0)..).next();
        std::iter::successors(self.held.first(), next).map(|&entry| self.open(entry).1)
    }
}

impl Slider for Standings {
    fn add(&mut self, row: usize) {
        if self.held.len() == self.room {
            if self.held.last().is_some_and(|&(last, _)| last <= self.words[row]) {
                return;
            }
            self.held.pop_last();
        }
        self.held.insert(self.entry(row));
    }

    fn remove(&mut self, row: usize) {
        self.held.remove(&self.entry(row));
    }

    fn clear(&mut self, _: Range<usize>) {
        self.held.clear();
    }
}

/// The frames only grow, until the next partition starts.
fn merge(documents: &Column, frames: &Frames) -> Column {
    let (documents, mut results) = (documents.values(), Builder::default());
    let (mut held, mut fields, mut positions) = (0..0, Vec::new(), HashMap::new());
    for range in frames.ranges() {
        if range.start != held.start {
            (held, fields, positions) = (range.start..range.start, Vec::new(), HashMap::new());
        }
        for row in held.end..range.end {
            let Value::Document(document) = documents.get(row) else { continue };
            for (name, value) in document.fields() {
                match *positions.entry(name).or_insert(fields.len()) {
                    position if position < fields.len() => fields[position] = (name, value),
                    _ => fields.push((name, value)),
                }
            }
        }
        held = range;
        results.push_with(|out| {
            write::document(out, fields.iter().copied());
            Kind::Document
        });
    }
    results.finish()
}
