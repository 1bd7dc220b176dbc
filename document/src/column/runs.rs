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
        rows_of(marked).into_iter().zip(items).for_each(|(row, &item)| spread[row as usize] = item);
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
            Data::Decimal(units, scale) => Self::decimals(spread(units, marked, units[0]), *scale),
            Data::Date(millis) => Self::dates(spread(millis, marked, millis[0])),
            Data::String(strings) => {
                // A gap is an empty string after the one before it, which keeps them in order.
                let (mut starts, mut ends) =
                    (spread(strings.bounds().0, marked, 0), spread(strings.bounds().1, marked, 0));
                let mut end = strings.start(0);
                for row in rows_of(&!marked).into_iter().map(|row| row as usize) {
                    end = row.checked_sub(1).map_or(end, |before| ends[before]);
                    (starts[row], ends[row]) = (end, end);
                }
                Self::strings(Spans::new(starts, ends, strings.bytes().clone()))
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
