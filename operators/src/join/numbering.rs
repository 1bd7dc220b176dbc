//! Gives the same number to values that MongoDB holds equal, and finds it again from any thread.

use aggrow_document::column::{Data, MemoKey};
use aggrow_document::{Column, Value, sort_key};

use crate::group::WordTable;
use crate::group::payloads::{ByBytes, Payloads, View};

/// The number of a value that has none.
pub const ABSENT: u32 = u32::MAX;
/// Whole numbers index an array directly if it needs at most this many slots for each of them.
const SLOTS_PER_VALUE: u64 = 8;
/// What a filter leaves of a collection's keys is sparser, and may have this many each if the array fits the cache.
const CACHED_SLOTS_PER_VALUE: u64 = 2048;
const CACHED_SLOTS: u64 = 1 << 20;

/// Values are numbered from zero in the order that they first occur.
#[derive(Default)]
pub struct Numbering {
    count: u32,
    lowest: i64,
    /// Whether the values are just the whole numbers from `lowest` on, in order, which needs no table.
    is_sequence: bool,
    /// The numbers of the whole numbers from `lowest` on, if those lie close together.
    dense: Vec<u32>,
    /// The whole numbers otherwise, and the number of each, unless there are no other values.
    sparse: WordTable,
    of_sparse: Vec<u32>,
    /// All other values, and the number of each, unless they are all strings or all ObjectIds.
    others: ByBytes,
    of_others: Vec<u32>,
    memo: MemoKey,
}

/// A column's values in the two lists that are each looked up together.
struct Parted {
    wholes: Vec<i64>,
    others: Payloads,
    /// Each row's position in its list, above a bit that is set if that is `wholes`.
    places: Vec<u64>,
}

impl Parted {
    fn new(values: &Column) -> Self {
        let (mut wholes, mut others, mut key) = (Vec::new(), Payloads::default(), Vec::new());
        let places = values.map_to_words(
            #[inline(always)]
            |value| {
                match value {
                    _ if let Some(whole) = value.as_whole() => {
                        wholes.push(whole);
                        return (wholes.len() as u64 - 1) << 1 | 1;
                    }
                    Value::String(text) | Value::Symbol(text) => others.push(Value::String(text)),
                    Value::ObjectId(_) => others.push(value),
                    _ => {
                        key.clear();
                        sort_key::append(&mut key, value, false);
                        others.push(Value::Binary(0, &key));
                    }
                }
                (others.len() as u64 - 1) << 1
            },
        );
        Self { wholes, others, places }
    }

    /// Whether each row is whole, and its position in its list.
    fn rows(&self) -> impl Iterator<Item = (bool, usize)> {
        self.places.iter().map(|&place| (place & 1 == 1, (place >> 1) as usize))
    }
}

impl Numbering {
    /// The numbering of a column's values, and each row's number.
    pub fn new(values: &Column) -> (Self, Vec<u32>) {
        match (values.data(), values.gaps()) {
            (Data::Int(wholes), None) => Self::of_wholes(wholes),
            (Data::Long(wholes), None) => Self::of_wholes(wholes),
            _ if let Some(view) = View::of(values) => {
                let mut others = ByBytes::default();
                let numbers = others.number(&view);
                (Self { count: others.distinct.len() as u32, others, ..Self::default() }, numbers)
            }
            _ => Self::of_parted(&Parted::new(values)),
        }
    }

    fn of_parted(values: &Parted) -> (Self, Vec<u32>) {
        let mut numbering = Self::for_wholes(values.wholes.iter().copied());
        let sparse = numbering.place_sparse(values.wholes.iter().copied());
        let others = numbering.others.number(&values.others.view());
        numbering.of_sparse.resize(numbering.sparse.len(), ABSENT);
        numbering.of_others.resize(numbering.others.distinct.len(), ABSENT);
        let Self { count, lowest, dense, of_sparse, of_others, .. } = &mut numbering;
        let number = |(is_whole, at): (bool, usize)| {
            let slot = match sparse.get(at) {
                _ if !is_whole => &mut of_others[others[at] as usize],
                Some(&place) => &mut of_sparse[place as usize],
                None => &mut dense[values.wholes[at].abs_diff(*lowest) as usize],
            };
            claim(slot, count)
        };
        let numbers = values.rows().map(number).collect();
        (numbering, numbers)
    }

    fn of_wholes<T: Copy + Into<i64>>(wholes: &[T]) -> (Self, Vec<u32>) {
        let (count, wholes) = (wholes.len() as u32, wholes.iter().map(|&whole| whole.into()));
        let lowest = wholes.clone().next().unwrap_or_default();
        if wholes.clone().zip(0..).all(|(whole, number)| lowest.checked_add(number) == Some(whole)) {
            return (Self { count, lowest, is_sequence: true, ..Self::default() }, (0..count).collect());
        }
        let mut numbering = Self::for_wholes(wholes.clone());
        if numbering.dense.is_empty() {
            let numbers = numbering.place_sparse(wholes);
            return (Self { count: numbering.sparse.len() as u32, ..numbering }, numbers);
        }
        let Self { count, lowest, dense, .. } = &mut numbering;
        let numbers = wholes.map(|whole| claim(&mut dense[whole.abs_diff(*lowest) as usize], count)).collect();
        (numbering, numbers)
    }

    /// The place of each among the sparse ones, unless they are dense.
    fn place_sparse(&mut self, wholes: impl Iterator<Item = i64>) -> Vec<u32> {
        if self.dense.is_empty() { self.sparse.numbers(&words(wholes)) } else { Vec::new() }
    }

    /// An empty numbering that suits these whole numbers.
    fn for_wholes(wholes: impl Iterator<Item = i64>) -> Self {
        let widen =
            |(lowest, highest, count): (i64, i64, u64), whole: i64| (lowest.min(whole), highest.max(whole), count + 1);
        let (lowest, highest, count) = wholes.fold((i64::MAX, i64::MIN, 0), widen);
        let most = CACHED_SLOTS.min(CACHED_SLOTS_PER_VALUE * count).max(SLOTS_PER_VALUE * count);
        let slots = Some(highest.abs_diff(lowest)).filter(|&span| span < most).map_or(0, |span| span + 2);
        Self { lowest, dense: vec![ABSENT; slots as usize], ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.count as usize
    }

    /// Each row's number, or [`ABSENT`].
    pub fn find(&self, values: &Column) -> Vec<u32> {
        if let Data::Dictionary(dictionary) = values.data()
            && let Some(found) = dictionary.map(self.memo, |entries| Some(as_column(self.find(entries))))
            && let Data::Int(numbers) = found.flatten().data()
        {
            return numbers.iter().map(|&number| number as u32).collect();
        }
        match (values.data(), values.gaps()) {
            (Data::Int(wholes), None) => self.find_wholes(wholes),
            (Data::Long(wholes), None) => self.find_wholes(wholes),
            _ if let Some(view) = View::of(&values.flatten()) => renumber(self.others.find(&view), &self.of_others),
            _ => {
                let values = Parted::new(values);
                let wholes = self.find_wholes(&values.wholes);
                let others = renumber(self.others.find(&values.others.view()), &self.of_others);
                values.rows().map(|(is_whole, at)| if is_whole { wholes[at] } else { others[at] }).collect()
            }
        }
    }

    fn find_wholes<T: Copy + Into<i64>>(&self, wholes: &[T]) -> Vec<u32> {
        // Each layout gets a loop of its own, with no branch on it.
        match (self.is_sequence, self.dense.is_empty()) {
            (true, _) => wholes.iter().map(|&whole| self.in_sequence(whole.into())).collect(),
            (_, false) => wholes.iter().map(|&whole| self.in_dense(whole.into())).collect(),
            _ => renumber(self.sparse.find(&words(wholes.iter().map(|&whole| whole.into()))), &self.of_sparse),
        }
    }

    #[inline(always)]
    fn in_sequence(&self, whole: i64) -> u32 {
        let number = whole.wrapping_sub(self.lowest) as u64;
        if number < self.count.into() { number as u32 } else { ABSENT }
    }

    #[inline(always)]
    fn in_dense(&self, whole: i64) -> u32 {
        // The last slot is for all that lie outside, so that there is no branch on that.
        self.dense[(whole.wrapping_sub(self.lowest) as usize).min(self.dense.len() - 1)]
    }

    pub fn memory_size(&self) -> usize {
        let numbers = self.dense.len() + self.of_sparse.len() + self.of_others.len();
        4 * numbers + self.sparse.memory_size() + self.others.memory_size()
    }
}

/// The number in the slot, which gets the next one if it has none.
#[inline(always)]
fn claim(slot: &mut u32, count: &mut u32) -> u32 {
    if *slot == ABSENT {
        *slot = *count;
        *count += 1;
    }
    *slot
}

/// With no list of numbers, the places are the numbers.
fn renumber(places: Vec<u32>, numbers: &[u32]) -> Vec<u32> {
    places.into_iter().map(|place| numbers.get(place as usize).copied().unwrap_or(place)).collect()
}

fn words(wholes: impl Iterator<Item = i64>) -> Vec<u64> {
    wholes.map(|whole| whole as u64).collect()
}

pub fn as_column(numbers: Vec<u32>) -> Column {
    Column::ints(numbers.into_iter().map(|number| number as i32).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use aggrow_document::order::equal;

    use super::*;

    #[test]
    fn a_value_has_the_number_of_the_first_that_equals_it() {
        const TEXT: &str = "a string that is longer than a fingerprint holds";
        let mut random = fastrand::Rng::with_seed(10);
        for _ in 0..1000 {
            let mut column = || -> Column {
                let first = random.usize(..6);
                let kinds = first..=if random.bool() { first } else { 5 };
                let value = |_| {
                    let number = random.u8(..6);
                    [
                        Value::ObjectId([number; 12]),
                        Value::text(&TEXT[..8 * usize::from(number)]),
                        Value::Long(i64::from(number) << 40),
                        Value::Int(number.into()),
                        Value::Double(f64::from(number) / 2.0),
                        Value::Null,
                    ][random.usize(kinds.clone())]
                };
                (0..8).map(value).collect()
            };
            let (known, sought) = (column(), column());
            let ((numbering, numbers), known) = (Numbering::new(&known), known.values());
            let expected =
                |value| known.iter().position(|known| equal(known, value)).map_or(ABSENT, |row| numbers[row]);
            assert_eq!(known.iter().map(expected).collect::<Vec<_>>(), numbers);
            assert_eq!(
                numbering.len(),
                (0..8).filter(|&row| !known.iter().take(row).any(|other| equal(other, known.get(row)))).count()
            );
            assert_eq!(numbering.find(&sought), sought.values().iter().map(expected).collect::<Vec<_>>());
        }
    }
}
