//! Gives the same number to values that MongoDB holds equal, and finds it again from any thread.

use std::hash::BuildHasher;

use aggrow_document::column::{Data, Entries, MemoKey};
use aggrow_document::{Column, Kind, Need, Value, sort_key};
use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};

/// The number of a value that has none.
pub const ABSENT: u32 = u32::MAX;
/// Whole numbers index an array directly if it needs at most this many slots for each of them.
const SLOTS_PER_VALUE: usize = 8;

/// Values are numbered from zero in the order that they first occur.
#[derive(Default)]
pub struct Numbering {
    count: u32,
    lowest: i64,
    /// The numbers of the whole numbers from `lowest` on, if those lie close together.
    dense: Vec<u32>,
    sparse: HashMap<i64, u32, RandomState>,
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
        let (mut lowest, mut highest) = (i64::MAX, i64::MIN);
        values.outline().map_to_words(|value| {
            value.as_whole().inspect(|&whole| (lowest, highest) = (lowest.min(whole), highest.max(whole)));
            0
        });
        let mut numbering = Self { lowest, ..Self::default() };
        if highest.abs_diff(lowest) < (SLOTS_PER_VALUE * values.len()) as u64 {
            numbering.dense = vec![ABSENT; highest.abs_diff(lowest) as usize + 1];
        }
        // Unlike `map_to_words`, this meets only values that are in some row, and meets them in order.
        let mut scratch = Vec::new();
        let numbers = values.values().iter().map(|value| numbering.add(key(value, &mut scratch))).collect();
        (numbering, numbers)
    }

    #[inline(always)]
    fn add(&mut self, key: Key) -> u32 {
        let number = match key {
            Key::Whole(whole) if self.dense.is_empty() => self.sparse.entry(whole).or_insert(ABSENT),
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
        let mut scratch = Vec::new();
        let numbers = values.map_to_words(
            #[inline(always)]
            |value| self.get(key(value, &mut scratch)).unwrap_or(ABSENT).into(),
        );
        numbers.into_iter().map(|number| number as u32).collect()
    }

    #[inline(always)]
    fn get(&self, key: Key) -> Option<u32> {
        match key {
            Key::Whole(whole) if self.dense.is_empty() => self.sparse.get(&whole).copied(),
            Key::Whole(whole) => self.dense.get(whole.wrapping_sub(self.lowest) as usize).copied(),
            Key::String(text) => self.strings.get(text),
            Key::Other(bytes) => self.by_sort_key.get(bytes),
        }
    }

    pub fn memory_size(&self) -> usize {
        let by_bytes = [&self.strings, &self.by_sort_key].map(|by| by.slots.allocation_size() + by.bytes.capacity());
        4 * self.dense.len() + self.sparse.allocation_size() + by_bytes.iter().sum::<usize>()
    }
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

/// The same documents with each needed field as a column of its own, and strings that repeat as dictionaries.
///
/// Whatever is computed from a match's strings is then computed once for each string, not for each match.
pub fn with_shared_strings(column: Column, need: &Need) -> Column {
    const SAMPLE: usize = 1024;
    match need {
        Need::Fields(fields) if !column.has_kind(|kind| kind != Kind::Document).has_true() => {
            fields.iter().fold(column, |documents, (name, need)| {
                let field = with_shared_strings(documents.field(name), need);
                documents.with_replaced_field(name.clone(), field)
            })
        }
        _ if column.kind() == Some(Kind::String)
            && column.len() > SAMPLE
            && Numbering::new(&column.slice(0, SAMPLE)).0.len() < SAMPLE / 2 =>
        {
            let (_, numbers) = Numbering::new(&column);
            let mut firsts = Vec::new();
            for (row, &number) in (0..).zip(&numbers) {
                firsts.extend((number as usize == firsts.len()).then_some(row));
            }
            Column::dictionary(numbers, Entries::new(&column.take(&firsts).compacted()))
        }
        _ => column,
    }
}
