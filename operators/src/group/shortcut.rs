//! Finds groups without hashing when the keys are dictionary codes or small ranges.

use std::sync::Arc;

use aggrow_document::column::{Data, Entries, Mask, ScalarBuffer, gather, has_long_runs, rows_of, uniform};
use aggrow_document::cpu::{extremes, vectorized};
use aggrow_document::{Column, Kind, OwnedValue};

use super::ordering::count_each;

const MAX_SLOTS: usize = 1 << 18;
/// Clearing the slots must cost little beside the rows that use them.
const SLOTS_PER_ROW: usize = 16;
const ROWS_PER_TALLY: usize = 32;
const EMPTY: u32 = u32::MAX;

/// An array of group numbers with an axis for each key. It is valid for as long as the axes fit the batches.
#[derive(Default)]
pub struct Shortcut {
    axes: Vec<Axis>,
    slots: Vec<u32>,
}

#[derive(Clone)]
enum Axis {
    Constant(OwnedValue),
    Dictionary(Arc<Entries>),
    Range { kind: Kind, low: i64, high: i64 },
}

impl Axis {
    fn of(key: &Column) -> Option<Self> {
        fn range<T: Copy + Ord + Into<i64>>(kind: Kind, numbers: &[T]) -> Option<Axis> {
            let (low, high) = extremes(numbers)?;
            Some(Axis::Range { kind, low: low.into(), high: high.into() })
        }
        match key.data() {
            _ if key.gaps().is_some_and(|gaps| !has_long_runs(gaps.filled())) => None,
            Data::Constant(value) => Some(Self::Constant(value.clone())),
            Data::Dictionary(dictionary) => Some(Self::Dictionary(dictionary.entries().clone())),
            Data::Bool(_) => Some(Self::Range { kind: Kind::Bool, low: 0, high: 1 }),
            Data::Int(numbers) => range(Kind::Int, numbers),
            // Far-apart ends show that a range is wide without a pass over it.
            Data::Long(numbers) if numbers.first()?.abs_diff(*numbers.last()?) < MAX_SLOTS as u64 => {
                range(Kind::Long, numbers)
            }
            _ => None,
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Constant(_) => 1,
            Self::Dictionary(entries) => entries.column().len(),
            Self::Range { low, high, .. } => (high.abs_diff(*low) as usize).saturating_add(1),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => a == b,
            (Self::Dictionary(a), Self::Dictionary(b)) => Arc::ptr_eq(a, b),
            (Self::Range { kind, low, high }, Self::Range { kind: other, low: from, high: to }) => {
                kind == other && low <= from && to <= high
            }
            _ => false,
        }
    }

    /// Takes in an earlier range, if it is near, so that batches that differ a little share one array.
    fn widened(self, earlier: Option<&Self>) -> Self {
        match (&self, earlier) {
            (&Self::Range { kind, low, high }, Some(&Self::Range { low: from, high: to, .. })) => {
                let wide = Self::Range { kind, low: low.min(from), high: high.max(to) };
                if wide.len() <= self.len().saturating_mul(2).max(32) { wide } else { self }
            }
            _ => self,
        }
    }

    /// Appends each row's position on this axis as the lowest digit of its slot.
    fn add_digit(&self, key: &Column, slots: &mut [u32]) {
        fn add(slots: &mut [u32], base: u32, digits: impl Iterator<Item = u32>) {
            vectorized(
                #[inline(always)]
                || slots.iter_mut().zip(digits).for_each(|(slot, digit)| *slot = *slot * base + digit),
            );
        }
        let (base, low) = (self.len() as u32, if let Self::Range { low, .. } = self { *low as u32 } else { 0 });
        match key.data() {
            Data::Dictionary(dictionary) => add(slots, base, dictionary.codes().iter().copied()),
            Data::Bool(flags) => add(slots, base, flags.iter().map(u32::from)),
            Data::Int(numbers) => add(slots, base, numbers.iter().map(|&number| (number as u32).wrapping_sub(low))),
            Data::Long(numbers) => add(slots, base, numbers.iter().map(|&number| (number as u32).wrapping_sub(low))),
            _ => {}
        }
    }
}

impl Shortcut {
    /// Each row's group, if the keys fit an array. `look_up` gets the gaps, and the first row of each empty slot.
    pub fn groups(&mut self, keys: &[Column], look_up: impl FnOnce(&[u32]) -> Vec<u32>) -> Option<Vec<u32>> {
        self.fit(keys)?;
        let slots = self.slots_of(keys);
        let mut groups = gather(&self.slots, &slots);
        // A gap's slot holds some other value, so each gap is looked up.
        let filled = keys.iter().filter_map(Column::gaps).map(|gaps| gaps.filled().clone()).reduce(|a, b| &a & &b);
        if filled.is_none() && extremes(&groups).is_none_or(|(_, highest)| highest < EMPTY) {
            return Some(groups);
        }
        let gaps = filled.map_or(uniform(false, groups.len()), |filled| !&filled);
        let unknown = rows_of(&(&Column::pack(&groups, |group| group == EMPTY) & &!&gaps));
        // Going backwards leaves each empty slot with its first row, and takes no branch.
        let (array, places) = (&mut self.slots[..], gather(&slots, &unknown));
        places.iter().zip(&unknown).rev().for_each(|(&slot, &row)| array[slot as usize] = row);
        let firsts = gather(array, &places);
        let is_first = Mask::collect_bool(unknown.len(), |at| firsts[at] == unknown[at]);
        let mut asked = gather(&unknown, &rows_of(&is_first));
        asked.extend(rows_of(&gaps));
        asked.sort();
        for (&row, group) in asked.iter().zip(look_up(&asked)) {
            let row = row as usize;
            *if gaps.value(row) { &mut groups[row] } else { &mut array[slots[row] as usize] } = group;
        }
        unknown.iter().zip(gather(array, &places)).for_each(|(&row, group)| groups[row as usize] = group);
        Some(groups)
    }

    /// The groups of the slots in use and their numbers of rows, if the slots are few and all of those have a group.
    pub fn tally(&mut self, keys: &[Column]) -> Option<(Vec<u32>, Vec<u64>)> {
        let is_small = |slots: usize| slots * ROWS_PER_TALLY <= keys[0].len();
        if !is_small(self.slots.len()) || keys.iter().any(|key| key.gaps().is_some()) {
            return None;
        }
        self.fit(keys).filter(|()| is_small(self.slots.len()) && self.slots.iter().any(|&group| group != EMPTY))?;
        let mut counts = vec![0; self.slots.len()];
        count_each(&self.slots_of(keys), &mut counts);
        let used = self.slots.iter().zip(counts).filter(|&(_, count)| count > 0);
        used.map(|(&group, count)| (group != EMPTY).then_some((group, count))).collect()
    }

    fn slots_of(&self, keys: &[Column]) -> ScalarBuffer<u32> {
        if let [key] = keys
            && let Data::Dictionary(dictionary) = key.data()
        {
            return dictionary.codes().clone();
        }
        let mut slots = vec![0; keys[0].len()];
        self.axes.iter().zip(keys).for_each(|(axis, key)| axis.add_digit(key, &mut slots));
        slots.into()
    }

    fn fit(&mut self, keys: &[Column]) -> Option<()> {
        let axes: Vec<Axis> = keys.iter().map(Axis::of).collect::<Option<_>>()?;
        if !self.axes.is_empty() && self.axes.iter().zip(&axes).all(|(ours, theirs)| ours.covers(theirs)) {
            return Some(());
        }
        let axes: Vec<Axis> =
            axes.into_iter().enumerate().map(|(key, axis)| axis.widened(self.axes.get(key))).collect();
        let limit = MAX_SLOTS.min(SLOTS_PER_ROW * keys[0].len());
        let len = axes.iter().try_fold(1usize, |len, axis| len.checked_mul(axis.len())).filter(|&len| len <= limit)?;
        self.axes = axes;
        self.slots.clear();
        self.slots.resize(len, EMPTY);
        Some(())
    }

    pub fn memory_size(&self) -> usize {
        4 * self.slots.capacity()
    }
}
