//! Moves values a run at a time, which is quickest when nearly every row is marked.

use std::ops::Range;

use arrow_buffer::ArrowNativeType;

use super::{Column, Data, Mask, Spans, rows_of};

/// With more unmarked rows than one in this many, the runs are too short to pay.
const ROWS_PER_BREAK: usize = 12;

/// The runs of marked rows. One follows each unmarked row, even if it is empty.
pub fn runs(marked: &Mask) -> impl Iterator<Item = Range<usize>> + use<> {
    let mut start = 0;
    let ends = rows_of(&!marked).into_iter().map(|row| row as usize).chain([marked.len()]);
    ends.map(move |end| std::mem::replace(&mut start, end + 1)..end)
}

pub fn has_long_runs(marked: &Mask) -> bool {
    (marked.len() - marked.count_set_bits()) * ROWS_PER_BREAK <= marked.len()
}

/// Deals the items out to the marked rows, and `filler` to the others.
pub fn spread<T: ArrowNativeType>(mut items: &[T], marked: &Mask, filler: T) -> Vec<T> {
    if !has_long_runs(marked) {
        let mut spread = vec![filler; marked.len()];
        marked.set_indices().zip(items).for_each(|(row, &item)| spread[row] = item);
        return spread;
    }
    let mut spread = Vec::with_capacity(marked.len() + 1);
    for run in runs(marked) {
        spread.extend_from_slice(items.split_off(..run.len()).expect("there is an item for each marked row"));
        spread.push(filler);
    }
    spread.pop();
    spread
}

impl Column {
    /// Deals the values of a typed column without gaps out to the marked rows. The others repeat its first value.
    pub(super) fn spread(&self, marked: &Mask) -> Self {
        match &self.data {
            Data::Int(numbers) => Self::ints(spread(numbers, marked, numbers[0])),
            Data::Long(numbers) => Self::longs(spread(numbers, marked, numbers[0])),
            Data::Double(numbers) => Self::doubles(spread(numbers, marked, numbers[0])),
            Data::Date(millis) => Self::dates(spread(millis, marked, millis[0])),
            Data::String(strings) => {
                let (starts, ends) = strings.bounds();
                Self::strings(Spans::new(spread(starts, marked, 0), spread(ends, marked, 0), strings.bytes().clone()))
            }
            Data::Bool(flags) if has_long_runs(marked) => {
                let (mut spread, mut taken) =
                    (arrow_buffer::BooleanBufferBuilder::new(marked.len() + 1), flags.offset());
                for run in runs(marked) {
                    spread.append_packed_range(taken..taken + run.len(), flags.values());
                    spread.append(false);
                    taken += run.len();
                }
                Self::bools(spread.finish().slice(0, marked.len()))
            }
            _ => self.take(&spread(&(0..self.len as u32).collect::<Vec<_>>(), marked, 0)),
        }
    }
}
