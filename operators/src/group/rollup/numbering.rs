//! Numbers the combinations of some keys in the order that they first occur. Equals such as 1 and 1.0 stay apart.
//!
//! A rollup's keys have few values each and many combinations, so it takes them one at a time: the number for the keys
//! so far and the next key's code index an array.

use aggrow_document::Column;
use hashbrown::HashMap;

use crate::group::vocabulary::Vocabulary;

const NONE: u32 = u32::MAX;
/// Lower words, which are those of small ints and of the first strings, index an array.
const DIRECT_WORDS: u64 = 1 << 19;
const MAX_SLOTS: usize = 1 << 22;
/// Clearing the slots must cost little beside the rows that use them.
const SLOTS_PER_ROW: usize = 32;

pub struct Numbering {
    keys: Vec<(Codes, Pairs)>,
    rows: usize,
}

/// Numbers the values of one key.
#[derive(Default)]
struct Codes {
    vocabulary: Vocabulary,
    direct: Vec<u32>,
    hashed: HashMap<u64, u32>,
    words: Vec<u64>,
}

/// Numbers the pairs of a number for the earlier keys and a code.
#[derive(Default)]
struct Pairs {
    /// The bits that a code takes in an index of the slots. `None` while the pairs are hashed.
    shift: Option<u32>,
    slots: Vec<u32>,
    hashed: HashMap<(u32, u32), u32>,
    all: Vec<(u32, u32)>,
}

#[inline(always)]
fn number<T>(slot: &mut u32, all: &mut Vec<T>, item: T) -> u32 {
    if *slot == NONE {
        *slot = all.len() as u32;
        all.push(item);
    }
    *slot
}

impl Codes {
    fn assign(&mut self, key: &Column) -> Vec<u32> {
        let code = |word: u64| {
            if let Some(slot) = self.direct.get_mut(word as usize) {
                return number(slot, &mut self.words, word);
            }
            if word >= DIRECT_WORDS {
                return number(self.hashed.entry(word).or_insert(NONE), &mut self.words, word);
            }
            self.direct.resize((word as usize + 1).next_power_of_two(), NONE);
            number(&mut self.direct[word as usize], &mut self.words, word)
        };
        self.vocabulary.encode(key).into_iter().map(code).collect()
    }
}

impl Pairs {
    /// Makes room for all the pairs of so many numbers and codes, if they are few enough.
    fn prepare(&mut self, numbers: usize, codes: usize, rows: usize) {
        let shift = codes.next_power_of_two().ilog2();
        let shift = (numbers << shift <= MAX_SLOTS.min(SLOTS_PER_ROW * rows)).then_some(shift);
        let has_changed = std::mem::replace(&mut self.shift, shift) != shift;
        if has_changed {
            (self.slots, self.hashed) = Default::default();
        }
        self.slots.resize(shift.map_or(0, |shift| numbers << shift), NONE);
        for (&pair, number) in self.all.iter().zip(0..).take_while(|_| has_changed) {
            match shift {
                Some(shift) => self.slots[(pair.0 << shift | pair.1) as usize] = number,
                None => drop(self.hashed.insert(pair, number)),
            }
        }
    }

    fn assign(&mut self, numbers: &mut [u32], codes: &[u32]) {
        let (rows, all) = (numbers.iter_mut().zip(codes), &mut self.all);
        match self.shift {
            Some(shift) => rows.for_each(|(earlier, &code)| {
                *earlier = number(&mut self.slots[(*earlier << shift | code) as usize], all, (*earlier, code));
            }),
            None => rows.for_each(|(earlier, &code)| {
                *earlier = number(self.hashed.entry((*earlier, code)).or_insert(NONE), all, (*earlier, code));
            }),
        }
    }
}

impl Numbering {
    pub fn new(key_count: usize) -> Self {
        Self { keys: (0..key_count).map(|_| Default::default()).collect(), rows: 0 }
    }

    /// The number of each of `len` rows, and how many numbers there are now.
    pub fn assign(&mut self, keys: &[Column], len: usize) -> (Vec<u32>, usize) {
        let (mut numbers, mut count) = (vec![0; len], 1);
        self.rows += len;
        for ((codes, pairs), key) in self.keys.iter_mut().zip(keys) {
            let of_rows = codes.assign(key);
            pairs.prepare(count, codes.words.len(), self.rows);
            pairs.assign(&mut numbers, &of_rows);
            count = pairs.all.len();
        }
        (numbers, count)
    }

    /// The keys of the combinations, of which there are `count`.
    pub fn finish(self, count: usize) -> Vec<Column> {
        let mut numbers: Vec<u32> = (0..count as u32).collect();
        let key = |(codes, pairs): (Codes, Pairs)| {
            let word = |number: &mut u32| {
                let (earlier, code) = pairs.all[*number as usize];
                *number = earlier;
                codes.words[code as usize]
            };
            let words: Vec<u64> = numbers.iter_mut().map(word).collect();
            codes.vocabulary.decode(words)
        };
        let mut keys: Vec<Column> = self.keys.into_iter().rev().map(key).collect();
        keys.reverse();
        keys
    }

    pub fn memory_size(&self) -> usize {
        let size = |(codes, pairs): &(Codes, Pairs)| {
            let tables =
                codes.vocabulary.memory_size() + codes.hashed.allocation_size() + pairs.hashed.allocation_size();
            tables + 4 * (codes.direct.len() + pairs.slots.len()) + 8 * (codes.words.len() + pairs.all.len())
        };
        self.keys.iter().map(size).sum()
    }
}
