//! Gives the same number to values that MongoDB holds equal, and finds it again from any thread.

use std::hash::BuildHasher;

use aggrow_document::column::{Data, MemoKey};
use aggrow_document::{Column, Value, sort_key};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::group::WordTable;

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
    strings: ByBytes,
    by_sort_key: ByBytes,
    memo: MemoKey,
}

#[derive(Default)]
struct ByBytes {
    slots: HashTable<Slot>,
    bytes: Vec<u8>,
    hasher: RandomState,
}

struct Slot {
    start: usize,
    len: u32,
    number: u32,
}

enum Key<'a> {
    Whole(i64),
    String(&'a [u8]),
    Other(&'a [u8]),
}

#[inline(always)]
fn key<'a>(value: Value<'a>, scratch: &'a mut Vec<u8>) -> Key<'a> {
    match (value, value.as_whole()) {
        (_, Some(whole)) => Key::Whole(whole),
        (Value::String(text) | Value::Symbol(text), _) => Key::String(text),
        _ => {
            scratch.clear();
            sort_key::append(scratch, value, false);
            Key::Other(scratch)
        }
    }
}

impl Numbering {
    /// The numbering of a column's values, and each row's number.
    pub fn new(values: &Column) -> (Self, Vec<u32>) {
        match (values.data(), values.gaps()) {
            (Data::Int(wholes), None) => Self::of_wholes(wholes),
            (Data::Long(wholes), None) => Self::of_wholes(wholes),
            _ => {
                let (values, mut scratch) = (values.values(), Vec::new());
                let wholes = values.iter().filter_map(Value::as_whole);
                let mut numbering = Self::for_wholes(wholes.clone());
                let mut places = numbering.place_sparse(wholes).into_iter();
                numbering.of_sparse.resize(numbering.sparse.len(), ABSENT);
                let numbers = values.iter().map(|value| numbering.add(key(value, &mut scratch), &mut places)).collect();
                (numbering, numbers)
            }
        }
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
        let numbers = wholes.map(|whole| numbering.add(Key::Whole(whole), &mut std::iter::empty())).collect();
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

    #[inline(always)]
    fn add(&mut self, key: Key, sparse_places: &mut impl Iterator<Item = u32>) -> u32 {
        let number = match key {
            Key::Whole(_) if let Some(place) = sparse_places.next() => &mut self.of_sparse[place as usize],
            Key::Whole(whole) => &mut self.dense[whole.abs_diff(self.lowest) as usize],
            Key::String(text) => self.strings.entry(text),
            Key::Other(bytes) => self.by_sort_key.entry(bytes),
        };
        if *number == ABSENT {
            *number = self.count;
            self.count += 1;
        }
        *number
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
            _ => {
                // The whole numbers are put aside, to be looked up together.
                let (mut scratch, mut wholes) = (Vec::new(), Vec::new());
                let found = values.map_to_words(
                    #[inline(always)]
                    |value| match key(value, &mut scratch) {
                        Key::Whole(whole) => {
                            wholes.push(whole);
                            (wholes.len() as u64) << 32
                        }
                        Key::String(text) => self.strings.get(text).unwrap_or(ABSENT).into(),
                        Key::Other(bytes) => self.by_sort_key.get(bytes).unwrap_or(ABSENT).into(),
                    },
                );
                let of_wholes = self.find_wholes(&wholes);
                let number =
                    |found: u64| (found >> 32).checked_sub(1).map_or(found as u32, |at| of_wholes[at as usize]);
                found.into_iter().map(number).collect()
            }
        }
    }

    fn find_wholes<T: Copy + Into<i64>>(&self, wholes: &[T]) -> Vec<u32> {
        // Each layout gets a loop of its own, with no branch on it.
        match (self.is_sequence, self.dense.is_empty()) {
            (true, _) => wholes.iter().map(|&whole| self.in_sequence(whole.into())).collect(),
            (_, false) => wholes.iter().map(|&whole| self.in_dense(whole.into())).collect(),
            _ => {
                let places = self.sparse.find(&words(wholes.iter().map(|&whole| whole.into())));
                places.into_iter().map(|place| self.of_sparse.get(place as usize).copied().unwrap_or(place)).collect()
            }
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
        let by_bytes = [&self.strings, &self.by_sort_key].map(|by| by.slots.allocation_size() + by.bytes.capacity());
        4 * (self.dense.len() + self.of_sparse.len()) + self.sparse.memory_size() + by_bytes.iter().sum::<usize>()
    }
}

fn words(wholes: impl Iterator<Item = i64>) -> Vec<u64> {
    wholes.map(|whole| whole as u64).collect()
}

pub fn as_column(numbers: Vec<u32>) -> Column {
    Column::ints(numbers.into_iter().map(|number| number as i32).collect::<Vec<_>>())
}

impl Slot {
    #[inline]
    fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start..][..self.len as usize]
    }
}

impl ByBytes {
    fn entry(&mut self, key: &[u8]) -> &mut u32 {
        let Self { slots, bytes, hasher } = self;
        let entry =
            slots.entry(hasher.hash_one(key), |slot| slot.key(bytes) == key, |slot| hasher.hash_one(slot.key(bytes)));
        let slot = entry.or_insert_with(|| {
            bytes.extend_from_slice(key);
            Slot { start: bytes.len() - key.len(), len: key.len() as u32, number: ABSENT }
        });
        &mut slot.into_mut().number
    }

    #[inline]
    fn get(&self, key: &[u8]) -> Option<u32> {
        self.slots.find(self.hasher.hash_one(key), |slot| slot.key(&self.bytes) == key).map(|slot| slot.number)
    }
}
